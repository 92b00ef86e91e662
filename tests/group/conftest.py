import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from bids_myelin.cli.main import main

QUICK = {"--permutations": 0, "--repeats": 1, "--folds": 4, "--bootstraps": 20, "--nprocs": 1}


@dataclass
class Results:
    folder: Path

    @property
    def summary(self):
        return json.loads((self.folder / "summary.json").read_text())

    def table(self, name):
        return pd.read_csv(self.folder / f"{name}.tsv", sep="\t", na_values="n/a")

    def contents(self):
        """Every file but the pictures, by name."""
        paths = (path for path in self.folder.rglob("*") if path.suffix in (".tsv", ".json"))
        return {path.relative_to(self.folder).as_posix(): path.read_bytes() for path in paths}


@dataclass
class TableStudy:
    """A study of two tables, which a test may alter before it runs the command line."""

    root: Path
    people: pd.DataFrame
    parcels: pd.DataFrame
    capsys: object

    def save(self):
        (self.root / "bids").mkdir(parents=True, exist_ok=True)
        self.people.to_csv(self.root / "bids/participants.tsv", sep="\t", index=False, na_rep="n/a")
        self.parcels.to_csv(self.root / "parcels.tsv", sep="\t", index=False, na_rep="n/a")

    def command(self, *options, quick=True):
        words = [self.root / "bids", self.root / "out", "group", "--no-reports"]
        if "--features" not in options:
            words += ["--features", self.root / "parcels.tsv"]
        if quick:
            fixed = {"--cv", "--protocol"} & set(options)
            defaults = {k: v for k, v in QUICK.items() if not (fixed and k == "--folds")}
            words += [word for pair in defaults.items() for word in pair]
            words += [] if "--protocol" in options else ["--no-learning-curve"]
        return [str(word) for word in (*words, *options)]

    def run(self, *options, name="main", quick=True):
        self.save()
        code = main(self.command("--name", name, *options, quick=quick))
        self.log = self.capsys.readouterr().err
        assert code == 0, self.log
        return self.results(name)

    def results(self, name="main"):
        return Results(self.root / "out/group" / name)

    def refusal(self, *options, code, quick=True):
        self.save()
        assert main(self.command(*options, quick=quick)) == code
        return self.capsys.readouterr().err.splitlines()[-1]


@pytest.fixture
def make_study(tmp_path, capsys):
    """Simulate people whose first two regions differ by diagnosis, and whose third tracks age."""

    def make(n=40, n_regions=12, seed=0, folder="study"):
        rng = np.random.default_rng(seed)
        ids = [f"sub-{index + 1:03d}" for index in range(n)]
        is_patient = np.arange(n) % 2
        age = rng.uniform(20, 60, n).round(1)
        people = pd.DataFrame(
            {
                "participant_id": ids,
                "group": np.where(is_patient, "case", "control"),
                "age": age,
                "sex": rng.choice(["F", "M"], n),
                "site": np.array(["north", "south"])[np.arange(n) // 2 % 2],
            }
        )
        values = rng.normal(1.5, 0.05, (n, n_regions))
        values[:, :2] += np.outer(is_patient - 0.5, [0.11, -0.11])
        values[:, 2] = 1.5 + (age - 40) * 0.004 + rng.normal(0, 0.015, n)
        parcels = pd.DataFrame(values.round(5), columns=[f"r-{j}" for j in range(n_regions)])
        parcels.insert(0, "participant_id", ids)
        return TableStudy(tmp_path / folder, people, parcels, capsys)

    return make


@pytest.fixture
def study(make_study):
    return make_study()


@pytest.fixture
def run_group(tmp_path):
    """Run the group level on any dataset, and open its results."""

    def run(bids_dir, *options, name="main", out=tmp_path / "out"):
        words = [bids_dir, out, "group", "--nprocs", 1, "--name", name, "--no-reports", *options]
        assert main([str(word) for word in words]) == 0
        return Results(out / "group" / name)

    return run
