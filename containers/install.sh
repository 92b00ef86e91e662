#!/bin/sh
# Installs the app from /src into /opt/bids-myelin, with the Python that is given.
set -eu
umask 022
"$1" -m venv /opt/bids-myelin
/opt/bids-myelin/bin/pip install --no-cache-dir --requirement /src/requirements.txt /src
# Only the atlases in these two are read, so VTK and their other dependencies are left out.
/opt/bids-myelin/bin/pip install --no-cache-dir --no-deps brainspace==0.3.0 ciftify==2.3.3
/opt/bids-myelin/bin/python /src/containers/prebuild.py
/opt/bids-myelin/bin/bids-myelin --version
