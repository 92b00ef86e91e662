"""Time a first run and a second from this checkout, beside a run of an install with its kernels.

    python benchmarks/first_run.py FOLDER -- COMMAND...

FOLDER is new, and takes the study and the results. COMMAND starts an install in which
containers/prebuild.py has run, as a child process, since that is charged for its CPU time.
"""

import argparse
import sys
from pathlib import Path

from parcellation import RUN_PY, cpu_seconds

from bids_myelin.demo.study import simulate_study

ANALYSES = {
    "`net-lda`, with 99 permutations": "--model net-lda --permutations 99",
    "The protocol, with 2 permutations": "--protocol baranger2021 --permutations 2",
    "Vertices, with 99 permutations": "--atlas vertices --permutations 99",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("command", nargs="+")
    args = parser.parse_args()
    study, out = simulate_study(args.folder, maps=("smoothedbc",)), args.folder / "out"
    checkout = ["env", f"NUMBA_CACHE_DIR={args.folder / 'cache'}", sys.executable, RUN_PY]
    given = ("--derivatives", f"hcp={study.hcp_dir}", "--no-reports")
    cpu_seconds([*checkout, study.bids_dir, out, "participant", *given])
    print("| Analysis | First run, s | Second run, s | With prebuilt kernels, s | Same tables |")
    print("|---|---|---|---|---|")
    for title, options in ANALYSES.items():
        words = [study.bids_dir, out, "group", "--positive", "patient", *options.split()]
        words += ["--nprocs", 1, "--no-reports", "--overwrite"]
        seconds, tables = [], set()
        for program in (checkout, checkout, args.command):
            seconds.append(f"{cpu_seconds([*program, *words]):.1f}")
            tables.add(tuple(map(Path.read_bytes, sorted(out.glob("group/main/*.tsv")))))
        print(f"| {title} | {' | '.join(seconds)} | {len(tables) == 1} |", flush=True)


if __name__ == "__main__":
    main()
