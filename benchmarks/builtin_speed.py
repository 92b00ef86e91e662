"""Time the built-in engine on one pair, in each of several checkouts in turn.

    python benchmarks/builtin_speed.py T1W T2W CHECKOUT [CHECKOUT ...] [--rounds 2]

A checkout compiles when it first runs, so read the later rounds.
"""

import argparse
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from builtin_runs import run_visit

from bids_myelin.atomic import write_json


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("t1w", "t2w"):
        parser.add_argument(name, type=Path)
    parser.add_argument("checkouts", type=Path, nargs="+")
    parser.add_argument("--rounds", type=int, default=2)
    args = parser.parse_args()
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        description = {"Name": "One pair", "BIDSVersion": "1.10.0"}
        write_json(folder / "bids/dataset_description.json", description)
        (anat := folder / "bids/sub-01/anat").mkdir(parents=True)
        for contrast, scan in (("T1w", args.t1w), ("T2w", args.t2w)):
            shutil.copyfile(scan, anat / f"sub-01_{contrast}.nii{scan.name.partition('.nii')[2]}")
        for number, checkout in enumerate(args.checkouts * args.rounds):
            print(checkout, end=", ", flush=True)
            run_visit(folder, "01", f"out{number}", checkout=checkout)


if __name__ == "__main__":
    main()
