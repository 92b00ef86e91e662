"""One methods text for several results, which says once what they share."""

import re
from collections import Counter
from collections.abc import Mapping

from bids_myelin.messages import series
from bids_myelin.report.results import Results
from bids_myelin.report.words import is_known, sentences
from bids_myelin.results.tables import Comparison

_BREAK = "\n"
_BETWEEN_SENTENCES = re.compile(r"(?<=\.) (?=[A-Z])")


def describe_comparison(results: Results, names: list[str]) -> str:
    """Name the results, and say how their scores were compared."""
    table = results.parts[0].table(Comparison)
    return sentences(
        f"The analysis gave {len(names)} results: {series(names)}.",
        table
        and len(set(table.target)) < table.n_rows
        and "Each score was compared with the first for the same target, on the same folds."
        + (
            " The 95% interval of a difference came from the same bootstrap resamples of both "
            "models' predictions, and was not corrected."
            if any(map(is_known, table.difference_low))
            else ""
        ),
        "Below, a sentence that ends with names in square brackets holds only for those results.",
    )


def merged(texts: Mapping[str, list[str]]) -> list[str]:
    """Join the paragraphs of several results, and mark each sentence that only some of them have.

    Examples
    --------
    >>> merged({"a": ["We fitted. It was a net. We scored."], "b": ["We fitted. We scored."]})
    ['We fitted. It was a net [a]. We scored.']
    """
    order: list[tuple[str, int]] = []
    holders: dict[tuple[str, int], list[str]] = {}
    for name, paragraphs in texts.items():
        seen, new, reached = Counter[str](), list[tuple[str, int]](), 0
        for text in (t for each in paragraphs for t in [*_BETWEEN_SENTENCES.split(each), _BREAK]):
            seen[text] += 1
            if (key := (text, seen[text])) not in holders:
                new.append(key)
            elif (place := order.index(key)) >= reached:
                # What is new goes before the next sentence that is known, so after its rivals.
                order[place:place], reached, new = new, place + len(new), []
            holders.setdefault(key, []).append(name)
        order += new
    marked = (
        text
        if text == _BREAK or len(holders[text, nth]) == len(texts)
        else f"{text.removesuffix('.')} [{', '.join(holders[text, nth])}]."
        for text, nth in order
    )
    return [each.strip() for each in " ".join(marked).split(_BREAK) if each.strip()]
