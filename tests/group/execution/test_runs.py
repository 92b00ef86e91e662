"""Whichever way the pieces run, the results are the same, and none is ever lost."""

import errno
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bids_myelin.group import outputs
from bids_myelin.group.analyses.differences import Shuffles
from bids_myelin.group.execution.pieces import PieceStore
from bids_myelin.predict.analysis import Analysis

WORK = ("--permutations", 60, "--site", "site", "--confounds", "sex")
SMALL_PIECES = 200_000
LONG = ("--permutations", 20_000, "--nprocs", 2)

needs_posix = pytest.mark.skipif(sys.platform != "linux", reason="sends signals and reads /proc")


def pieces(study):
    return sorted((study.root / "out/group").glob(".main.pieces/*/[!.]*.npz"))


def start(study, *options):
    study.save()
    program = f"""if True:
        import bids_myelin.cli.main, bids_myelin.predict.analysis
        bids_myelin.predict.analysis.PIECE_SIZE = {SMALL_PIECES}
        raise SystemExit(bids_myelin.cli.main.main())
    """
    command = [sys.executable, "-c", program, *study.command(*options)]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True)


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr("bids_myelin.predict.analysis.PIECE_SIZE", SMALL_PIECES)


@pytest.fixture
def expected(study):
    contents = study.run(*WORK).contents()
    shutil.rmtree(study.root / "out")
    return contents


@pytest.fixture
def pieces_run(monkeypatch):
    keys = []
    for work in (Analysis, Shuffles):
        monkeypatch.setattr(
            work, "run", lambda self, p, run=work.run: keys.append(p.key) or run(self, p)
        )
    return keys


def test_any_number_of_cores_gives_the_same_files(study, expected):
    with start(study, *WORK, "--nprocs", 3) as process:
        assert "models on 3 cores" in process.communicate()[1]
    assert study.results().contents() == expected
    assert not pieces(study)


def test_shards_share_the_work_and_the_last_run_only_writes(study, expected, pieces_run):
    for index in (2, 1, 3):
        results = study.run(*WORK, "--shard", f"{index}/3")
    assert not results.folder.exists()
    assert sorted(pieces_run) == sorted(path.stem for path in pieces(study))
    pieces_run.clear()
    assert study.run(*WORK).contents() == expected
    assert not pieces_run


def test_a_missing_or_damaged_piece_is_done_again(study, expected, pieces_run):
    study.run(*WORK, "--shard", "1/1")
    gone, cut, *_ = pieces(study)
    gone.unlink()
    cut.write_bytes(cut.read_bytes()[:-40])
    pieces_run.clear()
    assert study.run(*WORK).contents() == expected
    assert sorted(pieces_run) == sorted([gone.stem, cut.stem])
    assert f"{cut.name} is damaged" in study.log


@given(st.integers(0, 10**6), st.integers(1, 255))
def test_no_flipped_byte_alters_a_piece_unnoticed(tmp_path_factory, position, mask):
    store = PieceStore(tmp_path_factory.mktemp("pieces"), "inputs")
    arrays = {"a": np.arange(3.0), "b": np.ones(2, dtype=bool)}
    store.save("piece", arrays)
    content = bytearray((store.folder / "piece.npz").read_bytes())
    content[position % len(content)] ^= mask
    (store.folder / "piece.npz").write_bytes(content)
    if store.is_done("piece"):
        np.testing.assert_equal(store["piece"], arrays)


@pytest.mark.parametrize("change", ["a value", "a label", "the seed"])
def test_changed_inputs_void_the_pieces(study, pieces_run, change):
    study.run(*WORK, "--shard", "1/1")
    n_pieces = len(pieces_run)
    if change == "a value":
        study.parcels.loc[3, "r-9"] += 1e-4
    if change == "a label":
        study.people.loc[[0, 1], "group"] = ["case", "control"]
    study.run(*WORK, "--seed", 1 if change == "the seed" else 2021)
    assert len(pieces_run) == 2 * n_pieces


@needs_posix
def test_runs_killed_at_random_moments_lose_nothing_and_leave_no_worker(study, expected, rng):
    earlier = study.run().contents()
    for _ in range(3):
        with start(study, *WORK, "--nprocs", 2, "--overwrite") as process:
            next(line for line in process.stderr if "Cohort:" in line)
            time.sleep(rng.uniform(0, 0.8))
            process.kill()
            # Workers share the pipe, so it closes only once they are all gone.
            process.communicate(timeout=20)
        assert study.results().contents() in (earlier, expected)
    assert study.run(*WORK, "--overwrite").contents() == expected


@needs_posix
def test_a_long_run_keeps_others_out_and_stops_at_once_on_ctrl_c(study):
    earlier = study.run().contents()
    with start(study, *LONG, "--overwrite") as process:
        wait_until(lambda: len(pieces(study)) >= 3)
        assert "choose another --name" in study.refusal("--overwrite", code=75)
        os.killpg(process.pid, signal.SIGINT)
        log = process.communicate(timeout=20)[1]
    assert process.returncode == 130
    assert log.endswith("Interrupted.\n")
    assert "Traceback" not in log
    assert study.results().contents() == earlier


