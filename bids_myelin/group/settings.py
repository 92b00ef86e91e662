"""What the group level may be asked to do. The command line imports this: keep it light."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, fields, is_dataclass, replace
from itertools import chain, compress
from pathlib import Path
from typing import Any

from bids_myelin.dataset.measures import MEASURE_NAMED, MEASURE_OF, THICKNESS
from bids_myelin.errors import UsageError
from bids_myelin.group.selection import Selection
from bids_myelin.messages import series
from bids_myelin.predict.settings import PredictSettings

DEFAULT_TARGET = "group"
VERTICES = "vertices"
VISIT_CHOICES = ("first", "last", "all", "change")
# What --by takes for the visits' sessions, unless a table has a column of that name.
SESSION_WORDS = ("visit", "session", "session_id")
# What --same can say is as it was where a stored model or norms were fitted.
SCANNER, AGE_UNIT = SAME_CHOICES = ("scanner", "age-unit")

MAX_VISITS = 50_000
MAX_FEATURES = 20_000
MAX_FWHM_MM = 30
# Saving a model of the vertices takes about 3 MB of memory for each scan.
MAX_SCANS_AT_VERTICES = 3000
MAX_MODELS = 20_000_000
# A stored model uses these settings. It refuses all others, so a new one cannot be ignored.
_USED_WHEN_APPLYING = (
    *("name", "apply_model", "features", "id_column", "feature_columns"),
    *("measure", "measure_names", "map", "atlas"),
    *("target", "select", "visits", "site", "family", "find_site", "find_family", "subgroups"),
    *("categorical", "continuous", "missing_values", "norms", "same"),
    *("permutations", "bootstraps", "unseen_site", "seed"),
)
_MAX_COUNTS = {"permutations": 100_000, "repeats": 1_000, "bootstraps": 100_000}

Shard = tuple[int, int]


@dataclass(frozen=True, kw_only=True)
class CohortSettings:
    """Where the features come from, who takes part, and what each column is for.

    `find_site` and `find_family` allow for what the data show beyond `site` and `family`.
    `measure_names` says what each of `features` holds, or else which measures a stored model takes.
    """

    features: tuple[Path, ...] = ()
    measure_names: tuple[str, ...] = ()
    id_column: str | None = None
    feature_columns: tuple[str, ...] = ()
    measure: tuple[str, ...] = ()
    map: tuple[str, ...] = ()
    atlas: tuple[str, ...] = ()
    smooth_fwhm: float | None = None
    target: tuple[str, ...] = ()
    positive: tuple[str, ...] = ()
    select: tuple[Selection, ...] = ()
    train_on: Selection | None = None
    visits: str | None = None
    covariates: tuple[str, ...] = ()
    confounds: tuple[str, ...] = ()
    site: str | None = None
    family: str | None = None
    find_site: bool = True
    find_family: bool = True
    subgroups: tuple[str, ...] = ()
    clinical: tuple[str, ...] = ()
    by: str | None = None
    norms: Selection | None = None
    beyond_thickness: bool = False
    thickness_table: tuple[Path, ...] = ()
    categorical: tuple[str, ...] = ()
    continuous: tuple[str, ...] = ()
    missing_values: tuple[str, ...] = ()
    same: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.features and (self.measure or self.map or self.atlas):
            raise UsageError(
                "--measure, --map and --atlas choose among the participant level's tables, which "
                "--features replaces. Leave out one or the other."
            )
        for name in self.map if self.measure else ():
            if MEASURE_OF[name].name not in self.measure:
                raise UsageError(
                    f"--map {name} is no map of {self.measure[0]}. Leave out one of them."
                )
        if self.beyond_thickness and len(self._names) > 1:
            raise UsageError("--beyond-thickness takes one measure. Give it in a run of its own.")
        if self.norms and self.train_on:
            raise UsageError(
                "--norms and --train-on each choose a reference. Give each its own run."
            )
        if self.norms and len(self._names) > 1:
            raise UsageError("--norms takes one measure. Give each in a run of its own.")
        if self.thickness_table and not self.beyond_thickness:
            raise UsageError("--thickness-table is for --beyond-thickness. Add that, or neither.")
        if self.beyond_thickness and self.features and not self.thickness_table:
            raise UsageError("With --features, --beyond-thickness needs --thickness-table TABLE.")
        if self.beyond_thickness and THICKNESS.name in self.measure:
            raise UsageError("Nothing of thickness lies beyond thickness. Leave out one option.")
        if self.smooth_fwhm is not None and not self.at_vertices:
            raise UsageError(
                "--smooth-fwhm is for vertices. Add --atlas vertices, or leave it out."
            )
        if not 0 <= (self.smooth_fwhm or 0) <= MAX_FWHM_MM:
            raise UsageError(f"--smooth-fwhm got {self.smooth_fwhm}. Give 0 to {MAX_FWHM_MM} mm.")
        if self.feature_columns and not self.features:
            raise UsageError("--feature-columns picks columns of a table. Add --features TABLE.")
        if self.id_column and not self.features:
            raise UsageError("--id-column names a column of a table. Add --features TABLE.")
        if both := set(self.categorical) & set(self.continuous):
            raise UsageError(f"{min(both)} is under --categorical and --continuous. Choose one.")

    @property
    def measures(self) -> dict[str, "CohortSettings"]:
        """The settings that read each measure alone. Several maps of one go by their own names."""
        return {name: self._of_measure(name) for name in self._names}

    @property
    def _names(self) -> list[str]:
        measures = self.measure or [MEASURE_OF[name].name for name in self.map[:1]]
        has_maps = {measure: self._maps_of(measure)[1:] for measure in measures}
        named = (self._maps_of(each) if has_maps[each] else [each] for each in measures)
        return list(dict.fromkeys(self.measure_names or chain.from_iterable(named)))

    def _maps_of(self, measure: str) -> tuple[str, ...]:
        return tuple(name for name in self.map if MEASURE_OF[name].name == measure)

    def _of_measure(self, name: str) -> "CohortSettings":
        if self.features:
            tables = compress(self.features, (each == name for each in self.measure_names))
            return replace(self, measure_names=(), features=tuple(tables))
        if name in MEASURE_NAMED:
            return replace(self, measure_names=(), measure=(name,), map=self._maps_of(name))
        return replace(self, measure_names=(), measure=(), map=(name,))

    @property
    def at_vertices(self) -> bool:
        """Whether every vertex is analysed, beside the parcels of the stored tables."""
        return [word.casefold() for word in self.atlas] == [VERTICES]

    @property
    def columns(self) -> tuple[str, ...]:
        """Every column that some option names."""
        return (
            *self.target,
            *(each.column for each in self.select),
            *([self.train_on.column] if self.train_on else ()),
            *self.covariates,
            *self.confounds,
            *filter(None, (self.site, self.family)),
            *([self.norms.column] if self.norms else ()),
            *self.subgroups,
            *self.clinical,
            *(name for name in [self.by] if name and name.casefold() not in SESSION_WORDS),
        )


@dataclass(frozen=True, kw_only=True)
class GroupSettings:
    """One run of the group level. `shard` is (I, N), with I from 1 to N."""

    name: str = "main"
    cohort: CohortSettings = field(default_factory=CohortSettings)
    predict: PredictSettings = field(default_factory=PredictSettings)
    prediction: bool = True
    compare_maps: tuple[Path, ...] = ()
    apply_model: Path | None = None
    shard: Shard | None = None
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\w[\w.+-]{0,99}", self.name):
            raise UsageError(
                f"--name got {self.name!r}. It names a folder: use letters, digits, - and _."
            )
        for name, limit in _MAX_COUNTS.items():
            if (getattr(self.predict, name) or 0) > limit:
                raise UsageError(f"--{name} is over its limit of {limit:,}. Ask for fewer.")
        if self.cohort.same and not self.apply_model:
            raise UsageError("--same is for a saved model or norms. Add --apply-model, or neither.")
        of_differences = {
            "--by": self.cohort.by,
            "--beyond-thickness": self.cohort.beyond_thickness,
            "--atlas vertices": self.cohort.at_vertices,
            "--norms": self.cohort.norms,
            "--compare-maps": self.compare_maps,
            "--no-prediction": not self.prediction,
        }
        asked = next((option for option, given in of_differences.items() if given), "")
        if asked and self.predict.protocol:
            raise UsageError(f"--protocol only predicts. Give {asked} in a run of its own.")
        if self.predict.protocol and len(self.cohort.measures) > 1:
            raise UsageError("--protocol takes one measure. Give each in a run of its own.")
        if self.cohort.train_on and (self.predict.protocol or not self.prediction):
            raise UsageError(
                "--train-on predicts by the usual cross-validation. Leave out --protocol and "
                "--no-prediction."
            )
        if self.cohort.at_vertices and self.cohort.train_on:
            raise UsageError("--train-on predicts from parcels. Leave out --atlas vertices.")

    def refuse_idle_when_applying(self) -> None:
        """Stop at any option, as the user gave it, that a stored model would ignore."""
        idle = [f"`{name}`" for name in _changed(self) if name not in _USED_WHEN_APPLYING]
        if self.cohort.at_vertices:
            idle.append("--atlas vertices")
        if idle:
            raise UsageError(
                "--apply-model only predicts. It fits nothing, and the model fixes its own columns "
                f"and method. Leave out {series(idle)}."
            )


def _changed(settings: Any) -> Iterator[str]:
    """Name each setting that differs from its default."""
    for each in fields(settings):
        value = getattr(settings, each.name)
        if is_dataclass(value):
            yield from _changed(value)
        elif value != each.default:
            yield each.name
