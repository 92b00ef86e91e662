"""An analysis as independent pieces of work, and the results that they add up to."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bids_myelin.errors import DataError, UsageError
from bids_myelin.predict import checks, notes
from bids_myelin.predict.arms.arm import Arm
from bids_myelin.predict.arms.vertex_arm import VertexArm
from bids_myelin.predict.assembly.comparison import compare
from bids_myelin.predict.assembly.summary import build_result
from bids_myelin.predict.models import ESTIMATOR_COST, MODELS, model_name
from bids_myelin.predict.pipeline import fit_pipeline
from bids_myelin.predict.resampling.baselines import BOTH, add_background
from bids_myelin.predict.resampling.crossval import (
    CURVE_STEPS,
    best_choice,
    fit_best,
    predict_rows,
    thin,
    usable_folds,
)
from bids_myelin.predict.resampling.protocol import permute_in_fold
from bids_myelin.predict.result import Result
from bids_myelin.predict.scoring.predictions import Predictions
from bids_myelin.predict.settings import PredictSettings
from bids_myelin.predict.splits import Folds, outer_folds
from bids_myelin.predict.wild_values import WildValue, find_wild_values
from bids_myelin.stats.shuffles import SHUFFLES, shuffle_rng
from bids_myelin.study import Study
from bids_myelin.study.arrays import Arrays
from bids_myelin.study.design import Design, Labels

# Each use of chance has its own stream, so that no result depends on what ran before it.
FOLDS, FITS, PERMUTED_FITS, FINAL_FIT = 0, 1, SHUFFLES + 1, SHUFFLES + 2
# Values (rows x predictors x models) that the default model gets through in about a second.
PIECE_SIZE = 40_000_000


class Piece(NamedTuple):
    """A range of folds or shuffles. `kind` is observed, null, a baseline, or a curve step."""

    arm: int
    kind: str
    start: int
    stop: int
    n_models: int

    @property
    def key(self) -> str:
        return f"{self.arm}-{self.kind}-{self.start}"


class Analysis:
    """Nested cross-validation of a study, with its permutation test.

    Creating one checks the design. Then `run` every one of `pieces`, anywhere and in any order,
    and give the arrays to `finish`. `analyze` does all three in this process.

    Parameters
    ----------
    study
        The scans, their targets and their design.
    settings
        The method; by default `PredictSettings()`.

    Attributes
    ----------
    pieces
        The work to do, in parts of about a second.
    settings
        With every default filled in.
    notes
        What the user should be told.
    """

    def __init__(self, study: Study, settings: PredictSettings | None = None):
        if not study.targets:
            raise UsageError("There is nothing to predict. Give a target.")
        settings = settings or PredictSettings()
        study, self.notes = checks.complete_rows(study, settings)
        checks.refuse_repeated_people(study)
        study = replace(study, targets=tuple(map(checks.usable_target, study.targets)))
        self.study, self._design = study, Design.of(study)
        self.settings = checks.resolve(study, self._design, settings)
        self.folds = self._draw_folds([each.values for each in study.targets], self._rng(FOLDS))
        self.arms = list(self._make_arms())
        self.notes += notes.study_notes(study, self.arms[0].parcel_qa)
        for arm in {arm.target_number: arm for arm in self.arms}.values():
            checks.check_folds(self._design, study.targets[arm.target_number], self.folds)
            if self.settings.permutations and not self.settings.protocol:
                arm.shuffler.refuse_if_fixed(arm.target)
            self.notes += notes.arm_notes(arm, self.folds)
        self.pieces = [piece for arm in range(len(self.arms)) for piece in self._cut(arm)]

    @property
    def n_models(self) -> int:
        """How many tuned models the pieces fit."""
        return sum(piece.n_models for piece in self.pieces)

    def wild_values(self, checked: Collection[tuple[str, str]] = ()) -> list[WildValue]:
        """Find the values that would decide a score, but in the `checked` (person, visit) pairs."""
        found = (each for arm in self.arms for each in find_wild_values(arm, self.folds, checked))
        return list({(each.person, each.visit): each for each in found}.values())

    def run(self, piece: Piece) -> Arrays:
        """Do one piece.

        Parameters
        ----------
        piece
            One of `pieces`.

        Returns
        -------
        dict of arrays
            What `finish` needs of it. It depends on the study, the settings and the piece alone.
        """
        arm, numbers = self.arms[piece.arm], range(piece.start, piece.stop)
        if piece.kind != "null":
            parts = list(self._fit_folds(arm, piece.kind, numbers))
        elif self.settings.protocol:
            parts = list(self._permute_in_folds(arm, numbers))
        else:
            parts = [self._shuffle(arm, number) for number in numbers]
        return _merge(parts)

    def finish(self, done: Mapping[str, Arrays]) -> list[Result]:
        """Add the pieces up.

        Parameters
        ----------
        done
            What `run` gave for every piece, under the piece's `key`.

        Returns
        -------
        list of Result
            One for each target and each compared model.
        """
        results = []
        for number, arm in enumerate(self.arms):
            keys: dict[str, list[str]] = {}
            for piece in self.pieces:
                if piece.arm == number:
                    keys.setdefault(piece.kind, []).append(piece.key)
            arrays = {kind: _merge([done[key] for key in each]) for kind, each in keys.items()}
            final = arm.fit_to_everyone(self._rng(FINAL_FIT))
            results.append(build_result(arm, arrays, self.folds, *final, self.notes))
        return compare(results)

    def _rng(self, *stream: int) -> np.random.Generator:
        return np.random.default_rng([self.settings.seed, *stream])

    def _draw_folds(self, targets: list[np.ndarray], rng: np.random.Generator) -> Folds:
        if self.study.vertices is not None:  # the same for every shuffle; see VertexArm
            return outer_folds(self._design, [], self.settings, self._rng(FOLDS))
        labels = [
            Labels.of(target)._replace(y=y)
            for target, y in zip(self.study.targets, targets, strict=True)
        ]
        return outer_folds(self._design, labels, self.settings, rng)

    def _make_arms(self) -> Iterator[Arm]:
        make = Arm if self.study.vertices is None else VertexArm
        for number, target in enumerate(self.study.targets):
            models = checks.models_for(target, self.settings)
            if not self.settings.compare_models:
                settings = replace(self.settings, models=models)
                yield make(target.name, self.study, number, settings, self.folds)
                continue
            names = [model_name(model) for model in models]
            for place, (name, model) in enumerate(zip(names, models, strict=True)):
                alone = replace(self.settings, models=(model,), compare_models=False)
                suffix = name if names.count(name) == 1 else f"{name}{place + 1}"
                yield make(f"{target.name}_{suffix}", self.study, number, alone, self.folds)

    def _cut(self, number: int) -> Iterator[Piece]:
        arm, n_folds = self.arms[number], len(self.folds.tests)
        n_shuffles = self.settings.permutations or 0
        kinds = ["observed", *arm.baselines]
        kinds += [f"curve{step}" for step in range(1, CURVE_STEPS) if self.settings.learning_curve]
        work = [(kind, n_folds, 1) for kind in kinds]
        if n_shuffles:
            in_folds = bool(self.settings.protocol)
            work.append(
                ("null", n_folds, n_shuffles) if in_folds else ("null", n_shuffles, n_folds)
            )
        cost = sum(
            MODELS[each].cost if isinstance(each, str) else ESTIMATOR_COST
            for each in arm.settings.models
        )
        cost *= 5 if self.settings.protocol or len(arm.settings.models) > 1 else 1
        cost *= max(arm.sample.predictors.size, 20_000)
        for kind, n_units, models_each in work:
            reads_vertices = kind != "null" and isinstance(arm, VertexArm)
            size = arm.study.vertices.size if reads_vertices else cost * models_each
            step = max(PIECE_SIZE // size, 1)
            for start in range(0, n_units, step):
                stop = min(start + step, n_units)
                yield Piece(number, kind, start, stop, (stop - start) * models_each)

    def _fit_folds(self, arm: Arm, kind: str, numbers: range) -> Iterator[Arrays]:
        rows, settings = arm.rows_and_method(kind)
        for number, train, test in usable_folds(rows, arm.own(self.folds), numbers):
            sample = arm.for_training(rows, train)
            rng, training = self._rng(FITS, number), sample.take(train)
            if kind.startswith("curve"):
                training = thin(training, int(kind.removeprefix("curve")), rng)
            choice = best_choice(training, settings, rng)
            pipeline, Z = fit_pipeline(training, settings, rng, choice)
            held = predict_rows(pipeline, sample, test, number, settings)
            arrays = held._asdict()
            if kind == BOTH:
                arrays = add_background(held, pipeline, training, sample.take(test), settings, rng)
            facts = {
                "number": number,
                "n_train": training.design.n_people,
                "n_selected": pipeline.model.coef.any(axis=1).sum(),
                "empty": pipeline.model.is_empty,
                "penalty": pipeline.model.penalty,
                "converged": pipeline.model.converged,
                "choice": pipeline.choice,
            }
            described = arm.describe(pipeline, Z, training, train) if kind == "observed" else {}
            yield arrays | {k: np.array([v]) for k, v in facts.items()} | _sums(described)

    def _permute_in_folds(self, arm: Arm, numbers: range) -> Iterator[Arrays]:
        for number, train, test in usable_folds(arm.sample, self.folds.tests, numbers):
            rng = self._rng(PERMUTED_FITS, number)
            yield _sums(permute_in_fold(arm.sample, train, test, arm.settings, rng))

    def _shuffle(self, arm: Arm, number: int) -> Arrays:
        """Rerun the analysis on shuffled labels, from the drawing of folds on."""
        rng = shuffle_rng(self.settings.seed, number)
        source = arm.shuffler.draw(rng)
        for_training, y, parts = arm.shuffled(source), arm.sample.y[source], []
        targets = [target.values.copy() for target in self.study.targets]
        targets[arm.target_number][arm.known] = y
        tests = arm.own(self._draw_folds(targets, rng))
        for fold, train, test in usable_folds(arm.sample, tests, range(len(tests))):
            sample = for_training(train)
            pipeline = fit_best(sample.take(train), arm.settings, rng)
            parts.append(predict_rows(pipeline, sample, test, fold, arm.settings))
        scorer = arm.scorer._replace(sample=arm.sample._replace(y=y))
        score = scorer.main_score(Predictions.join(parts))
        return {
            "score": np.array([score]),
            "parcels": arm.spreads.evidence(arm.regions, source)[None],
        }


def analyze(
    study: Study, settings: PredictSettings | None = None, *, keep_wild: bool = False
) -> list[Result]:
    """Run a whole analysis in this process.

    Parameters
    ----------
    study
        The scans, their targets and their design.
    settings
        The method; by default `PredictSettings()`.
    keep_wild
        Go on even if one scan's far-out values would decide the score of a number.

    Returns
    -------
    list of Result
        One for each target and each compared model.

    Raises
    ------
    DataError, UsageError
        If the study or the settings cannot give a valid answer.

    Examples
    --------
    >>> from bids_myelin.predict import Variable
    >>> X = np.random.default_rng(0).normal(size=(60, 20))
    >>> study = Study(X=X, targets=(Variable.categorical("group", X[:, 3] > 0),))
    >>> [result] = analyze(study, PredictSettings(permutations=19, repeats=1))
    >>> result.summary["p_value"]
    0.05
    """
    analysis = Analysis(study, settings)
    if not keep_wild and (wild := analysis.wild_values()):
        raise DataError(
            f"{' '.join(map(str, wild))} Correct each such value or set it to NaN. If they are "
            "real, add `keep_wild=True`."
        )
    return analysis.finish({piece.key: analysis.run(piece) for piece in analysis.pieces})


def _sums(arrays: Arrays) -> Arrays:
    """Mark arrays as ones that add up over models."""
    return {f"sum_{name}": values for name, values in arrays.items()}


def _merge(parts: list[Arrays]) -> Arrays:
    parts = [part for part in parts if part]
    merged = {}
    for name in parts[0] if parts else ():
        each = [part[name] for part in parts]
        merged[name] = np.sum(each, axis=0) if name.startswith("sum_") else np.concatenate(each)
    return merged
