"""JSON objects from disk."""

import json
from pathlib import Path
from typing import Any

from bids_myelin.errors import DataError, refuse_larger
from bids_myelin.surface.reading import require_content

_MOST_MB = 300  # which holds norms of the most features at some hundreds of sites


def read_json(path: Path) -> dict[str, Any]:
    """Read a JSON file that holds one object, or say what is wrong with it.

    Parameters
    ----------
    path : Path
        The file.

    Returns
    -------
    dict
        Its fields, with None for NaN and infinity.
    """
    require_content(path)
    refuse_larger(path, _MOST_MB, "a JSON file")
    try:
        # Some converters write NaN, which is not JSON and could not be written out again.
        content = json.loads(path.read_bytes(), parse_constant=lambda name: None)
    except (ValueError, RecursionError) as error:
        raise DataError(f"{path} is not valid JSON ({error}). Correct it.") from error
    if not isinstance(content, dict):
        raise DataError(f"{path} does not hold a JSON object. Write its fields between braces.")
    return content
