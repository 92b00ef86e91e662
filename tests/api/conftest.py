from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from bids_myelin.cli.main import main


@pytest.fixture
def quick():
    return {"permutations": 0, "repeats": 1, "folds": 3, "bootstraps": 20, "nprocs": 1} | {
        "learning_curve": False,
        "model": "net",
    }


@pytest.fixture
def frames():
    """People and their regions, of which the first two tell the groups apart."""
    rng = np.random.default_rng(0)
    ids = pd.Index([f"sub-{n + 1:03d}" for n in range(40)], name="participant_id")
    is_case = np.arange(40) % 2
    people = pd.DataFrame({"group": np.where(is_case, "case", "control")}, ids)
    people["age"] = rng.uniform(20, 60, 40)
    regions = pd.DataFrame(rng.normal(1.5, 0.05, (40, 12)), ids).add_prefix("r-")
    regions.iloc[:, :2] += np.outer(is_case - 0.5, [0.11, -0.11])
    return SimpleNamespace(people=people, regions=regions)


@pytest.fixture
def command(capsys):
    """Run the group level, and give its exit code and its log."""

    def run(dataset, out, *options):
        words = [dataset, out, "group", "--nprocs", 1, "--no-reports", *options]
        return main(list(map(str, words))), capsys.readouterr().err

    return run
