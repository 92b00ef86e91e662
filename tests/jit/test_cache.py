import importlib.util
import sys
import tempfile

import numba
import pytest

from bids_myelin import jit

SOURCE = """
from bids_myelin.jit import kernel

@kernel
def double(x):
    return 2 * x
"""


@pytest.fixture
def load_kernel(tmp_path, monkeypatch):
    """Import a kernel afresh from an install whose cache folders cannot be made, even by root."""
    for name in ("install", "scratch"):
        (tmp_path / name).mkdir()
    for blocked in ("install/__pycache__", "home"):
        (tmp_path / blocked).touch()
    source = tmp_path / "install" / "doubling.py"
    source.write_text(SOURCE)
    monkeypatch.setattr(jit, "user_cache_path", lambda name: tmp_path / "home" / name)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))

    def load():
        jit._cache_folder.cache_clear()
        spec = importlib.util.spec_from_file_location("doubling", source)
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, "doubling", module)
        spec.loader.exec_module(module)
        assert module.double(4) == 8
        return sum(module.double.stats.cache_hits.values())

    return load


def test_a_read_only_install_and_home_still_compile_once(load_kernel):
    assert [load_kernel(), load_kernel()] == [0, 1]
    assert numba.config.CACHE_DIR == ""


def test_a_change_to_a_sibling_module_recompiles(load_kernel, tmp_path):
    load_kernel()
    (tmp_path / "install" / "sibling.py").write_text("STEP = 2")
    assert load_kernel() == 0


def test_a_cache_that_others_can_write_is_not_run(load_kernel, tmp_path):
    load_kernel()
    (folder,) = (tmp_path / "scratch").iterdir()
    folder.chmod(0o777)
    assert load_kernel() == 0


def test_with_nowhere_to_write_it_still_runs(load_kernel, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "home"))
    assert [load_kernel(), load_kernel()] == [0, 0]
