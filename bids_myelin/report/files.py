"""The names of the files that reports add to an analysis's folder."""

import re

REPORT = "report.html"
QA_PAGE = "qa.html"
FIGURES = "figures"

_STEMS = (
    *("null", "roc", "confusion", "calibration", "predicted", "people"),
    *("selection", r"(patterns|cortex_pattern)(_\d+)?", "cortex_selection", "cortex_t"),
    r"(cortex|people)_(effect|network|pairs_\d+|bends|interactions|beyond_thickness|symptoms)",
    *("networks", "thickness", "vertex_(effect|bend|interaction)", "map_correlations"),
    *("comparison", "gains", "baselines", "subgroups", "learning_curve"),
    *("centiles", "extremes_by_person", "held_out_scores", r"cortex_(low|high)_\d+"),
    *("qa_variation", "qa_maps", "qa_batches", "qa_reference", "qa_metrics", "qa_engine"),
)
_FIGURE = re.compile(rf"{FIGURES}/({'|'.join(_STEMS)})\.(svg|pdf|tsv)")


def is_report_file(name: str) -> bool:
    """Tell whether a path, from the folder of a summary.json, is one that a report writes."""
    return name in (REPORT, QA_PAGE) or _FIGURE.fullmatch(name) is not None
