"""What a table's JSON sidecar states about one column."""

import re
from dataclasses import dataclass, field
from typing import Any, Self

from bids_myelin.tables.spelling import level_key, name_key

_NO_VALUE = (
    r"(?:missing|unk(?:nown)?|tbd|unavailable|unspecified|unreported|refused|declined|n[/ ]a"
    r"|not (?:known|available|applicable|reported|recorded|collected|provided|assessed|measured)"
    r"|no data|(?:do not|don.t) know|prefers? not to (?:say|answer))"
)
_FILLER = r"(?: (?:value|data|code)s?)?"
_ONLY_NO_VALUE = re.compile(rf"{_NO_VALUE}{_FILLER}(?: (?:or )?{_NO_VALUE})*")
_CODE = r"(?<![\w.-])(-?\d+(?:\.\d+)?)(?!\w)"
# As in "1 = autism, 2 = control" and "-1 if unknown".
_CODE_THEN_MEANING = re.compile(
    rf"{_CODE} ?(?:=|:|means|indicates|denotes|marks|if|when|for|is) ?(?:an? )?"
    r"([^\W\d][^\d,;.()]*?)(?=\s*(?:[,;.()]|-?\d|$))",
    re.IGNORECASE,
)
# As in "missing values are coded as -1".
_MISSING_THEN_CODE = re.compile(
    rf"{_NO_VALUE}(?: \w+)?(?: is| are)? ?(?:=|:|(?:coded|marked|written|set) (?:as|to|with)) ?"
    + _CODE,
    re.IGNORECASE,
)


def says_missing(text: str, column: str = "") -> bool:
    """Tell whether text says only that a value of this column is not known.

    >>> says_missing("Age not reported", "age"), says_missing("stroke of unknown cause")
    (True, False)
    """
    subject = {*name_key(column).split("_"), "is", "was"}
    words = [word for word in name_key(text).split("_") if word not in subject]
    return bool(_ONLY_NO_VALUE.fullmatch(" ".join(words)))


@dataclass(frozen=True)
class Codebook:
    """A column's sidecar entry, with each code given by its `level_key`.

    `levels` are those under ``Levels``; `meanings` also has the codes that ``Description``
    explains.
    """

    levels: frozenset[str] = frozenset()
    meanings: dict[str, str] = field(default_factory=dict)
    missing: frozenset[str] = frozenset()
    units: str = ""
    minimum: float | None = None
    maximum: float | None = None

    @classmethod
    def of(cls, column: str, entry: object) -> Self:
        """Read an entry, passing over whatever is not of the form that BIDS gives it."""
        fields = _as_dict(entry)
        description = str(fields.get("Description", ""))
        levels = {level_key(k): _words(v) for k, v in _as_dict(fields.get("Levels")).items()}
        explained = {level_key(k): v for k, v in _CODE_THEN_MEANING.findall(description)}
        meanings = explained | levels
        missing = [
            *(code for code, meaning in meanings.items() if says_missing(meaning or code, column)),
            *_MISSING_THEN_CODE.findall(description),
            *_listed_as_missing(fields),
            # Neurobagel's annotations are written here.
            *_listed_as_missing(_as_dict(fields.get("Annotations"))),
        ]
        minimum, maximum = (fields.get(name) for name in ("Minimum", "Maximum"))
        units = name_key(str(fields.get("Units") or ""))
        return cls(
            levels=frozenset(levels),
            meanings=meanings,
            missing=frozenset(level_key(str(code)) for code in missing),
            units="" if units in ("n_a", "none", "id") else units,
            minimum=minimum if isinstance(minimum, int | float) else None,
            maximum=maximum if isinstance(maximum, int | float) else None,
        )


def _as_dict(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _words(level: object) -> str:
    return str(level.get("Description", "") if isinstance(level, dict) else level)


def _listed_as_missing(fields: dict[str, Any]) -> list[object]:
    found = [value for name, value in fields.items() if name.casefold().startswith("missing")]
    return [code for each in found for code in (each if isinstance(each, list | dict) else [each])]
