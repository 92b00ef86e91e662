"""The study of Baranger et al., and R's answers on it, from the folder of reference data."""

import json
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
    names = [_our_name(name) for name in table.columns]
    answers = pd.read_csv(study / "r-reference" / f"{labels}_labels.tsv", sep="\t")
    for answer in answers.itertuples():
        pair = [people.index(answer.held_out_hc), people.index(answer.held_out_ud)]
        y = np.delete(is_case, pair)
        if labels == "permuted":
            y = np.array([letter == "U" for letter in answer.train_labels], float)
        selected = np.isin(names, str(answer.selected).replace(".", "-").split(","))
        yield ReferenceModel(np.delete(X, pair, axis=0), y, X[pair], selected, answer)


def compare_with_published(data: Path, results: Path) -> None:
    """Print how a run of the protocol stands against the authors' table of variables."""
    summary = json.loads((results / "summary.json").read_text())
    ours = pd.read_csv(results / "features.tsv", sep="\t", index_col="name")
    path = data / "baranger2021" / "published" / "glmnet_variable_selection.csv"
    theirs = pd.read_csv(path, index_col=0).rename(index=_our_name).loc[ours.index]
    frequency, null_frequency, retained = (theirs.iloc[:, k] for k in range(3))
    print(f"accuracy {summary['scores']['accuracy']:.2%}")
    print(f"parcels excluded {len(summary['excluded_parcels'])}")
    for name, published in [("selection_frequency", frequency), ("null_frequency", null_frequency)]:
        print(f"{name} within {(100 * ours[name] - published).abs().max():.2f} points")
    print(f"cut-off {summary['protocol']['cutoff']:.2%}")
    print(f"permuted accuracy {summary['protocol']['permuted_accuracy']:.2%}")
    differing = list(ours.index[ours["retained"] != retained])
    print(f"retained {ours['retained'].sum()}, published {retained.sum()}, differing {differing}")


def _our_name(name: str) -> str:
    return _RENAMED.get(name, name).replace(".", "-")
