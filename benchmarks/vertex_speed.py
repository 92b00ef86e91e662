"""Time one shuffle at all vertices beside other programs, or measure a whole run's memory.

    python benchmarks/vertex_speed.py [--rounds 5]
    python benchmarks/vertex_speed.py --memory 1000

The first needs wb_command and ``pip install tfce``. The programs take turns on one core, and are
charged their CPU time without start-up. The second writes 0.5 MB for each person to a temporary
folder.
"""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import nibabel as nib
import numpy as np
import pandas as pd
from parcellation import ONE_CORE, RUN_PY, cpu_seconds
from scipy import sparse
from threadpoolctl import threadpool_limits
from vertex_errors import AREAS, CORTEX, PARCEL, fields

from bids_myelin.dataset.derivatives.store import VisitMaps, prepare_output, store_visit
from bids_myelin.dataset.visit import Visit
from bids_myelin.demo.cortex import typical_map
from bids_myelin.stats.differences import RegionModel
from bids_myelin.stats.linear import residuals, weighted_base
from bids_myelin.stats.maps.vertices import VertexModel, Vertices
from bids_myelin.stats.shuffles import shuffle_rng
from bids_myelin.study import Study, Variable
from bids_myelin.surface.atlas import glasser
from bids_myelin.surface.mesh import HEMISPHERES, N_DENSE, of_hemisphere, template_file
from bids_myelin.surface.template import cortex_rings, template_areas

N_PEOPLE = 100
Timer = Callable[[], float]  # gives the seconds for one shuffle


def each_of(n: int, work: Callable[[int], object], *, less_start: bool = False) -> Timer:
    """Time n shuffles. `less_start` takes off what a call costs whatever their number."""

    def seconds(n: int) -> float:
        start = time.process_time()
        work(n)
        return time.process_time() - start

    return lambda: (seconds(n + 2) - seconds(2) if less_start else seconds(n)) / n


def ours(maps: np.ndarray, group: np.ndarray, confounds: np.ndarray, *, enhance: bool) -> Timer:
    target = Variable.categorical("group", group)
    named = tuple(
        Variable.numeric(name, each) for name, each in zip("ab", confounds.T, strict=True)
    )
    parcels = np.array([np.bincount(PARCEL, row) for row in maps])
    regions = RegionModel(Study(X=parcels, targets=(target,), confounds=named), target)
    model = VertexModel(regions, Vertices(maps, cortex_rings(), AREAS), np.arange(len(maps)))

    def work(n: int) -> None:
        sources = [regions.shuffler.draw(shuffle_rng(0, number)) for number in range(n)]
        model.shuffle(np.array(sources), enhance=enhance)

    return each_of(300, work)


def tfce_package(
    maps: np.ndarray, group: np.ndarray, confounds: np.ndarray, *, enhance: bool
) -> Timer:
    import tfce
    from tfce.glm import PermutedGLM

    design, rng = np.column_stack([group, confounds, np.ones(len(maps))]), np.random.default_rng(0)
    left = np.ascontiguousarray(residuals(maps, weighted_base(confounds, None)).T)
    model, rings = PermutedGLM(left, design, np.eye(4)[0]), cortex_rings()
    pairs = np.repeat(np.arange(len(rings)), rings.shape[1]), rings.ravel()
    links = (sparse.csr_matrix((np.ones(rings.size), pairs)) > 0)[:, :-1]

    def work(n: int) -> None:
        t = np.column_stack([model.fit(rng.permutation(len(maps))) for _ in range(n)])
        np.abs(tfce.tfce(t, adjacency=links, E=1.0, H=2.0) if enhance else t).max(axis=0)

    return each_of(20, work)


def nilearn(maps: np.ndarray, group: np.ndarray, confounds: np.ndarray) -> Timer:
    from nilearn.mass_univariate import permuted_ols

    given = group[:, None] * 1.0, maps.astype(float), confounds
    return each_of(40, lambda n: permuted_ols(*given, n_perm=n, n_jobs=1), less_start=True)


