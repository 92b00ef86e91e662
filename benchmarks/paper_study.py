"""The study of Baranger et al., and R's answers on it, from the folder of reference data."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

ARGUMENTS = ["--target", "group", "--positive", "UD", "--covariates", "iq", "age", "sex"]
_RENAMED = {"IQ": "iq", "Age_Visit2": "age", "Sex": "sex"}


class ReferenceModel(NamedTuple):
    """One training set, its held-out control and case, and the row of what R made of them."""

    X: np.ndarray
    y: np.ndarray
    held_out: np.ndarray
    selected: np.ndarray
    answer: Any


def reference_models(data: Path, labels: str) -> Iterator[ReferenceModel]:
    """Give each model that R fitted to the "true" or the "permuted" labels."""
    study = data / "baranger2021"
    table = pd.read_csv(study / "published" / "ElasticNet_variables.csv", index_col="ID")
    is_case = (table.pop("Group") == "UD").to_numpy(float)
    people, X = [f"sub-{label}" for label in table.index], table.to_numpy(float)
    names = [_RENAMED.get(name, name).replace(".", "-") for name in table.columns]
    answers = pd.read_csv(study / "r-reference" / f"{labels}_labels.tsv", sep="\t")
    for answer in answers.itertuples():
        pair = [people.index(answer.held_out_hc), people.index(answer.held_out_ud)]
        y = np.delete(is_case, pair)
        if labels == "permuted":
            y = np.array([letter == "U" for letter in answer.train_labels], float)
        selected = np.isin(names, str(answer.selected).replace(".", "-").split(","))
        yield ReferenceModel(np.delete(X, pair, axis=0), y, X[pair], selected, answer)
