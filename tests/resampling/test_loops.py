import json
import os
from itertools import count

import pytest
from threadpoolctl import threadpool_info

from survmark.resampling import loops
from survmark.resampling.loops import run_tasks
from survmark.resampling.seeds import generator


@pytest.mark.parametrize("threads", [False, True])
def test_results_come_in_order_whatever_the_back_end(threads):
    def draw(seed, task):
        return generator(seed, task).random()

    results = run_tasks(draw, 7, range(20), n_jobs=2, label="Draws", threads=threads)
    assert results == [draw(7, task) for task in range(20)]


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_task_never_spreads_over_more_cores(n_jobs):
    def outer(*_):
        inner = run_tasks(lambda *_: os.getpid(), None, range(4), n_jobs=2, label="Inner")
        return set(inner) == {os.getpid()}, {pool["num_threads"] for pool in threadpool_info()}

    assert run_tasks(outer, None, range(2), n_jobs=n_jobs, label="Outer") == [(True, {1})] * 2


@pytest.mark.parametrize(("seconds", "here"), [(0.2, 20), (0.3, 1), (5, 1)])
def test_workers_start_only_when_they_would_save_time(monkeypatch, seconds, here):
    ticks = count(-1)
    monkeypatch.setattr(loops, "_WORKERS_START_SECONDS", 5.0)
    monkeypatch.setattr(loops, "perf_counter", lambda: max(next(ticks), 0) * seconds)
    places = run_tasks(lambda *_: os.getpid(), None, range(20), n_jobs=2, label="Where")
    elsewhere = [k for k, place in enumerate(places) if place != os.getpid()]
    assert min(elsewhere, default=20) >= here and bool(elsewhere) == (here < 20)
    assert os.getpid() in places[-(20 - here) :]  # this process does not stand idle


def test_a_killed_worker_is_reported_as_a_lack_of_memory():
    with pytest.raises(MemoryError, match="worker"):
        run_tasks(
            lambda own, _: own == os.getpid() or os._exit(1),
            os.getpid(),
            range(4),
            n_jobs=2,
            label="Killed",
        )
    assert run_tasks(max, 1, range(3), n_jobs=2, label="Afterwards") == [1, 1, 2]


def test_workers_never_mistake_one_loops_data_for_anothers():
    for shared in range(3):
        assert run_tasks(max, shared, [0] * 9, n_jobs=3, label="Shared") == [shared] * 9


def test_an_error_in_a_task_reaches_the_caller():
    with pytest.raises(ValueError, match="invalid literal"):
        run_tasks(lambda _, task: int(task), None, ["1", "x"], n_jobs=2, label="Errors")


def test_progress_goes_to_the_runners_feed(tmp_path, monkeypatch):
    monkeypatch.setenv("SURVMARK_PROGRESS", str(tmp_path / "feed"))
    run_tasks(max, 0, range(5), n_jobs=1, label="Counting")
    updates = [json.loads(line) for line in (tmp_path / "feed").read_text().splitlines()]
    assert updates[0] == {"label": "Counting", "done": 0, "total": 5}
    assert updates[-1]["done"] == 5
