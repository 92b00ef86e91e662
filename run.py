#!/usr/bin/env python3
"""The BIDS App entry point; the same program as ``bids-myelin``."""

import sys

from bids_myelin.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
