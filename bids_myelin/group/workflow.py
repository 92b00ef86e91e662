"""The group level from start to end: read, run the analyses that are asked for, and write."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import astuple, replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from bids_myelin.dataset.derivatives.description import describe_dataset
from bids_myelin.dataset.derivatives.names import group_dir
from bids_myelin.group.analyses import ANALYSES, OF_COMBINED_MEASURES
from bids_myelin.group.analyses.plan import Plan
from bids_myelin.group.execution.pieces import PieceStore, Work, fingerprint
from bids_myelin.group.execution.schedule import complete
from bids_myelin.group.folder import ResultFolder
from bids_myelin.group.inputs import Inputs, read_inputs
from bids_myelin.group.outputs import data_checksum, write_results
from bids_myelin.group.settings import GroupSettings
from bids_myelin.messages import listing
from bids_myelin.predict.assembly.comparison import compare
from bids_myelin.predict.result import Result
from bids_myelin.progress import stage
from bids_myelin.quality.settings import QualitySettings
from bids_myelin.results.columns import Table
from bids_myelin.results.findings import Checked, Contrasted, Fitted, Normed, Scored
from bids_myelin.results.tables import GroupDifferences
from bids_myelin.settings import RunSettings
from bids_myelin.stats.effects.sizes import LEVEL

log = logging.getLogger(__name__)

_HEADLINE_SCORES = ("auc", "balanced_accuracy", "accuracy", "r2", "mae")


def run_group(run: RunSettings, settings: GroupSettings, quality: QualitySettings) -> None:
    """Run the group level, and write its results to ``OUT/group/<name>``.

    Parameters
    ----------
    run
        Where to read and write, whom to take, and with what resources.
    settings
        The cohort and the method.
    quality
        What scans and maps are judged against, and the user's exclusions.
    """
    folder = ResultFolder(group_dir(run.output_dir, settings.name))
    folder.check_spares(_paths_in((astuple(settings), astuple(quality))))
    # With one BLAS thread, sums are taken in one order on any number of cores.
    with threadpool_limits(1):
        with stage("reading and checking the study"):
            inputs = read_inputs(run, settings, quality)
        with stage("applying the model" if settings.apply_model else "preparing the analysis"):
            planned = {measures: _plan(inputs.only(measures)) for measures in inputs.combinations}
        settled = next(iter(planned.values()))[1]
        plans = {measures: own for measures, (own, _) in planned.items() if own}
        _carry_out(plans, replace(inputs, settings=settled), folder)


def _paths_in(values: tuple) -> Iterator[Path]:
    for value in values:
        if isinstance(value, tuple):
            yield from _paths_in(value)
        elif isinstance(value, Path):
            yield value


def _plan(inputs: Inputs) -> tuple[list[Plan], GroupSettings]:
    """Plan each analysis that is wanted, and give the settings as they have settled them."""
    plans = []
    for analysis in ANALYSES.values():
        is_able = not inputs.features.parts or analysis in OF_COMBINED_MEASURES
        if is_able and analysis.is_wanted(inputs):
            plans.append(analysis.plan(inputs))
            inputs = replace(inputs, settings=plans[-1].settings or inputs.settings)
    return plans, inputs.settings


def _carry_out(
    by_measures: Mapping[tuple[str, ...], Sequence[Plan]], inputs: Inputs, folder: ResultFolder
) -> None:
    run, settings = inputs.run, inputs.settings
    plans = [plan for own in by_measures.values() for plan in own]
    for note in (note for plan in plans for note in plan.notes):
        log.warning("%s", note)
    describe_dataset(run.output_dir)
    # Shards run side by side, and write nothing but their own pieces.
    with nullcontext() if settings.shard else folder.held():
        if not run.overwrite:
            folder.check_replaceable(inputs.resolved_settings(), data_checksum(inputs))
        stores = {}
        for plan in plans:
            if work := plan.work:
                root = _pieces_dir(run, settings.name)
                store = stores[work] = PieceStore(root, fingerprint(work.study, work.settings))
                complete(work, store, run.n_procs, settings.shard, settings.scheduler, plan.unit)
        if settings.shard:
            log.info("Shard %d/%d is done. Run without --shard for the results.", *settings.shard)
            return
        with stage("working out the results"):
            results = [
                result.about(measures)
                for measures, own in by_measures.items()
                for result in _finish(own, stores)
            ]
            _publish(inputs, compare(results) if inputs.measures else results, folder)
        for store in stores.values():
            store.clear()


def _finish(plans: Sequence[Plan], stores: Mapping[Work, PieceStore]) -> list[Result]:
    """Give the first analysis's results, to which the others add theirs."""
    first, *others = (plan.finish(stores[plan.work] if plan.work else {}) for plan in plans)
    added = [result for each in others for result in each]
    return [result.joined(added) for result in first]


def _pieces_dir(run: RunSettings, name: str) -> Path:
    if run.work_dir:
        # One work folder may serve several studies.
        return run.work_dir / "group" / f"{name}-{fingerprint(str(run.output_dir.resolve()))}"
    return group_dir(run.output_dir, f".{name}.pieces")


def _publish(inputs: Inputs, results: Sequence[Result], folder: ResultFolder) -> None:
    predictions = [each.findings for each in results if not isinstance(each.findings, Checked)]
    for note in (note for each in predictions for note in each.notes):
        log.warning("%s", note)
    with folder.staged() as partial:
        write_results(partial, inputs, results)
    for result in results:
        findings = result.findings
        if dropped := findings.excluded_parcels:
            log.info("%s: parcel QA excludes %s.", result.name, listing(dropped, 30))
        if isinstance(findings, Scored):
            shown = {name: findings.scores.get(name) for name in _HEADLINE_SCORES}
            shown["p"] = findings.p_corrected
            if words := [f"{name} {v:.4g}" for name, v in shown.items() if v is not None]:
                log.info("%s: %s.", result.name, ", ".join(words))
        if isinstance(findings, Fitted | Contrasted | Normed) and findings.norms:
            for group in findings.norms.groups:
                p = "" if group.p_value is None else f", p {group.p_value:.3g}"
                log.info(
                    "%s: %.1f%% of z scores are extreme%s.",
                    group.name,
                    100 * group.share_extreme,
                    p,
                )
        if differences := result.tables.get(GroupDifferences.file):
            _log_differences(result.name, differences)
    log.info("The results are in %s.", folder.path)


def _log_differences(name: str, table: Table) -> None:
    if np.isfinite(table["p_fwer"]).any():
        n_found = (table["p_fwer"] <= LEVEL).sum()
        log.info(
            "%s: %d of %d regions have a family-wise p <= %g.", name, n_found, table.n_rows, LEVEL
        )
