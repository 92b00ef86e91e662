"""Time the reports and weigh their files, on simulated studies.

    python benchmarks/reports.py [--people 100 1000]

Each report is redrawn by the command line on one core, and charged its CPU time, start-up
included. The gallery is timed by the clock in headless Chromium, if that is installed.
"""

import argparse
import shutil
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from parcellation import RUN_PY, add_anatomy, cpu_seconds, write_anatomy

from bids_myelin.demo.study import simulate_study
from bids_myelin.surface.atlas import glasser
from bids_myelin.tsv import write_table

N_VISITS = 40
SHOW_GALLERY = """async () => {
  document.querySelector("#gallery").scrollIntoView();
  for (let frame = 0; frame < 3; frame++) await new Promise(requestAnimationFrame);
}"""


def command(folder: Path, *words: object) -> float:
    return cpu_seconds(
        [sys.executable, RUN_PY, folder / "bids", folder / "out", *words, "--nprocs", 1]
    )


def show(what: str, seconds: float, page: Path) -> None:
    print(f"| {what} | {seconds:.2g} | {page.stat().st_size / 1e6:.1f} |", flush=True)


def visits(folder: Path) -> None:
    study = simulate_study(folder, n_per_group=N_VISITS // 2)
    command(folder, "participant", "--derivatives", f"hcp={study.hcp_dir}", "--no-reports")
    redraw, page = ("participant", "--reports-only"), folder / "out/sub-001.html"
    alone = command(folder, *redraw, "--participant-label", "001")
    show("A visit, alone", alone, page)
    show("Each further visit of a batch", (command(folder, *redraw) - alone) / (N_VISITS - 1), page)
    add_anatomy(study.hcp_dir / "sub-001", write_anatomy(folder / "anatomy"))
    show(
        "A visit with two 0.7 mm volumes",
        command(folder, *redraw, "--participant-label", "001"),
        page,
    )


def group(folder: Path, n: int) -> None:
    rng, names = np.random.default_rng(0), glasser().names
    ids, is_case = {"participant_id": [f"sub-{number:05}" for number in range(n)]}, np.arange(n) % 2
    values = rng.normal(rng.uniform(1.1, 1.6, len(names)), 0.03, (n, len(names)))
    values[:, :10] -= 0.015 * is_case[:, None]
    people = {
        "group": np.where(is_case, "patient", "control"),
        "age": rng.uniform(20, 60, n),
        "site": [f"site{number // 2 % 5}" for number in range(n)],
    }
    write_table(folder / "bids/participants.tsv", ids | people)
    write_table(folder / "parcels.tsv", ids | dict(zip(names, values.T, strict=True)))
    design = ("--positive", "patient", "--site", "site", "--confounds", "age")
    quick = ("--permutations", 2, "--repeats", 2, "--folds", 2, "--bootstraps", 50, "--no-reports")
    command(folder, "group", "--features", folder / "parcels.tsv", *design, *quick)
    seconds, results = command(folder, "group", "--reports-only"), folder / "out/group/main"
    sizes = (f"{(results / name).stat().st_size / 1e6:.1f}" for name in ("report.html", "qa.html"))
    cells = (f"{n:,}", f"{seconds:.1f}", *sizes, *browse(results / "qa.html"))
    print(f"| {' | '.join(cells)} |", flush=True)


def browse(path: Path) -> list[str]:
    """Time opening the gallery and sorting it, each until the pictures are on the screen."""
    if not (chromium := shutil.which("chromium")):
        return ["-", "-"]
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium).new_page(offline=True)
        seconds = []
        for action in (
            lambda: page.goto(path.as_uri()),
            lambda: page.click("[data-field=name] button"),
        ):
            start = time.perf_counter()
            action()
            page.evaluate(SHOW_GALLERY)
            seconds.append(f"{time.perf_counter() - start:.1f}")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, nargs="+", default=[100, 1000])
    args = parser.parse_args()
    print("| Page | CPU s | MB |\n|---|---|---|")
    with TemporaryDirectory() as folder:
        visits(Path(folder))
    print("\n| People | Both pages, CPU s | report.html, MB | qa.html, MB | Open, s | Sort, s |")
    print("|---|---|---|---|---|---|")
    for n in args.people:
        with TemporaryDirectory() as folder:
            group(Path(folder), n)


if __name__ == "__main__":
    main()