def workbench(maps: np.ndarray, folder: Path, n: int = 20) -> Timer:
    dense = np.zeros((n + 1, N_DENSE), np.float32)
    dense[:, CORTEX] = maps[: n + 1]
    commands = {1: [], n + 1: []}
    for side in HEMISPHERES:
        surface = template_file(f"S1200.{side}.midthickness_MSMAll.32k_fs_LR.surf.gii")
        for count, listed in commands.items():
            arrays = [nib.gifti.GiftiDataArray(of_hemisphere(row, side)) for row in dense[:count]]
            nib.GiftiImage(darrays=arrays).to_filename(path := folder / f"{side}{count}.func.gii")
            listed.append(["wb_command", "-metric-tfce", surface, path, folder / "out.func.gii"])
    return lambda: (sum(map(cpu_seconds, commands[n + 1])) - sum(map(cpu_seconds, commands[1]))) / n


def speed(n_rounds: int, folder: Path) -> None:
    rng = np.random.default_rng(0)
    given = fields(rng, N_PEOPLE), np.arange(N_PEOPLE) % 2, rng.normal(size=(N_PEOPLE, 2))
    unequal = given[0] * (1 + given[1][:, None]).astype(np.float32), *given[1:]
    timers = {
        "Ours, with TFCE": ours(*given, enhance=True),
        "Ours, with TFCE and unequal spread": ours(*unequal, enhance=True),
        "The tfce package, with TFCE": tfce_package(*given, enhance=True),
        "Workbench, TFCE alone": workbench(given[0], folder),
        "Ours, without": ours(*given, enhance=False),
        "The tfce package, without": tfce_package(*given, enhance=False),
        "nilearn, without": nilearn(*given),
    }
    # The first round compiles and warms up.
    rounds = 1000 * np.array([[timer() for timer in timers.values()] for _ in range(n_rounds + 1)])
    print("| Program | Median ms for a shuffle | Range |\n|---|---|---|")
    for name, ms in zip(timers, rounds[1:].T, strict=True):
        print(f"| {name} | {np.median(ms):.3g} | {ms.min():.3g} to {ms.max():.3g} |")


def memory(n_people: int, folder: Path) -> None:
    rng, out, labels = np.random.default_rng(0), folder / "out", glasser().labels
    prepare_output(out, "hcp", glasser(), overwrite=False)
    visits = [Visit(f"{number:05}", "") for number in range(n_people)]
    for visit in visits:
        dense = typical_map() + 0.04 * (rng.normal(size=360)[labels] + rng.normal(size=N_DENSE))
        made = VisitMaps(
            engine="hcp",
            engine_version="",
            maps={"smoothed": dense},
            areas=template_areas(),
            weights="",
        )
        store_visit(out, visit, made, glasser(), overwrite=False)
    people = {
        "participant_id": [visit.participant_id for visit in visits],
        "group": rng.choice(["control", "patient"], n_people),
        "age": rng.uniform(20, 60, n_people),
        "sex": rng.choice(["F", "M"], n_people),
    }
    (folder / "bids").mkdir()
    pd.DataFrame(people).to_csv(folder / "bids/participants.tsv", sep="\t", index=False)
    options = [
        "--atlas",
        "vertices",
        "--no-prediction",
        "--confounds",
        "age",
        "sex",
        "--permutations",
        "99",
        "--nprocs",
        "1",
    ]
    command = [sys.executable, RUN_PY, folder / "bids", out, "group", *options]
    _, status, used = os.wait4(subprocess.Popen(command, env=ONE_CORE).pid, 0)
    assert status == 0
    print(f"{used.ru_maxrss * 1024 / 1e9:.2f} GB, {used.ru_utime + used.ru_stime:.0f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--memory", type=int, metavar="PEOPLE")
    args = parser.parse_args()
    with TemporaryDirectory() as folder:
        if args.memory:
            memory(args.memory, Path(folder))
        else:
            speed(args.rounds, Path(folder))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