@needs_posix
def test_a_worker_that_dies_ends_the_run_with_a_message(study):
    with start(study, *LONG) as process:
        wait_until(lambda: len(pieces(study)) >= 3)
        workers = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
        os.kill(int(workers[0]), signal.SIGKILL)
        log = process.communicate(timeout=20)[1]
    assert process.returncode == 1
    assert "A worker was killed" in log.splitlines()[-1]


def test_a_run_states_its_size_and_expected_time(study, monkeypatch):
    monkeypatch.setattr("bids_myelin.progress._SECONDS_TO_MEASURE", 0)
    study.run("--permutations", 9, "--site", "none")
    assert "Fitting 40 models on 1 core" in study.log
    assert "expected time left: " in study.log


def test_pieces_go_to_the_work_folder_if_there_is_one(study, pieces_run):
    work = ("--work-dir", study.root / "work", "--site", "none")
    study.run(*work, "--shard", "1/1")
    assert len(list((study.root / "work").rglob("*.npz"))) == len(pieces_run) == 1
    study.run(*work)
    assert len(pieces_run) == 1
    assert not list(study.root.rglob("0-*.npz"))


def test_a_full_disk_loses_neither_the_earlier_result_nor_the_pieces(study, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    earlier = study.run().contents()
    monkeypatch.setattr(outputs, "write_json", fail)
    assert "No space left" in study.refusal("--seed", 1, "--overwrite", code=74)
    assert study.results().contents() == earlier
    assert pieces(study)
    assert not (study.root / "out/group/.main.partial").exists()


def test_a_kill_between_the_two_renames_is_undone(study):
    results = study.run()
    earlier = results.contents()
    results.folder.rename(results.folder.with_name(".main.previous"))
    assert "other settings" in study.refusal("--seed", 1, code=73)
    assert results.contents() == earlier


def test_other_settings_replace_a_result_only_when_asked_and_spare_the_users_files(study):
    results = study.run("--permutations", 3)
    (results.folder / "notes.txt").write_text("mine")
    (results.folder / "report.html").write_text("of the earlier result")
    assert "permutations was 3 and is now 0" in study.refusal(code=73)
    assert study.run("--permutations", 3, "--nprocs", 1).summary["p_value"] == 0.25
    assert study.run("--overwrite").summary["p_value"] is None
    assert not (results.folder / "null_scores.tsv").exists()
    assert not (results.folder / "report.html").exists()
    assert (results.folder / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("change", ["a value", "a label", "a confound", "a person", "a region"])
def test_other_data_replace_a_result_only_when_asked(study, change):
    earlier = study.run("--confounds", "age").contents()
    if change == "a value":
        study.parcels.loc[3, "r-9"] += 1e-4
    if change == "a label":
        study.people.loc[[0, 1], "group"] = ["case", "control"]
    if change == "a confound":
        study.people.loc[0, "age"] += 1
    if change == "a person":
        study.parcels = study.parcels.iloc[1:]
    if change == "a region":
        del study.parcels["r-9"]
    assert "a finished analysis of other data" in study.refusal("--confounds", "age", code=73)
    assert study.results().contents() == earlier
    assert study.run("--confounds", "age", "--overwrite").contents() != earlier


def test_the_same_data_repeat_from_another_place_and_saved_another_way(study):
    earlier = study.run().summary
    study.root = study.root.rename(study.root.with_name("mounted"))
    study.people["unused"] = 1
    table = study.root / "sheet.csv"
    study.parcels.iloc[::-1, ::-1].to_csv(table, index=False, float_format="%.7f")
    assert study.run("--features", table).summary["data_checksum"] == earlier["data_checksum"]


@needs_posix
def test_a_dask_cluster_that_loses_a_worker_gives_the_same_files(study, expected, cluster):
    address, worker = cluster
    with start(study, *WORK, "--scheduler", address) as process:
        wait_until(lambda: pieces(study) or process.poll() is not None)
        os.kill(worker, signal.SIGKILL)
        log = process.communicate(timeout=120)[1]
    assert process.returncode == 0, log
    assert f"models on {address}" in log
    assert study.results().contents() == expected


def test_a_result_that_was_edited_into_an_input_is_not_replaced(study):
    edited = study.run().folder / "qa/visits.tsv"
    edited.write_text("participant_id\treason\nsub-001\tmotion\n")
    assert "would replace" in study.refusal("--exclude", edited, "--overwrite", code=64)
    thickness = ("--beyond-thickness", "--thickness-table", study.results().folder / "values.tsv")
    assert "would replace" in study.refusal(*thickness, "--overwrite", code=64)
    assert "motion" in edited.read_text()
    own = edited.rename(edited.with_name("decisions.tsv"))
    assert study.run("--exclude", own, "--overwrite").summary["n_people"] == 39
    assert own.exists()
