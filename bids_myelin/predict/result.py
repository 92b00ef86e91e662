"""What an analysis gives."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from msgspec import convert, structs

from bids_myelin.predict.scoring.scores import Scored
from bids_myelin.results.columns import Table
from bids_myelin.results.findings import (
    Applied,
    Checked,
    Contrasted,
    Fitted,
    Normed,
    Null,
    Prediction,
    as_json,
)
from bids_myelin.study import Study, Variable
from bids_myelin.study.design import Design


@dataclass(frozen=True)
class Result:
    """What was found for one target. docs/outputs.md lists the keys and columns.

    Attributes
    ----------
    name, target
        What the result is called, and the name of what was predicted.
    findings
        The scores and all else that `summary` holds, as a typed record.
    tables
        The tables by the names of their files. ``pandas.DataFrame`` takes each.
    model
        The pipeline fitted to everyone, ready for JSON, unless it holds a scikit-learn estimator.
    scored
        The resampled scores, by which models are compared.
    norms
        The content of ``norms.json``, if norms were fitted.
    measures
        Those that it is about, if its run compares several.
    """

    name: str
    target: str
    findings: Fitted | Contrasted | Applied | Normed | Checked
    tables: dict[str, Table] = field(repr=False)
    model: dict[str, Any] | None = field(default=None, repr=False)
    scored: Scored | None = field(default=None, repr=False)
    # For the name of a table, its columns at each vertex, if those were tested.
    maps: dict[str, dict[str, np.ndarray]] = field(default_factory=dict, repr=False)
    measures: tuple[str, ...] = ()
    norms: dict[str, Any] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        # NumPy's numbers become Python's and NaN becomes None, as when a file is read.
        object.__setattr__(self, "findings", convert(as_json(self.findings), type(self.findings)))

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The findings as a dict that is ready for JSON."""
        return as_json(self.findings)

    def about(self, measures: tuple[str, ...]) -> Self:
        """Name the result after its measures, if its run compares several."""
        return replace(self, name=self.name + _suffix(measures), measures=measures)

    @property
    def name_of_arm(self) -> str:
        """The name of the target and model, which is the same for all measures."""
        return self.name.removesuffix(_suffix(self.measures))

    def joined(self, others: Iterable["Result"]) -> Self:
        """Add what other analyses found for the same target, or for no target in particular."""
        findings, tables, maps, norms = self.findings, self.tables, self.maps, self.norms
        for other in (each for each in others if each.target in ("", self.target)):
            tables, maps = tables | other.tables, maps | other.maps
            if isinstance(findings, Fitted) and isinstance(found := other.findings, Contrasted):
                notes = [*findings.notes, *found.notes]
                findings = structs.replace(findings, differences=found.differences, notes=notes)
            if isinstance(findings, Fitted | Contrasted) and isinstance(other.findings, Normed):
                notes = [*findings.notes, *other.findings.notes]
                findings = structs.replace(findings, norms=other.findings.norms, notes=notes)
                norms = other.norms
        return replace(self, findings=findings, tables=tables, maps=maps, norms=norms)


def _suffix(measures: tuple[str, ...]) -> str:
    return f"_{'+'.join(measures)}" if measures else ""


def describe_cohort(study: Study, target: Variable) -> Prediction:
    """Give the start of a summary: what is predicted, and in whom."""
    design, levels = Design.of(study), target.levels
    return Prediction(
        target=target.name,
        task={0: "continuous", 2: "binary"}.get(len(levels), "multiclass"),
        levels=list(levels),
        positive=levels[1] if len(levels) == 2 else None,
        contrast=target.direction or None,
        n_people=design.n_people,
        n_scans=len(study.X),
        n_families=design.n_families,
        n_sites=design.site.max() + 1,
        class_sizes={
            level: design.take(target.values == code).n_people for code, level in enumerate(levels)
        },
    )


def describe_null(null: np.ndarray) -> Null | None:
    """Say what chance looked like, given the main score under each shuffle."""
    defined = null[~np.isnan(null)]
    if not defined.size:
        return None
    return Null(mean=defined.mean(), sd=defined.std(), q95=float(np.quantile(defined, 0.95)))
