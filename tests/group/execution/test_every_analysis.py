"""Each analysis writes the same bytes, however its pieces are run."""

import itertools
import multiprocessing
import os
import shutil
import signal
import sys

import numpy as np
import pytest

from bids_myelin import progress
from bids_myelin.cli.main import main
from bids_myelin.demo.study import simulate_study
from bids_myelin.group.execution.pieces import PieceStore
from bids_myelin.tsv import write_table
from tests.report.pages import TableStudy

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="forks and sends signals")

FEW = "--repeats 1 --folds 3 --bootstraps 20 --no-learning-curve"
TABLE = "--features ../regions.tsv"
GROUPS = "--target diagnosis --positive unwell"
OF_TABLES = {
    "blend": f"{TABLE} {GROUPS} {FEW} --confounds age",
    "svm": f"{TABLE} {GROUPS} {FEW} --model svm",
    "by": f"{TABLE} {GROUPS} --no-prediction --by band",
    "train-on": f"{TABLE} {FEW} --target age --train-on diagnosis=healthy",
    "measures": f"{GROUPS} {FEW} --measure-table myelin=../regions.tsv thickness=../thickness.tsv",
    "norms": f"{TABLE} {GROUPS} --no-prediction --norms diagnosis=healthy --confounds age",
}
OF_VERTICES = {
    "vertices": f"--atlas vertices --target group {FEW} --smooth-fwhm 4",
    "vertex norms": "--atlas vertices --norms group=control --confounds age",
}


def for_release(value):
    return pytest.param(value, marks=pytest.mark.release)


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    study = TableStudy.simulate(tmp_path_factory.mktemp("tables"), n=48)
    study.command()  # which writes its tables
    thickness = np.random.default_rng(1).normal(2.5, 0.2, (12, 48))
    columns = dict(zip(list(study.regions)[1:], thickness, strict=True))
    write_table(study.root / "thickness.tsv", study.regions | columns)
    return study.root


@pytest.fixture(scope="module")
def maps(tmp_path_factory):
    root = tmp_path_factory.mktemp("maps")
    study = simulate_study(root, n_per_group=20, maps=["smoothedbc"])
    words = [study.bids_dir, root / "out", "participant", "--derivatives", f"hcp={study.hcp_dir}"]
    assert main([*map(str, words), "--nprocs", "1", "--no-reports"]) == 0
    return root


class Run:
    """The command of one analysis."""

    def __init__(self, root, options):
        self.folder = root / "out/group/tested"
        self.words = [str(root / "bids"), str(root / "out"), "group", "--name", self.folder.name]
        self.words += options.replace("..", str(root)).split()
        self.words += ["--permutations", "30", "--nprocs", "1", "--no-reports"]

    def __call__(self, *options):
        assert main([*self.words, *options]) == 0

    def take_files(self):
        paths = filter(os.path.isfile, self.folder.rglob("*"))
        files = {path.relative_to(self.folder): path.read_bytes() for path in paths}
        shutil.rmtree(self.folder)
        return files


@pytest.fixture(scope="module", params=[*OF_TABLES, *map(for_release, OF_VERTICES)])
def run(request):
    """An analysis, with the `files` that it writes on one core, and the keys of `saved` pieces."""
    root = request.getfixturevalue("tables" if request.param in OF_TABLES else "maps")
    run = Run(root, (OF_TABLES | OF_VERTICES)[request.param])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("bids_myelin.predict.analysis.PIECE_SIZE", 500_000)
        patch.setattr("bids_myelin.stats.effects.analysis.MOST_PER_PIECE", 8)
        patch.setattr("bids_myelin.stats.maps.analysis._PIECE_SIZE", 0)
        run.saved, save = [], PieceStore.save
        patch.setattr(PieceStore, "save", lambda *args: run.saved.append(args[1]) or save(*args))
        run()
        run.files, run.n_pieces = run.take_files(), len(run.saved)
        assert run.n_pieces > 3
        yield run


@pytest.mark.release
def test_shards(run):
    run.saved.clear()
    for index in (2, 3, 1):
        run("--shard", f"{index}/3")
    assert len(run.saved) == run.n_pieces
    run()
    assert len(run.saved) == run.n_pieces
    assert run.take_files() == run.files


def test_being_killed_and_resumed(run):
    def die_after(n_pieces):
        counter, save = itertools.count(1), PieceStore.save

        def save_and_die(*args):
            save(*args)
            if next(counter) == n_pieces:
                os.kill(os.getpid(), signal.SIGKILL)

        PieceStore.save = save_and_die
        run()

    share = run.n_pieces // 3
    for _ in range(2):
        child = multiprocessing.get_context("fork").Process(target=die_after, args=[share])
        child.start()
        child.join()
        assert child.exitcode == -signal.SIGKILL
    run.saved.clear()
    run()
    assert len(run.saved) == run.n_pieces - 2 * share
    assert run.take_files() == run.files


@pytest.mark.release
def test_three_cores(run):
    run("--nprocs", "3")
    assert run.take_files() == run.files


@pytest.mark.release
def test_progress_shows_in_every_stage(run, monkeypatch, capsys):
    for name in ("_SECONDS_TO_MEASURE", "_SECONDS_OF_SILENCE"):
        monkeypatch.setattr(progress, name, 0)
    run()
    log = capsys.readouterr().err
    assert "Still reading" in log
    assert "Still working out the results" in log
    assert "expected time left" in log
    assert run.take_files() == run.files


@pytest.mark.release
def test_dask(run, cluster, capsys):
    run("--scheduler", cluster[0])
    assert f" on {cluster[0]}" in capsys.readouterr().err
    assert run.take_files() == run.files
