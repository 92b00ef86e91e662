#!/bin/sh
# Installs the app from /src into /opt/bids-myelin, with the Python that is given.
set -eu
umask 022
"$1" -m venv /opt/bids-myelin
/opt/bids-myelin/bin/pip install --no-cache-dir --requirement /src/requirements.txt /src
/opt/bids-myelin/bin/bids-myelin --version
