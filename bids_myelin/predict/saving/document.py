"""The two forms of a saved model, and the record of what its features were.

A model.json wraps a pipeline in that record and a checksum. A `Result.model` is the pipeline
itself, with the record as its ``origin`` if its study had one. Every reader takes both.
"""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from msgspec.structs import asdict

from bids_myelin import __version__
from bids_myelin.errors import DataError, refuse_newer
from bids_myelin.results.run import MapKind

MODEL_FORMAT = "bids-myelin model"
MODEL_VERSION = 3

SITE_RECORDS = "site_records"  # in an origin: what is known of each training site, under its name

Record = Mapping[str, Any]


def sealed(pipeline: Record, origin: Record) -> dict[str, Any]:
    """Give the content of a model.json."""
    content = {
        "format": MODEL_FORMAT,
        "format_version": MODEL_VERSION,
        "bids_myelin_version": __version__,
        **origin,
        "pipeline": pipeline,
    }
    return content | {"checksum": checksum(content)}


def opened(model: Record, name: object = "This") -> tuple[dict[str, Any], dict[str, Any]]:
    """Give a model's pipeline and origin, refusing other data, a newer format or an edited file."""
    content = dict(model)
    if content.get("format") != MODEL_FORMAT and "feature_names" not in content:
        raise DataError(
            f"{name} is not a model. Give the model.json of a group analysis, or a model that "
            "was fitted in Python."
        )
    refuse_newer(name, content.get("format_version"), MODEL_VERSION)
    if "format" not in content:
        return content, content.pop("origin", None) or {}
    if content.pop("checksum", None) != checksum(content):
        raise DataError(
            f"{name} is damaged or was edited: its content does not match its checksum. Get "
            "the model.json again from its source."
        )
    return content.pop("pipeline"), content


def checksum(content: Record) -> str:
    """Hash the values alone. Formatters may reorder keys, and write 1.0 as 1 or -0.0 as 0."""

    def as_float(text: str) -> float:
        return float(text) + 0.0

    values = json.loads(json.dumps(content), parse_int=as_float, parse_float=as_float)
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def map_kinds(origin: Record) -> dict[str, MapKind | None]:
    """Give the kind of each measure, or of the only one under ``""``. A table's is None."""
    stored = origin.get("measures") or {"": origin.get("map_kind")}
    return {name: MapKind(**kind) if kind else None for name, kind in stored.items()}


def says_how_made(origin: Record | None) -> bool:
    """Tell whether a record has the kind of every measure."""
    return all(map_kinds(origin or {}).values())


def refuse_other_origin(given: Record, fitted: Record) -> None:
    """Refuse features that are known to have been made otherwise than a model's were."""
    ours, theirs = _facts(given), _facts(fitted)
    unlike = [
        f"{key} is {value!r} against {theirs[key]!r}"
        for key, value in ours.items()
        if theirs.get(key, value) != value
    ]
    if unlike:
        raise DataError(
            f"These maps are unlike those that the model was fitted to: {'; '.join(unlike)}. "
            "Load the study with `apply_model`, which chooses the model's maps."
        )


def _facts(origin: Record) -> dict[str, Any]:
    facts = {key: origin[key] for key in ["predicts_from_change"] if key in origin}
    for measure, kind in map_kinds(origin).items():
        own = asdict(kind) if kind else {}
        own.pop("atlas", None)  # only a name, where the identity tells the parcels
        facts |= {f"{measure} {key}".strip(): value for key, value in own.items()}
    return facts
