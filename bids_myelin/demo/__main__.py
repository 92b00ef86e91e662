"""Simulate a study, analyse it at both levels, and compare what is found with the truth."""

import argparse
import csv
import json
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from bids_myelin.atomic import write_text
from bids_myelin.demo.study import EFFECT_SD, SIDES, Study, simulate_study

_MARK = ".bids-myelin-demo"
_MADE = ("bids", "hcp", "out")
_LEVEL = 0.05
# The installed command's own two lines, which need no bin folder on PATH.
_PROGRAM = "import sys; from bids_myelin.cli.main import main; sys.exit(main())"


def main(argv: Sequence[str] | None = None) -> int:
    """Run the demo and return its exit code."""
    parser = argparse.ArgumentParser(prog="python -m bids_myelin.demo", description=__doc__)
    add = parser.add_argument
    add("folder", nargs="?", type=Path, default=Path("demo-study"), help="default: %(default)s")
    add("--side", choices=SIDES, default="both", help="the hemispheres with the planted effect")
    add("--people", type=int, default=60, help="half of them patients (default: %(default)s)")
    add("--permutations", type=int, default=199, help="default: %(default)s")
    add(
        "--effect",
        type=float,
        default=EFFECT_SD,
        help="in SD between people (default: %(default)s)",
    )
    add("--no-reports", action="store_true", help="draw no reports")
    args = parser.parse_args(argv)
    if args.people < 20:
        parser.error("--people must be 20 or more")
    try:
        _claim(args.folder)
        print(f"Simulating {args.people} people in {args.folder} ...", flush=True)
        study = simulate_study(
            args.folder, n_per_group=args.people // 2, side=args.side, effect_sd=args.effect
        )
        out = args.folder / "out"
        both = ["--no-reports"] * args.no_reports
        _run(study.bids_dir, out, "participant", "--derivatives", f"hcp={study.hcp_dir}", *both)
        analysis = ("--target", "group", "--positive", "patient")
        _run(study.bids_dir, out, "group", *analysis, "--permutations", args.permutations, *both)
    except OSError as error:
        print(f"ERROR: {error}", file=sys.stderr)
        return 1
    except subprocess.CalledProcessError as error:
        return error.returncode
    print(_findings(study, out / "group" / "main"))
    return 0


def _claim(folder: Path) -> None:
    """Clear an earlier demo's three folders, and touch nothing in any other folder."""
    if (folder / _MARK).exists():
        for made in filter(Path.exists, (folder / name for name in _MADE)):
            shutil.rmtree(made)
    elif folder.exists() and any(folder.iterdir()):
        raise FileExistsError(
            f"{folder} holds files that the demo did not make. Name a new folder."
        )
    write_text(folder / _MARK, f"The demo replaces these folders: {', '.join(_MADE)}.\n")


def _run(*arguments: object) -> None:
    words = [str(argument) for argument in arguments]
    print(f"\n$ bids-myelin {shlex.join(words)}", flush=True)
    subprocess.run([sys.executable, "-c", _PROGRAM, *words], check=True)


def _findings(study: Study, results: Path) -> str:
    summary = json.loads((results / "summary.json").read_bytes())
    with (results / "features.tsv").open(encoding="utf-8") as file:
        p_of = {
            row["name"]: row.get("p_fwer", "n/a") for row in csv.DictReader(file, delimiter="\t")
        }
    found = [name for name, p in p_of.items() if p != "n/a" and float(p) <= _LEVEL]
    right = [name for name in study.planted if name in found]
    wrong = [name for name in found if name not in study.planted]
    scores, p_value = summary["scores"], summary["p_value"]
    lines = [
        f"\nPlanted: less myelin in patients in {len(study.planted)} of 360 parcels.",
        f"  {' '.join(study.planted)}",
        f"Found:   patients told from controls with AUC {scores['auc']:.2f} and accuracy "
        f"{scores['accuracy']:.0%}" + (f", p = {p_value:.3g}." if p_value else "."),
        f"  {len(right)} planted parcels at family-wise p <= {_LEVEL}: {' '.join(right) or 'none'}",
        f"  {len(wrong)} others: {' '.join(wrong) or 'none'}",
        f"Results: {results}",
        *(f"Report:  {page}" for page in results.glob("report.html")),
    ]
    return "\n".join(lines)


if __name__ == "__main__":
    sys.exit(main())
