"""Each table of a result, with the name of its file. docs/outputs.md explains the columns."""

# A new table needs no line here.
# ruff: noqa: F403
from bids_myelin.results.tables.cohort import *
from bids_myelin.results.tables.effects import *
from bids_myelin.results.tables.norms import *
from bids_myelin.results.tables.prediction import *
from bids_myelin.results.tables.quality import *
