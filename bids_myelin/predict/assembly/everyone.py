"""The tables of a model that was trained on some people and predicted everyone."""

from collections.abc import Iterator

import numpy as np

from bids_myelin.predict.arms.arm import Arm
from bids_myelin.predict.notes import few, missing_notes, uncorrected_notes
from bids_myelin.predict.sample import Sample
from bids_myelin.predict.saving.model import SavedModel
from bids_myelin.predict.saving.reliability import Judged
from bids_myelin.predict.scoring.performance import predictions_table
from bids_myelin.predict.scoring.scores import Scorer, ratio
from bids_myelin.results.columns import Table
from bids_myelin.results.findings import Others
from bids_myelin.results.tables import Everyone, GapDifferences, Groups
from bids_myelin.stats.gaps import FEWEST_TO_COMPARE, GapMethod, Gaps, compare_groups
from bids_myelin.study import Study, Variable
from bids_myelin.study.design import Design


def describe_everyone(
    arm: Arm,
    saved: SavedModel,
    study: Study,
    groups: Variable,
    is_training: np.ndarray,
    sample: Sample,
    judged: Judged,
    method: GapMethod,
) -> tuple[list[Table], Others, list[str]]:
    """Give each person's prediction and, for a number, correct and test the gap.

    Parameters
    ----------
    arm, saved
        The training people's target and method, and their model.
    study, groups, is_training, sample, judged
        Each has a row for every scan.
    method
        How the gap is tested.

    Returns
    -------
    tables, summary, notes
    """
    target, design = study.targets[arm.target_number], sample.design
    scorer, is_withheld = Scorer(sample, arm.settings.balance), judged.withheld != ""
    known = target.among(arm.target.levels)
    table = Everyone.of(predictions_table(study, known, scorer, judged.held))
    covered, parts = judged.covers(sample.y), np.unique(groups.labels(), return_inverse=True)[1]
    parts[is_training] = -1
    judged, refuted = judged.without_refuted(sample.y, study, parts, saved.n_people)
    judged.qualify(table)
    table.update(withheld=judged.withheld, group=groups.labels(), in_training=is_training)
    notes = [*missing_notes(study.take(~is_training), np.arange(study.X.shape[1]))]
    notes += [*_strange_levels(study, arm.study), *judged.notes(study.person), *refuted]
    tables: list[Table] = [table]
    if target.levels:
        table.observed = target.labels()
        is_right = table.predicted == table.observed
        per_scan = {"accuracy": np.where(np.isnan(sample.y) | is_withheld, np.nan, is_right)}
        per_scan |= {name: table[name] for name in table if name.startswith("probability")}
    else:
        saved.add_gaps(table, study, judged)
        is_corrected = ~np.isnan(table.corrected_gap)
        gaps = Gaps.of(study, target, judged.held.ranking()[:, 0], groups, is_training)
        tests = compare_groups(gaps.take(is_corrected), method)
        tables += [tests] if tests.n_rows else []
        per_scan = {name: table[name] for name in ("observed", "gap", "corrected_gap")}
        per_scan |= {"mae": np.abs(table.gap), "coverage": covered}
        notes += _gap_notes(table, tests, target.name)
    tables.append(Groups.stack(_group_rows(table, groups, design, per_scan)))
    others = Others(
        n_people=design.take(~is_training).n_people,
        n_withheld=design.take(is_withheld).n_people,
    )
    return tables, others, notes


def _group_rows(
    table: Everyone, groups: Variable, design: Design, per_scan: dict[str, np.ndarray]
) -> Iterator[dict[str, object]]:
    """Average each group's scans so that each person counts once."""
    for level in groups.levels if groups.known.all() else (*groups.levels, ""):
        rows = table.group == level
        own, part = design.take(rows), table.take(rows)
        row: dict[str, object] = {
            "group": level,
            "n_people": own.n_people,
            "n_training": own.take(part.in_training).n_people,
            "n_withheld": own.take(part.withheld != "").n_people,
        }
        for name, values in per_scan.items():
            row[name] = _mean(values[rows], own.weights())
        for name in ("gap", "corrected_gap") if "gap" in table else ():
            row[f"r_{name}"] = _correlation(part[name], part.observed, own.weights())
        yield row


def _mean(values: np.ndarray, weights: np.ndarray) -> float:
    known = ~np.isnan(values)
    return float(ratio(weights[known] @ values[known], weights[known].sum()))


def _correlation(first: np.ndarray, second: np.ndarray, weights: np.ndarray) -> float:
    if (known := ~np.isnan(first + second)).sum() < FEWEST_TO_COMPARE:
        return np.nan
    moments = np.cov(first[known], second[known], aweights=weights[known])
    return float(ratio(moments[0, 1], np.sqrt(moments[0, 0] * moments[1, 1])))


def _strange_levels(everyone: Study, trained: Study) -> Iterator[str]:
    for given, known in zip(everyone.background, trained.background, strict=True):
        if (is_strange := ~given.among(known.levels).known & given.known).any():
            yield (
                f"No training person has {given.name} = {few(given.labels()[is_strange])}, so "
                f"the predictions of {few(everyone.person[is_strange])} do not allow for it."
            )


def _gap_notes(table: Everyone, tests: GapDifferences, target: str) -> Iterator[str]:
    yield from uncorrected_notes(table, target)
    if (is_untested := np.isnan(tests.p)).any():
        pairs = zip(tests.group[is_untested], tests.reference[is_untested], strict=True)
        yield (
            f"The gap is not tested for {few(map(' against '.join, pairs))}. A test needs "
            f"{FEWEST_TO_COMPARE} unrelated people of each group in a shared range of {target}, "
            "groups that the sites and confounds do not decide, and models that use some region."
        )
