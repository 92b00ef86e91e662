"""A study that was read as the command line reads it, and the analyses that can be run on it."""

from argparse import Namespace
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from bids_myelin.api import arguments
from bids_myelin.api.results import Results, Scratch, read_results
from bids_myelin.api.wording import in_python_words
from bids_myelin.cli import common, config, group, quality, rerun
from bids_myelin.cli.parser import build_parser
from bids_myelin.dataset.derivatives.names import group_dir
from bids_myelin.errors import UsageError
from bids_myelin.group.inputs import read_inputs
from bids_myelin.group.model_file import describe_origin, describe_structure
from bids_myelin.group.settings import GroupSettings
from bids_myelin.group.workflow import run_group
from bids_myelin.quality.settings import QualitySettings
from bids_myelin.settings import RunSettings
from bids_myelin.study import ORIGIN, Study

Source: TypeAlias = str | Path | pd.DataFrame


def load_study(
    bids_dir: str | Path | None = None,
    output_dir: str | Path | None = None,
    *,
    participants: Source | None = None,
    features: Source | Sequence[Source] | Mapping[str, Source] | None = None,
    **options: Any,
) -> "LoadedStudy":
    """Read a study, check it and choose its people, as the group level does. Nothing is fitted.

    Parameters
    ----------
    bids_dir
        The BIDS dataset, if there is one.
    output_dir
        Where the participant level wrote its maps, and where results are to go. Without it,
        results are temporary until `Results.write_report` saves them.
    participants
        In place of `bids_dir`, a table with a row for each person or visit.
    features
        In place of the participant level's maps, a people-by-regions table, or a list of them to
        join. A dict of such tables gives measures to compare.
    **options
        The command line's options, spelt with underscores: ``confounds=["age", "sex"]``.
        ``--no-prediction`` is ``prediction=False``. An option that takes a table also takes a
        DataFrame, and one that takes a model also takes a dict or a fitted estimator.

    Returns
    -------
    LoadedStudy

    Raises
    ------
    bids_myelin.errors.AppError
        Wherever the command line would stop.
    """
    if bids_dir is not None and participants is not None:
        raise UsageError("`participants` takes the place of `bids_dir`. Leave out either.")
    if output_dir is None and features is None and (bids_dir is None or Path(bids_dir).is_dir()):
        raise UsageError("Give `features`, or the `output_dir` of the participant level.")
    dataset = bids_dir if participants is None else participants
    return LoadedStudy(dataset, output_dir, options | {"features": features})


class LoadedStudy:
    """What `load_study` gives. Changing its tables changes no analysis.

    Attributes
    ----------
    features : DataFrame
        The values of each visit that takes part, by ``participant_id`` and any ``session_id``.
        Its `attrs` say how the maps were made, which a model that is fitted to it keeps.
    participants : DataFrame
        The same rows, with each column that an option names, as it was read.
    left_out : DataFrame
        Everyone who does not take part, and why.
    """

    def __init__(
        self, dataset: Source | None, output_dir: str | Path | None, options: Mapping[str, Any]
    ) -> None:
        self._scratch = Scratch()
        self._output_dir = output_dir and Path(output_dir).expanduser().absolute()
        frames = list(arguments.frames_among(dataset, options["features"]))
        arguments.refuse_renumbered(frames, options.get("id_column"))
        self._coded = arguments.coded_columns(frames)
        with in_python_words(self._scratch.path):
            self._options = self._staged(options)
            self._dataset = self._staged_dataset(dataset)
            self._inputs = inputs = read_inputs(
                *_settings(self._parsed(self._options, self._scratch))
            )
        cohort = inputs.division.everyone if inputs.division else inputs.cohort
        self._origin = describe_origin(inputs.features, cohort)
        rows = pd.DataFrame(cohort.table()).replace("", None)
        ids = ["participant_id", *(["session_id"] if rows["session_id"].notna().any() else [])]
        self.participants = rows.set_index(ids).drop(columns="session_id", errors="ignore")
        self.features = pd.DataFrame(
            cohort.values, self.participants.index, cohort.names, copy=True
        )
        self.features.attrs[ORIGIN] = self._origin
        self.left_out = pd.DataFrame(inputs.roster.table())

    def __repr__(self) -> str:
        n_rows, n_features = self.features.shape
        return f"<LoadedStudy of {n_rows:,} visits and {n_features:,} features>"

    def analyze(self, **options: Any) -> Results:
        """Run the group level on this study.

        Parameters
        ----------
        **options
            As `load_study` takes them. They are added to its own, and None takes one away.

        Returns
        -------
        Results
            With the numbers that the command line gives. If the study has an `output_dir`, they
            are also written to ``group/<name>`` in it.
        """
        scratch = Scratch()
        with in_python_words(self._scratch.path, said=self._inputs.warnings):
            args = self._parsed(self._options | self._staged(options), scratch)
            run_group(*_settings(args))
            # A later command can repeat the run only if all of its inputs are files that last.
            if self._output_dir and not any(self._scratch.path.iterdir()):
                rerun.keep(args, rerun.options_to_keep(build_parser(), args))
            folder = group_dir(args.output_dir, args.name)
            return read_results(folder, None if self._output_dir else scratch)

    def to_arrays(self) -> Study:
        """Give the people, columns, sites and families as `bids_myelin.predict` takes them.

        Under `train_on`, these are the training people.
        """
        inputs = self._inputs.only(tuple(self._inputs.features.parts))
        cohort, model = inputs.cohort, inputs.model
        study = model.study(cohort) if model else cohort.study(cohort.targets())
        return replace(study, origin=self._origin | describe_structure(cohort))

    def _staged(self, options: Mapping[str, Any]) -> dict[str, Any]:
        return arguments.staged(arguments.by_setting(options), self._scratch.path)

    def _staged_dataset(self, dataset: Source | None) -> Path:
        """Give the command's first argument, which is a folder unless the features are tables."""
        has_tables = self._options.get("features") or self._options.get("measure_names")
        if dataset is None:
            return self._scratch.path
        id_column = self._options.get("id_column")
        path = arguments.stage(dataset, "participants", self._scratch.path, id_column)
        return path.parent if isinstance(dataset, pd.DataFrame) and not has_tables else path

    def _parsed(self, options: Mapping[str, Any], scratch: Scratch) -> Namespace:
        output_dir = self._output_dir or scratch.path / "out"
        words = [str(self._dataset), str(output_dir), "group", *arguments.as_words(options)]
        args = config.parse_with_config(build_parser(), words)
        coded = (name for name in self._coded if name not in (args.continuous or ()))
        args.categorical = [*(args.categorical or ()), *coded] or None
        return args


def _settings(args: Namespace) -> tuple[RunSettings, GroupSettings, QualitySettings]:
    return common.run_settings(args), group.group_settings(args), quality.quality_settings(args)
