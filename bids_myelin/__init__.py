"""T1w/T2w cortical myelin maps and validated prediction from them."""

from importlib.metadata import version

__version__ = version("bids-myelin")
