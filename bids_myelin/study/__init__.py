"""A study as its owner declares it: named columns, and who belongs with whom."""

from bids_myelin.study.scans import ORIGIN, Study, origin_of, vertex_names
from bids_myelin.study.variables import Variable, as_labels, factor_columns, indicator_matrix

__all__ = [
    "ORIGIN",
    "Study",
    "Variable",
    "as_labels",
    "factor_columns",
    "indicator_matrix",
    "origin_of",
    "vertex_names",
]
