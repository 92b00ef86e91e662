import itertools
import logging
import threading

from bids_myelin import progress


def lines(caplog, monkeypatch, n_items, seconds_each):
    clock = itertools.count(0, seconds_each)
    monkeypatch.setattr(progress.time, "monotonic", lambda: next(clock))
    caplog.set_level(logging.INFO, "bids_myelin")
    assert list(progress.tracked(range(n_items), n_items, "visits")) == list(range(n_items))
    return caplog.messages


def test_quick_work_says_nothing(caplog, monkeypatch):
    assert lines(caplog, monkeypatch, 100, 0.01) == []


def test_long_work_tells_the_time_left_at_once_and_then_each_minute(caplog, monkeypatch):
    assert lines(caplog, monkeypatch, 100, 2) == [
        "3 of 100 visits are done; expected time left: 3 min.",
        "33 of 100 visits are done; expected time left: 2 min.",
        "63 of 100 visits are done; expected time left: 74 s.",
        "93 of 100 visits are done; expected time left: 14 s.",
    ]


def test_a_long_stage_says_what_it_is_doing_and_leaves_no_thread(caplog, monkeypatch):
    caplog.set_level(logging.INFO, "bids_myelin")
    threads, said = set(threading.enumerate()), threading.Event()
    with progress.stage("quick work"):
        pass
    monkeypatch.setattr(progress, "_SECONDS_OF_SILENCE", 0)
    monkeypatch.setattr(progress.log, "filters", [lambda _: said.set() or True])
    with progress.stage("reading"):
        assert said.wait(60)
    assert [line.partition(", after")[0] for line in caplog.messages] == ["Still reading"]
    assert set(threading.enumerate()) <= threads
