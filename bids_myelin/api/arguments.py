"""Python's arguments as the words of a command, so that one parser checks both."""

import argparse
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields
from functools import cache
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import pandas as pd

from bids_myelin.atomic import write_json
from bids_myelin.cli.arguments import absolute_path, long_flag, spell
from bids_myelin.cli.parser import build_parser
from bids_myelin.errors import DataError, UsageError
from bids_myelin.messages import series
from bids_myelin.participant.settings import ParticipantSettings
from bids_myelin.study import as_labels
from bids_myelin.tables.identifiers import is_id_name
from bids_myelin.tables.spelling import suggestion

# These say what a command prints, draws or leaves undone, or are for the participant level alone.
_NOT_FOR_PYTHON = {"verbose", "reports_only", "no_reports", "shard"} | (
    {each.name for each in fields(ParticipantSettings)} - {"atlas"}
)
_ID_LEVELS = ("participant_id", "session_id")


@cache
def options() -> dict[str, argparse.Action]:
    """Give the group level's options, under their settings' names and their flags' words."""
    actions = [
        action
        for action in build_parser()._actions
        if action.option_strings and action.default is not argparse.SUPPRESS
        if action.dest not in _NOT_FOR_PYTHON
    ]
    flags = {flag: each for each in actions for flag in each.option_strings if flag[1] == "-"}
    named = {flag[2:].replace("-", "_"): each for flag, each in flags.items()}
    # A switch has one name, so that True and False mean one thing.
    return {n: each for n, each in named.items() if each.nargs != 0} | {a.dest: a for a in actions}


def by_setting(given: Mapping[str, Any]) -> dict[str, Any]:
    """Put each argument under its setting's name, and refuse one that has none."""
    known = options()
    for name in given.keys() - known.keys():
        raise UsageError(f"There is no argument `{name}`. {suggestion(name, known)}")
    return {known[name].dest: value for name, value in given.items()}


def staged(given: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """Write the tables and models among some arguments into `folder`, and give their paths."""
    arguments, id_column = dict(given), given.get("id_column")
    if isinstance(measures := arguments.get("features"), Mapping):
        arguments["features"] = None
        arguments["measure_names"] = [
            f"{name}={stage(table, str(name), folder, id_column)}"
            for name, tables in measures.items()
            for table in _listed(tables)
        ]
    for name, value in arguments.items():
        if options()[name].type is absolute_path and value is not None:
            arguments[name] = [stage(each, name, folder, id_column) for each in _listed(value)]
    return arguments


def stage(value: Any, name: str, folder: Path, id_column: str | None = None) -> Path:
    """Give the path of a file, after writing it if it is a DataFrame, a model or other JSON."""
    if isinstance(value, str | os.PathLike):
        return absolute_path(os.fspath(value))
    stem = Path(mkdtemp(dir=folder)) / Path(name).name
    if isinstance(value, pd.DataFrame | pd.Series):
        table = _with_ids(pd.DataFrame(value), name, id_column)
        table.to_csv(path := stem.with_suffix(".tsv"), sep="\t", index=False, na_rep="n/a")
    elif isinstance(value, Mapping) or hasattr(value, "to_dict"):
        content = dict(value) if isinstance(value, Mapping) else value.to_dict()
        write_json(path := stem.with_suffix(".json"), content)
    else:
        raise UsageError(f"`{name}` got a {type(value).__name__}. Give a DataFrame or a path.")
    return path


def frames_among(*tables: Any) -> Iterator[pd.DataFrame]:
    """Yield the DataFrames among some tables, and in their lists and dicts."""
    for each in tables:
        if isinstance(each, pd.DataFrame):
            yield each
        elif isinstance(each, Mapping | list | tuple):
            yield from frames_among(*(each.values() if isinstance(each, Mapping) else each))


def coded_columns(frames: Iterable[pd.DataFrame]) -> list[str]:
    """Name the columns that pandas holds as categories, which their text may hide."""
    return [str(name) for frame in frames for name in frame.select_dtypes("category")]


def refuse_renumbered(frames: Iterable[pd.DataFrame], id_column: str | None) -> None:
    """Refuse to join by row numbers that were counted afresh after some rows were dropped."""
    lengths = {
        len(frame)
        for frame in frames
        if not _has_ids(frame, id_column) and frame.index.equals(pd.RangeIndex(len(frame)))
    }
    if len(lengths) > 1:
        raise DataError(
            f"The DataFrames have {series(map(str, sorted(lengths)))} rows, and no IDs to show "
            "which belong together. Give each a `participant_id` column or index."
        )


def as_words(arguments: Mapping[str, Any]) -> Iterator[str]:
    """Spell `staged` arguments as the command line would."""
    for name, value in arguments.items():
        action = options()[name]
        if value is None:
            continue
        if action.nargs == 0 and value not in (True, False):
            raise UsageError(f"`{name}` got {value!r}. Give True or False.")
        if action.nargs == 0 or (action.nargs == "?" and isinstance(value, bool)):
            yield from [long_flag(action)] if value == bool(action.const) else []
            continue
        if isinstance(value, Mapping):
            value = [f"{key}={','.join(_spelt(name, each))}" for key, each in value.items()]
        words = _spelt(name, value)
        if len(words) > 1 and action.nargs != "+":
            raise UsageError(f"`{name}` got {len(words)} values. Give one.")
        yield from spell(action, words)


def _spelt(name: str, value: Any) -> list[str]:
    if isinstance(value, pd.DataFrame | pd.Series):
        raise UsageError(f"`{name}` takes names. Make the values a column of `participants`.")
    if any(hasattr(each, "fit") for each in _listed(value)):
        raise UsageError(f"`{name}` takes names. Give estimators to `bids_myelin.predict.analyze`.")
    return as_labels(_listed(value))


def _listed(value: Any) -> list[Any]:
    is_one = isinstance(value, str | Mapping | pd.DataFrame | pd.Series)
    return list(value) if isinstance(value, Iterable) and not is_one else [value]


def _has_ids(frame: pd.DataFrame, id_column: str | None) -> bool:
    columns = list(map(str, frame.columns))
    return any(frame.index.names) or id_column in columns or any(map(is_id_name, columns))


def _with_ids(frame: pd.DataFrame, name: str, id_column: str | None) -> pd.DataFrame:
    """Make a column of the index, unless one already holds the people's IDs."""
    if frame.columns.nlevels > 1:
        raise UsageError(f"`{name}` has several rows of column names. Join them into one.")
    # A float32 is written with fewer digits than it has. The copy joins the columns' blocks.
    frame = frame.astype(dict.fromkeys(frame.select_dtypes("float32"), float)).copy()
    index = frame.index
    if _has_ids(frame, id_column):
        return frame.reset_index([n for n in index.names if n and n not in frame.columns])
    if pd.api.types.is_integer_dtype(index):
        # Row 1 is not sub-001: these labels match only those of another frame's index.
        frame = frame.rename(index="row{}".format)
    return frame.reset_index(names=list(_ID_LEVELS[: index.nlevels]))
