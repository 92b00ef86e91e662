import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

os.environ.update(NIPYPE_NO_ET="1", NO_ET="1")

settings.register_profile("quick", max_examples=30, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def shared_data():
    """The folder of other people's data, which lies beside the checkout or nowhere."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the reference data are not beside the checkout")
    return folder
