"""What a reader must be told about a study, though it can be analysed."""

from collections.abc import Iterable, Iterator

import numpy as np

from bids_myelin.messages import listing
from bids_myelin.predict.arms.arm import Arm
from bids_myelin.predict.models import DEFAULT_MODEL
from bids_myelin.predict.settings import PredictSettings
from bids_myelin.predict.splits import Folds
from bids_myelin.results.tables import Predicted
from bids_myelin.stats.differences import RegionModel
from bids_myelin.stats.parcel_qa import CONSTANT, MISSING, REASONS, screen
from bids_myelin.stats.regressors import FEWEST_PER_LEVEL, is_estimable
from bids_myelin.study import Study, Variable
from bids_myelin.study.design import Design

SKEWED = 1.0


def few(names: Iterable[str], limit: int = 8) -> str:
    """Name the first few."""
    return listing(dict.fromkeys(names), limit)


def missing_notes(study: Study, parcels: np.ndarray) -> Iterator[str]:
    """Say which values were filled in."""
    gaps = np.isnan(study.X[:, parcels])
    if gaps.any():
        yield (
            f"{gaps.sum()} parcel values are missing ({few(study.person[gaps.any(axis=1)])}). "
            "Each takes the training mean."
        )
    for each in (*study.covariates, *study.confounds):
        if not each.known.all():
            people = few(study.person[~each.known])
            yield f"{each.name} is missing for {people}. Each takes the training mean."


def unusable_notes(study: Study, parcel_qa: str) -> Iterator[str]:
    """Say which parcels cannot be analysed, and whether the others cannot be screened."""
    found = screen(study.X, study.X.shape[1], parcel_qa, starts=study.measure_starts)
    for verdict in (MISSING, CONSTANT):
        if (found.verdict == verdict).any():
            names = np.array(study.feature_names)[found.verdict == verdict]
            yield f"Left out as {REASONS[verdict]}: {few(names)}."
    if not found.tests and parcel_qa != "none":
        why = "the features have negative values" if found.signed else "there are under 10 features"
        yield f"Rosner's test on the coefficient of variation is skipped, since {why}."


def study_notes(study: Study, parcel_qa: str) -> Iterator[str]:
    """Describe the parcels and background variables."""
    yield from unusable_notes(study, parcel_qa)
    yield from missing_notes(study, screen(study.X, study.X.shape[1], "none").verdict != MISSING)
    for each in (*study.covariates, *study.confounds):
        if not is_estimable(each, Design.of(study).weights()):
            yield f"Under {FEWEST_PER_LEVEL} people differ in {each.name}, so it is left out."
    for each in study.background:
        rare = [
            level
            for code, level in enumerate(each.levels)
            if 0 < len(set(study.person[each.values == code])) < FEWEST_PER_LEVEL
        ]
        if rare:
            untrained = "" if each in study.covariates else ", and no model trains on them"
            yield (
                f"These levels of {each.name} have under {FEWEST_PER_LEVEL} people, so are "
                f"treated as unknown{untrained}: {few(rare)}."
            )


def arm_notes(arm: Arm, folds: Folds) -> Iterator[str]:
    """Describe a target, and how well the folds and shuffles suit it."""
    target, y, design = arm.target, arm.sample.y, arm.sample.design
    untransformed = not target.levels and arm.settings.target_transform == "none"
    if untransformed and abs(skew := skewness(target)) > SKEWED:
        yield (
            f"{target.name} is skewed ({skew:.1f}), so a few people may decide the scores. "
            "Consider transforming the target."
        )
    usual, own = PredictSettings(), arm.settings
    is_set = (own.l1_ratio, own.inner_folds) != (usual.l1_ratio, usual.inner_folds)
    if is_set and own.models == (DEFAULT_MODEL,):
        yield (
            f"The net's mixing and the number of inner folds do not affect {DEFAULT_MODEL}. "
            "To use them, choose the model net or net-lda."
        )
    tests = [test for test in arm.own(folds) if len(test)]
    if target.levels and not arm.scorer.pooled:
        n_short = sum(len(set(y[test])) < len(target.levels) for test in tests)
        if n_short:
            yield f"{n_short} of {len(tests)} folds lack a class of {target.name}, so have no AUC."
    if arm.settings.cv == "leave-site-out":
        n_related = sum(len(y) - len(test) - len(design.unrelated_to(test)) for test in tests)
        if n_related:
            yield (
                "Some people or families span sites. Holding one site out keeps all their scans "
                "out of training."
            )
    if arm.settings.permutations and not arm.settings.protocol:
        yield from shuffle_notes(arm.regions)


def shuffle_notes(regions: RegionModel) -> Iterator[str]:
    """Say if the shuffles can move the target for few scans."""
    if (share := regions.shuffler.movable_share(regions.target.values)) < 0.5:
        yield (
            f"Shuffles can change {regions.target.name} for only {share:.0%} of scans, given the "
            "families, sites and background variables. The p values hold, but have little power."
        )


def skewness(target: Variable) -> float:
    """Give the third standardised moment."""
    return float(np.mean((target.values - target.values.mean()) ** 3) / target.values.std() ** 3)


def uncorrected_notes(table: Predicted, target: str) -> Iterator[str]:
    """Name those who have a gap, but no corrected one."""
    if (lacks := np.isnan(table.corrected_gap) & ~np.isnan(table.gap)).any():
        yield (
            f"There is no corrected gap for {few(table.participant_id[lacks])}, since too few "
            f"training people are like them in {target}, site, confounds or missing values."
        )
