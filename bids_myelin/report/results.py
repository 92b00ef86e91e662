"""A stored result, with what the text, the plots and the pages all need to know of it."""

import math
from functools import cached_property
from pathlib import Path

import numpy as np

from bids_myelin.dataset.derivatives.collect import stored_atlas
from bids_myelin.messages import series
from bids_myelin.report.regions import Region, regions_of
from bids_myelin.results.columns import Table
from bids_myelin.results.files import ATLAS, Stored
from bids_myelin.results.findings import (
    SCORES,
    Applied,
    Contrasted,
    Differences,
    Fitted,
    Normed,
    Norms,
    Scored,
)
from bids_myelin.results.tables import Baselines
from bids_myelin.surface.atlas import Atlas
from bids_myelin.surface.atlas_files import read_dlabel_atlas
from bids_myelin.surface.cifti import read_named_maps


class Results(Stored):
    """One result, as its report sees it.

    `prediction`, `tested`, `scored`, `fitted`, `applied` and `contrasts` are the findings, for code
    that knows their kind.
    """

    @property
    def prediction(self) -> Fitted | Contrasted | Applied:
        assert isinstance(self.findings, Fitted | Contrasted | Applied)
        return self.findings

    @property
    def tested(self) -> Fitted | Contrasted:
        assert isinstance(self.findings, Fitted | Contrasted)
        return self.findings

    @property
    def differences(self) -> Differences | None:
        """What the tests of regions found. The protocol and earlier releases have none."""
        return self.findings.differences if isinstance(self.findings, Fitted | Contrasted) else None

    @property
    def contrasts(self) -> Differences:
        assert self.differences
        return self.differences

    @property
    def norms(self) -> Norms | None:
        """What the norms found, if the run had any."""
        return (
            self.findings.norms if isinstance(self.findings, Fitted | Contrasted | Normed) else None
        )

    @property
    def normed(self) -> Norms:
        assert self.norms
        return self.norms

    @property
    def independent(self) -> str:
        """What is resampled, shuffled or clustered as a whole."""
        return "families" if self.prediction.n_families < self.prediction.n_people else "people"

    @property
    def scored(self) -> Scored:
        assert isinstance(self.findings, Scored)
        return self.findings

    @property
    def fitted(self) -> Fitted:
        assert isinstance(self.findings, Fitted)
        return self.findings

    @property
    def applied(self) -> Applied:
        assert isinstance(self.findings, Applied)
        return self.findings

    @property
    def is_applied(self) -> bool:
        return isinstance(self.findings, Applied)

    @property
    def is_protocol(self) -> bool:
        return bool(self.settings.protocol) and not self.is_applied

    @property
    def is_training_sample(self) -> bool:
        """Whether a saved model was applied to the very scans that it was fitted to."""
        return self.is_applied and self.applied.is_training_sample

    @property
    def n_compared(self) -> int | None:
        """How many results the p value is corrected for, if there are several."""
        return None if self.is_applied else self.fitted.n_compared

    @property
    def corrected_for(self) -> dict[str, int]:
        """How many targets and measures the tests of regions are corrected for, where several."""
        n_measures = len(self.settings.compared_measures)
        counts = {"targets": len(self.settings.target)}
        if len(self.run.features.measures) < n_measures:
            counts["measures"] = n_measures
        return {noun: n for noun, n in counts.items() if n > 1}

    @property
    def n_corrected(self) -> int:
        return math.prod(self.corrected_for.values())

    @property
    def bonferroni(self) -> str:
        """That correction in words, if there is one."""
        counts = series(f"{n} {noun}" for noun, n in self.corrected_for.items())
        return counts and f"Bonferroni's correction for {counts}"

    @property
    def measured(self) -> str:
        """The measures of this result, if its run or its model has several."""
        return self.run.features.name or series(self.run.features.measures)

    @property
    def share_empty(self) -> float:
        """The share of the folds' models that selected no variable."""
        return 0 if self.is_applied else self.fitted.models.share_empty

    @cached_property
    def atlas(self) -> Atlas | None:
        name = self.run.features.atlas
        path = next(filter(Path.exists, (self.folder / ATLAS, self.top / ATLAS)), None)
        if name and path:
            return read_dlabel_atlas(path, name)
        return stored_atlas(self.output_dir, name) if name else None

    @cached_property
    def qa_atlas(self) -> Atlas | None:
        """That of the participant level's tables, by which quality is judged under any atlas."""
        name = self.run.qa.map_qa.atlas
        if name:
            return stored_atlas(self.output_dir, name)
        return (self.parts[0] if self.run.features.measures else self).atlas

    def in_words(self, name: str) -> str:
        """Say where a parcel lies. There is nothing to say of any other name."""
        return self._regions.get(name, Region()).words

    @cached_property
    def _regions(self) -> dict[str, Region]:
        if not self.run.features.measures:
            return regions_of(self.atlas) if self.atlas else {}
        alone = (part for part in self.read(self.top).parts if part.run.features.name)
        return {
            f"{part.run.features.name}:{name}": region
            for part in alone
            for name, region in part._regions.items()
        }

    def named(self, name: str) -> str:
        """Give a parcel in words, with its code. Any other name stays as it is."""
        return self._regions.get(name, Region()).with_code(name)

    def dense_maps(self, kind: type[Table]) -> dict[str, np.ndarray]:
        """Read the maps of a table's columns, by name."""
        return dict(read_named_maps(self.folder / f"{kind.file}.dscalar.nii"))

    @property
    def unit(self) -> str:
        """What to call a feature, since a user's table may hold anything."""
        return "parcel" if self.run.features.atlas else "feature"

    @property
    def predicts_from_vertices(self) -> bool:
        return isinstance(self.findings, Fitted | Applied) and self.findings.from_vertices

    @property
    def predictors(self) -> str:
        """What to call all the features that the models took."""
        return "vertices" if self.predicts_from_vertices else f"{self.unit}s"

    @property
    def has_curves(self) -> bool:
        """Whether confounds could act along curves and together, which format 1 left out."""
        return self.format_version > 1 and not self.is_protocol

    @property
    def target(self) -> str:
        """What was predicted, which for a score that moves between visits is its change."""
        name = self.prediction.target
        changes = [column.name for column in self.run.columns if column.is_change]
        # A saved model keeps its own name for its one target.
        is_change = bool(changes) if self.is_applied else name in changes
        return f"the change in {name}" if is_change else name

    @property
    def direction(self) -> str:
        """What a positive effect means, or nothing for more than two classes."""
        if not self.levels:
            return f"per unit of {self.target}"
        return " minus ".join(reversed(self.levels)) if len(self.levels) == 2 else ""

    @property
    def observed(self) -> float | None:
        """The main score, which is the one that is tested."""
        return self.scored.scores[self.scored.main_score]

    @property
    def main_label(self) -> str:
        return SCORES[self.scored.main_score]

    @property
    def main_in_sentence(self) -> str:
        return self.main_label.replace("Prediction", "prediction")

    @property
    def chance(self) -> float:
        """The main score of a model that knows nothing."""
        return 0.5 if self.levels else 0.0

    @property
    def selects(self) -> bool:
        """Whether the models leave variables out, so that being selected means something."""
        return not set(self.fitted.models.candidates) <= {"blend", "ridge", "svm"}

    def varying(self, *roles: str) -> list[str]:
        """Name the columns of options such as ``confounds``, but none that could do nothing."""
        columns = [column for column in self.run.columns if column.n_distinct > 1]
        return [column.name for role in roles for column in columns if column.role == role]

    def modelled(self, *roles: str) -> list[str]:
        """Name those of the `varying` columns that at least one model used."""
        if self.is_applied:
            return self.varying(*roles)
        models = self.fitted.models
        return [n for n in self.varying(*roles) if models.n_without.get(n, 0) < models.n_fitted]

    @property
    def background(self) -> list[str]:
        """The columns that might explain the target in place of the brain."""
        return self.varying("covariates", "confounds", "site")

    @property
    def baselines(self) -> Baselines | None:
        """The models with and without the background."""
        return self.table(Baselines) if self.background else None

    @property
    def removes_sites(self) -> bool:
        return self.prediction.n_sites > 1 and self.settings.harmonize != "none"

    @property
    def scores_unadjusted_sites(self) -> bool:
        """Whether a number is scored across held-out sites, whose effects training cannot learn.

        Classes are not affected, since each fold's AUC lies within one site.
        """
        is_unseen = self.settings.cv == "leave-site-out" and self.settings.unseen_site != "center"
        return self.removes_sites and is_unseen and not self.levels

    @property
    def removed_in_training(self) -> list[str]:
        """The confounds and site whose effects each training set took out."""
        sites = self.varying("site") if self.removes_sites else []
        return self.modelled("confounds") + sites

    @property
    def removed(self) -> list[str]:
        """The confounds and site that the score lies beyond."""
        if self.scores_unadjusted_sites:
            return self.modelled("confounds")
        return self.removed_in_training

    @property
    def beyond(self) -> str:
        """`removed` in words, unless the method was too simple to claim that."""
        return series(self.removed) if self.has_curves else ""
