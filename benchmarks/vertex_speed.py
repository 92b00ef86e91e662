"""Time one shuffle at all vertices beside other programs.

    python benchmarks/vertex_speed.py [--people 100] [--rounds 5]

It needs wb_command and ``pip install tfce``. The programs take turns on one core, and are charged
their CPU time without start-up.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import nibabel as nib
import numpy as np
from parcellation import cpu_seconds
from scipy import sparse
from threadpoolctl import threadpool_limits
from vertex_errors import AREAS, CORTEX, PARCEL, fields

from bids_myelin.stats.differences import RegionModel
from bids_myelin.stats.linear import residuals, weighted_base
from bids_myelin.stats.maps.vertices import VertexModel, Vertices
from bids_myelin.stats.shuffles import shuffle_rng
from bids_myelin.study import Study, Variable
from bids_myelin.surface.mesh import HEMISPHERES, N_DENSE, of_hemisphere, template_file
from bids_myelin.surface.template import cortex_rings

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

    return each_of(100, work)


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


def speed(n_people: int, n_rounds: int, folder: Path) -> None:
    rng = np.random.default_rng(0)
    given = fields(rng, n_people), np.arange(n_people) % 2, rng.normal(size=(n_people, 2))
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--people", type=int, default=100)
    args = parser.parse_args()
    with TemporaryDirectory() as folder:
        speed(args.people, args.rounds, Path(folder))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
