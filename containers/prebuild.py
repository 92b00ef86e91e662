"""Compile every kernel into the installed program, for each family of processors.

A kernel is compiled for the types of its arguments, so a tour of the program first finds those.
They are then compiled for each family, which this machine need not belong to.
"""

import os
import pickle
import pkgutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import bids_myelin
from bids_myelin.demo.raw_study import simulate_heads
from bids_myelin.demo.study import simulate_study
from bids_myelin.jit.cache import ENDING, FAMILIES, PREBUILT, KernelCache
from bids_myelin.predict.models import MODELS

QUICK = "--permutations 19 --repeats 1 --folds 3 --bootstraps 20"
CLASSES = "--target group --positive patient"
ANALYSES = (
    CLASSES,
    f"{CLASSES} --confounds age sex --by sex --clinical score",
    f"{CLASSES} --compare-models --model {' '.join(MODELS)} --permutations 0",
    f"{CLASSES} --atlas vertices --confounds age --compare-maps MAP",
    "--target score --covariates age",
    "--target score --site sex --harmonize combat",  # the study has no real sites
)


def run(*words: object, **variables: str) -> None:
    subprocess.run(list(map(str, words)), env=os.environ | variables, check=True)


def tour(folder: Path) -> Path:
    """Run each part that has kernels, and give the cache that this fills."""
    cache = folder / "cache"

    def app(bids_dir: Path, *words: object) -> None:
        program = Path(sys.executable).with_name("bids-myelin")
        places = bids_dir, bids_dir.with_name("out")
        run(program, *places, *words, "--no-reports", "--overwrite", NUMBA_CACHE_DIR=str(cache))

    study = simulate_study(folder / "maps", n_per_group=15)
    app(study.bids_dir, "participant", "--derivatives", f"hcp={study.hcp_dir}")
    a_map = next(study.hcp_dir.rglob("*.dscalar.nii"))
    for options in ANALYSES:
        words = (a_map if word == "MAP" else word for word in f"{QUICK} {options}".split())
        app(study.bids_dir, "group", *words)
    simulate_heads(scans := folder / "scans/bids", 1)
    app(scans, "participant", "--engine", "builtin", "--skip-mriqc", "--skip-bids-validation")
    return cache


def compile_like(cache: Path) -> None:
    """Compile what a cache holds, for the processor and into the folder that Numba is given."""
    entries = [pickle.loads(path.read_bytes()) for path in sorted(cache.glob(f"*/*{ENDING}"))]
    for entry in entries:
        getattr(import_module(entry.module), entry.name).compile(entry.signature)
    for module, name in sorted(all_kernels() - {(entry.module, entry.name) for entry in entries}):
        print(f"WARNING: The tour misses {module}.{name}, which every container will compile.")


def all_kernels() -> set[tuple[str, str]]:
    found = pkgutil.walk_packages(bids_myelin.__path__, "bids_myelin.")
    values = [value for each in found for value in vars(import_module(each.name)).values()]
    caches = (getattr(value, "_cache", None) for value in values)
    return {cache.names for cache in caches if isinstance(cache, KernelCache)}


def main() -> None:
    with TemporaryDirectory() as folder:
        cache = tour(Path(folder))
        for family in FAMILIES:
            processor = {"NUMBA_CPU_NAME": family.cpu, "NUMBA_CPU_FEATURES": family.features}
            run(sys.executable, __file__, cache, NUMBA_CACHE_DIR=str(PREBUILT), **processor)


if __name__ == "__main__":
    compile_like(Path(sys.argv[1])) if sys.argv[1:] else main()
