"""The group level's options."""

import argparse
import re
from pathlib import Path
from typing import Any

from bids_myelin.cli.arguments import NAME_AND_PATH, absolute_path, at_least
from bids_myelin.cli.options import add_settings, settings_from
from bids_myelin.cli.quality import quality_settings
from bids_myelin.dataset.measures import MEASURE_NAMED, MYELIN
from bids_myelin.errors import UsageError
from bids_myelin.group.selection import Selection
from bids_myelin.group.settings import (
    SAME_CHOICES,
    VISIT_CHOICES,
    CohortSettings,
    GroupSettings,
    Shard,
)
from bids_myelin.predict.settings import CHOICES, LEAST, PredictSettings
from bids_myelin.settings import RunSettings

_COHORT = {
    "--target COLUMN": "what to compare and predict: two or more classes, or a number. Several "
    "targets are corrected for their number (default: the column group; without it, only quality "
    "is checked. --norms needs no target)",
    "--positive LEVEL": "the class of a two-class target that sensitivity and the signs of "
    "differences refer to (default: the one that is not the controls)",
    "--features TABLE": "people-by-regions tables to use in place of the participant level's maps, "
    "as text, workbooks or .pscalar.nii. Several are joined by their IDs",
    "--id-column COLUMN": "the column of --features that holds the people's IDs, by name or by its "
    "place from 1 (default: the one that holds the dataset's IDs)",
    "--feature-columns PATTERN": "the columns of --features that are regions, such as 'lh_*'",
    "--measure": "what to analyse. Several are scored alone and together on the same folds, to "
    "test what each adds (default: myelin)",
    "--map": "the myelin map to analyse. Several are compared as measures are (default: "
    "smoothedbc, or else the nearest to it)",
    "--measure-table NAME=TABLE": "measures to compare from tables, in place of --features, as in "
    "myelin=m.tsv thickness=t.tsv. Tables of one name are joined",
    "--select COLUMN=A,B": "only the people who meet every condition, such as group=A,B, "
    "'site!=C' or 'age>25'",
    "--train-on COLUMN=LEVEL": "fit only to these people, such as group=control, and predict the "
    "others too. For a number such as age, the corrected gap is then tested between the groups",
    "--visits": "what to use of a person with several visits; change is the last less the first",
    "--covariates COLUMN": "candidate predictors beside the parcels. The p value then tests what "
    "the parcels add",
    "--confounds COLUMN": "columns to adjust for. They are removed inside each training set, with "
    "their curves and interactions",
    "--site COLUMN": "site effects are removed, and shuffles stay within site (default: the sites "
    "and scanners that the tables and sidecars show; none ignores them)",
    "--family COLUMN": "families stay whole in every split and shuffle (default: the relatives "
    "that the data show; none ignores them)",
    "--subgroups COLUMN": "give scores for each level of these columns. A number with over 10 "
    "values is split at its median",
    "--clinical COLUMN": "symptom scores to relate to the regions, and to per-person accuracy",
    "--by COLUMN": "test whether the target's effect on each region depends on this column, such "
    "as age or sex; visit stands for the session, with --visits all",
    "--norms COLUMN=LEVEL": "give everyone z scores against the norms of these people, such as "
    "group=control. With saved norms, estimate each site from them",
    "--beyond-thickness": "test each region again, adjusted for its own cortical thickness",
    "--thickness-table TABLE": "that thickness, laid out like --features (default: the participant "
    "level's)",
    "--smooth-fwhm MM": "under --atlas vertices, smooth the maps by this much more",
    "--categorical COLUMN": "columns whose numbers are codes for categories",
    "--continuous COLUMN": "columns whose few whole numbers are amounts",
    "--missing-values CODE": "codes that stand for a missing value, such as -9, or age=0,99 for "
    "one column; age!=99 says that a value is real",
    "--same": "under --apply-model, what you know to be the same here as where the model or the "
    "norms were fitted, if the data do not show it",
}
_METHOD = {
    "--protocol": "do exactly what that paper did. This fixes the rest of the method, apart from "
    "--permutations and --bootstraps",
    "--cv": "the outer split; pairs holds out every case with every control (default: kfold)",
    "--folds K": "the folds of kfold (default: 10 up to 200 people, else 5)",
    "--repeats R": "how many times the folds are drawn (default: 5)",
    "--inner-folds K": "the folds that tune a model inside each training set; blend needs none, "
    "since it holds out each person or family in turn",
    "--permutations N": "shuffles of the whole sample; 0 skips the test (default: 1000; under the "
    "protocol, 100 in each fold)",
    "--model": "the model; the inner loop chooses among several (default: blend)",
    "--compare-models": "score each --model on the same folds in place of choosing among them, "
    "and correct for their number",
    "--l1-ratio X": "the elastic net's mixing, which glmnet calls alpha",
    "--balance": "what to do about classes of unequal size",
    "--target-transform": "a transform of a continuous target, fitted in each training set",
    "--parcel-qa": "the test that excludes unusually variable parcels",
    "--harmonize": "how site effects are removed",
    "--site-reference LEVEL": "estimate site effects from this class alone (default: everyone)",
    "--unseen-site": "for a site that is absent from training: training learns nothing from its "
    "rows, and center subtracts its own mean",
    "--bootstraps N": "resamples of people or families behind each interval",
    "--no-learning-curve": "skip the refits on parts of each training set",
}
_RUN = {
    "--name NAME": "the results go to OUTPUT_DIR/group/NAME",
    "--no-prediction": "only test where the regions differ with the target, which takes seconds",
    "--compare-maps FILE": "correlate the effect's pattern with these maps, by spins and shuffles: "
    ".dscalar.nii files or pairs of .func.gii, on fs_LR 32k",
    "--apply-model FILE": "use the model.json or the norms.json of an earlier analysis, in place "
    "of fitting",
    "--shard I/N": "do part I of N, from 1, and stop; the same command without it writes results",
    "--scheduler ADDRESS": "run on the Dask cluster at this address, such as tcp://node1:8786",
}


