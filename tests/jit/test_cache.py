import importlib.util
import logging
import os
import platform
import subprocess
import sys
import tempfile

import numba
import pytest

from bids_myelin.jit import cache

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
    monkeypatch.setattr(cache, "user_cache_path", lambda name: tmp_path / "home" / name)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))

    def load():
        for remembered in (cache._cache_folder, cache._folder_name, cache._say_compiling):
            remembered.cache_clear()
        spec = importlib.util.spec_from_file_location("doubling", source)
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, "doubling", module)
        spec.loader.exec_module(module)
        assert module.double(4) == 8
        return sum(module.double.stats.cache_hits.values())

    return load


def test_a_read_only_install_and_home_compile_once_and_say_so(load_kernel, caplog):
    caplog.set_level(logging.INFO, "bids_myelin")
    assert [load_kernel(), load_kernel()] == [0, 1]
    assert caplog.text.count("Compiling for this processor") == 1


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


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it names x86 processors")
def test_a_prebuilt_kernel_serves_any_processor_of_its_family(load_kernel, tmp_path, monkeypatch):
    avx512, avx2 = cache.FAMILIES
    host = cache._target_of(numba.core.registry.cpu_target.target_context.codegen())
    if not avx2.runs_on(host):
        pytest.skip("this processor lacks AVX2")
    variables = {"NUMBA_CPU_NAME": avx2.cpu, "NUMBA_CPU_FEATURES": avx2.features}
    variables["NUMBA_CACHE_DIR"] = str(tmp_path / "prebuilt")
    variables["PYTHONPATH"] = os.pathsep.join([str(tmp_path / "install"), *sys.path])
    build = "import doubling, numba; doubling.double.compile((numba.int64,))"
    subprocess.run([sys.executable, "-c", build], env=os.environ | variables, check=True)
    monkeypatch.setattr(cache, "PREBUILT", tmp_path / "prebuilt")

    def hits_on(features):
        monkeypatch.setattr(cache, "_target_of", lambda _: cache.Target("another", features))
        return load_kernel()

    assert hits_on(f"+adx,{avx2.features},-avx512f") == 1
    assert not list((tmp_path / "scratch").iterdir())
    assert hits_on(avx2.features.replace("+fma", "-fma")) == 0
    assert hits_on(avx512.features) == 0
