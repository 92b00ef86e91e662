"""What the built-in engine's benchmarks share: running a visit as users do, and reading it."""

import os
import subprocess
import sys
import time
from pathlib import Path

from bids_myelin.dataset.derivatives.collect import collect_parcels

BUILTIN = ("--engine", "builtin", "--nprocs", "2")
THIS_CHECKOUT = Path(__file__).parents[1]


def run_visit(folder, label, out="out", source=BUILTIN, checkout=THIS_CHECKOUT):
    """Run a checkout's participant level, and print what it cost."""
    words = [folder / "bids", folder / out, "participant", "--participant-label", label, *source]
    options = "--skip-mriqc --skip-bids-validation --no-reports"
    program = "import sys; from bids_myelin.cli.main import main; sys.exit(main())"
    start = time.perf_counter()
    with (folder / f"{label}.log").open("w") as log:
        child = subprocess.Popen(
            [sys.executable, "-P", "-c", program, *map(str, words), *options.split()],
            env=os.environ | {"PYTHONPATH": str(checkout.resolve())},
            stderr=log,
        )
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit((folder / f"{label}.log").read_text())
    print(
        f"{label}: {usage.ru_utime + usage.ru_stime:.0f} CPU s, "
        f"{time.perf_counter() - start:.0f} s in all, {usage.ru_maxrss / 1e6:.2f} GB",
        flush=True,
    )


def parcels(folder, label, map_name="smoothed"):
    """Return a map's parcel means, relative to the cortical median."""
    return collect_parcels(folder / "out", map_name=map_name, participant_labels=[label]).means[0]