def add_options(parser: argparse.ArgumentParser) -> None:
    """Add the group options."""
    add_settings(
        parser.add_argument_group("group level: the cohort"),
        CohortSettings,
        _COHORT,
        measure={"choices": tuple(MEASURE_NAMED)},
        map={"choices": tuple(MYELIN.maps)},
        measure_names={"flag": "--measure-table", "type": NAME_AND_PATH},
        select={"type": _selection},
        train_on={"type": _selection},
        norms={"type": _selection},
        visits={"choices": VISIT_CHOICES},
        same={"choices": SAME_CHOICES},
    )
    rules: dict[str, Any] = {name: {"choices": allowed} for name, allowed in CHOICES.items()}
    rules |= {name: {"type": at_least(least)} for name, least in LEAST.items()}
    rules["models"]["flag"] = "--model"
    method = parser.add_argument_group("group level: the method")
    add_settings(method, PredictSettings, _METHOD, **rules)
    running = parser.add_argument_group("group level: the run")
    add_settings(running, GroupSettings, _RUN, shard={"type": _shard})


def run(args: argparse.Namespace, run_settings: RunSettings) -> None:
    """Run the group level."""
    settings, quality = group_settings(args), quality_settings(args)
    from bids_myelin.group.workflow import run_group

    run_group(run_settings, settings, quality)


def group_settings(args: argparse.Namespace) -> GroupSettings:
    """Check the group options and freeze them."""
    if args.dry_run:
        raise UsageError("--dry-run is for the participant level. Leave it out here.")
    settled: dict[str, Any] = {}
    for role in ("site", "family"):
        if (getattr(args, role) or "").casefold() == "none":
            settled |= {role: None, f"find_{role}": False}
    if args.measure_names:
        if args.features:
            raise UsageError("--measure-table takes the place of --features. Leave out either.")
        names, paths = zip(*map(_measure_table, args.measure_names), strict=True)
        settled |= {"measure_names": names, "features": paths}
    elif not (args.features or args.bids_dir.is_dir()):
        settled["features"] = (args.bids_dir,)
    cohort = settings_from(args, CohortSettings, **settled)
    method = settings_from(args, PredictSettings)
    return settings_from(args, GroupSettings, cohort=cohort, predict=method)


def _measure_table(text: str) -> tuple[str, Path]:
    name, _, path = text.partition("=")
    if not (re.fullmatch(r"\w[\w-]{0,29}", name) and path):
        raise UsageError(
            f"--measure-table got {text!r}. Name each table with one word, as in myelin=m.tsv."
        )
    return name, absolute_path(path)


def _selection(text: str) -> Selection:
    try:
        return Selection.parse(text)
    except ValueError as problem:
        raise argparse.ArgumentTypeError(str(problem)) from None


def _shard(text: str) -> Shard:
    parts = re.fullmatch(r"(\d+)/(\d+)", text)
    if not parts or not 1 <= int(parts[1]) <= int(parts[2]):
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form I/N, with I from 1 to N")
    return int(parts[1]), int(parts[2])
