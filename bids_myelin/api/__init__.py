"""The group level from Python: the command line's options in, DataFrames and figures out."""

from bids_myelin.api.results import Figure, Results, open_results
from bids_myelin.api.studies import LoadedStudy, load_study

__all__ = ["Figure", "LoadedStudy", "Results", "load_study", "open_results"]
