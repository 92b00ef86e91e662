"""Training on some people, and predicting everyone in just the same way.

Each other person is dealt into the training people's folds, and predicted by that fold's model. So
all predictions come from as many models, of as many people, none of whom is a relative.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np
from msgspec import structs

from bids_myelin.errors import UsageError
from bids_myelin.predict.analysis import FINAL_FIT, FITS, Analysis, Piece
from bids_myelin.predict.apply import judge
from bids_myelin.predict.arms.arm import Arm
from bids_myelin.predict.assembly.everyone import describe_everyone
from bids_myelin.predict.checks import refuse_repeated_people
from bids_myelin.predict.resampling.crossval import fit_best, predict_rows, usable_folds
from bids_myelin.predict.result import Result
from bids_myelin.predict.sample import Sample, build_sample
from bids_myelin.predict.saving.reading import read_model
from bids_myelin.predict.saving.reliability import Judged
from bids_myelin.predict.scoring.performance import averaged
from bids_myelin.predict.scoring.predictions import Predictions
from bids_myelin.predict.splits import deal
from bids_myelin.results.columns import by_file
from bids_myelin.results.findings import Fitted
from bids_myelin.stats.gaps import GapMethod
from bids_myelin.study import Study, Variable
from bids_myelin.study.arrays import Arrays
from bids_myelin.study.design import Labels

_KIND = "everyone"
_DEALING = FINAL_FIT + 100  # a stream of chance that the analysis does not use


class Transfer:
    """An `Analysis` of the training people, whose results also describe everyone else.

    It is run in the same way, through `pieces`, `run` and `finish`.

    Parameters
    ----------
    analysis
        Of the rows of `everyone` that `is_training` marks, in their order.
    everyone
        All scans, with the same features and columns. Their targets may be missing.
    is_training : (scans,)
        Which of them train the models.
    groups
        The groups to describe and to compare, with the training people's first.
    n_analyses
        How many such analyses share the error rate, as those of several measures do.
    """

    def __init__(
        self,
        analysis: Analysis,
        everyone: Study,
        is_training: np.ndarray,
        groups: Variable,
        n_analyses: int = 1,
    ):
        if not all(isinstance(each, str) for each in analysis.settings.models):
            raise UsageError("`train_on` needs a built-in model. Leave out the estimator.")
        assert np.array_equal(everyone.person[is_training], analysis.study.person)
        refuse_repeated_people(everyone)
        self.analysis, self.settings = analysis, analysis.settings
        n_results = len(analysis.arms) * n_analyses
        self.method = GapMethod(self.settings.permutations or 0, self.settings.seed, n_results)
        self.study = (everyone, is_training, groups)
        observed = (piece for piece in analysis.pieces if piece.kind == "observed")
        self.pieces = [*analysis.pieces, *(piece._replace(kind=_KIND) for piece in observed)]

    def run(self, piece: Piece) -> Arrays:
        """Do one of `pieces`. The folds' models are the analysis's own, fitted again."""
        if piece.kind != _KIND:
            return self.analysis.run(piece)
        arm, folds, parts = self.analysis.arms[piece.arm], self.analysis.folds, []
        sample, own, fold_of = self._layouts[piece.arm]
        numbers, rows = range(piece.start, piece.stop), np.arange(len(sample.y))
        for number, train, test in usable_folds(arm.sample, arm.own(folds), numbers):
            rng = np.random.default_rng([self.settings.seed, FITS, number])
            pipeline = fit_best(arm.sample.take(train), arm.settings, rng)
            # With all rows at once, an unseen site is centred alike for all its groups.
            held = predict_rows(pipeline, sample, rows, number, arm.settings)
            dealt = np.flatnonzero(fold_of[number // folds.per_repeat] == number)
            parts.append(held.take(np.concatenate([own[test], dealt])))
        return Predictions.join(parts)._asdict() if parts else {}

    def finish(self, done: Mapping[str, Arrays]) -> list[Result]:
        """Give the analysis's results, each with the tables of everyone."""
        results = self.analysis.finish(done)
        return [self._extended(result, number, done) for number, result in enumerate(results)]

    def _extended(self, result: Result, number: int, done: Mapping[str, Arrays]) -> Result:
        (everyone, _, groups), arm = self.study, self.analysis.arms[number]
        sample, own, _ = self._layouts[number]
        parts = (done[each.key] for each in self.pieces if each[:2] == (number, _KIND))
        held = averaged(Predictions.join([Predictions.of(p) for p in parts if p]), len(sample.y))
        assert result.model and isinstance(result.findings, Fitted)
        saved, rows = read_model(result.model), np.arange(len(sample.y))
        # One study in which no sites were found is of one scanner, as in any analysis.
        is_elsewhere = saved.is_elsewhere(everyone) & bool(everyone.sites)
        is_training = np.isin(rows, own)
        # The two sets are judged apart, so that the first cannot hide a shift of the second.
        judged = Judged.join(
            [
                judge(saved, sample.take(side), held.take(side), is_elsewhere[side], arm.settings)
                for side in (rows[is_training], rows[~is_training])
                if side.size
            ]
        )
        tables, found, notes = describe_everyone(
            arm, saved, everyone, groups, is_training, sample, judged, self.method
        )
        notes = [*result.findings.notes, *notes]
        findings = structs.replace(result.findings, others=found, notes=notes)
        return replace(result, findings=findings, tables=result.tables | by_file(*tables))

    @cached_property
    def _layouts(self) -> list[tuple[Sample, np.ndarray, np.ndarray]]:
        """For each arm: everyone as its models take them, its own rows, and the others' folds."""
        (everyone, is_training, _), layouts = self.study, []
        for arm in self.analysis.arms:
            sample, own = _encoded_like(everyone, arm), np.flatnonzero(is_training)[arm.known]
            layouts.append((sample, own, self._deal(arm, sample, own)))
        return layouts

    def _deal(self, arm: Arm, sample: Sample, own: np.ndarray) -> np.ndarray:
        """Give the (repeats, rows) fold of each row that is not the arm's `own`, and else -1."""
        (everyone, _, groups), folds, design = self.study, self.analysis.folds, sample.design
        rng, tests = np.random.default_rng([self.settings.seed, _DEALING]), arm.own(folds)
        strata = [np.nan_to_num(groups.values, nan=-1)]
        strata.append(Labels.of(everyone.targets[arm.target_number]).strata())
        fold_of = np.full((folds.n_repeats, len(sample.y)), -1)
        for repeat, row in enumerate(fold_of):
            first = repeat * folds.per_repeat
            numbers = [each for each in range(first, first + folds.per_repeat) if len(tests[each])]
            row[:] = rng.permutation(numbers)[deal(design, strata, len(numbers), rng)]
            # Whoever shares a held-out site, and above all a family, is held out with it.
            by_site = [design.site] if self.settings.cv == "leave-site-out" else []
            for codes in (*by_site, design.family):
                held_in = np.full(codes.max() + 1, -1)
                for number in numbers:
                    held_in[codes[own[tests[number]]]] = number
                row[:] = np.where(held_in[codes] < 0, row, held_in[codes])
        fold_of[:, own] = -1
        return fold_of


def _encoded_like(everyone: Study, arm: Arm) -> Sample:
    """Encode everyone as an arm's rows are. A level that training lacks is missing."""
    trained = arm.study

    def like(given: tuple[Variable, ...], known: tuple[Variable, ...]) -> list[Variable]:
        return [each.among(own.levels) for each, own in zip(given, known, strict=True)]

    return build_sample(
        everyone,
        everyone.targets[arm.target_number].among(arm.target.levels),
        covariates=like(everyone.covariates, trained.covariates),
        confounds=like(everyone.confounds, trained.confounds),
        sites=like(everyone.sites, trained.sites),
    )
