"""Simulated studies of any size, for timing."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bids_myelin.predict import PredictSettings, Study, Variable


@dataclass(frozen=True)
class Shape:
    """A study's size and kind. `full` adds two confounds, ComBat over three sites, and siblings."""

    n_people: int
    n_regions: int
    continuous: bool = False
    full: bool = False

    def __str__(self) -> str:
        kind = "continuous" if self.continuous else "binary"
        return f"{self.n_people:,} x {self.n_regions:,}, {kind}" + ", full design" * self.full

    def draw(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Give regions and people. Regions share 40% of their variance; ten carry the target."""
        n, p = self.n_people, self.n_regions
        rng = np.random.default_rng([n, p])
        loadings = np.vstack([np.full(p, 0.2**0.5), rng.normal(size=(10, p)) * 0.02**0.5])
        X = rng.normal(size=(n, 11)) @ loadings + 0.6**0.5 * rng.normal(size=(n, p))
        score = X[:, :10] @ np.resize([0.35, -0.35], 10) + rng.normal(size=n)
        people = pd.DataFrame(
            {
                "target": score if self.continuous else np.where(score > 0, "patient", "control"),
                "age": rng.uniform(18, 70, n),
                "sex": rng.choice(["F", "M"], n),
                "site": np.array(["north", "south", "west"])[np.arange(n) // 2 % 3],
                "family": np.arange(n) // 2,
            },
            index=pd.Index([f"sub-{k:05}" for k in range(n)], name="participant_id"),
        )
        names = [f"region{k}" for k in range(p)]
        return pd.DataFrame(1.4 + 0.03 * X, people.index, names), people

    def for_python(self, **method: object) -> tuple[Study, PredictSettings]:
        regions, people = self.draw()
        kind = Variable.numeric if self.continuous else Variable.categorical
        declared = {"X": regions.to_numpy(), "targets": (kind("target", people["target"]),)}
        if self.full:
            age, sex = Variable.numeric("age", people.age), Variable.categorical("sex", people.sex)
            declared |= {"confounds": (age, sex), "site": people.site, "family": people.family}
            method["harmonize"] = "combat"
        return Study(**declared), PredictSettings(**method)
