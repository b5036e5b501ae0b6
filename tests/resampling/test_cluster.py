"""Loops on a real Dask scheduler with two worker processes on loopback."""

import os
import socket
import sys
import time
from subprocess import PIPE, Popen

import numpy as np
import pytest

from survmark import cross_validate, nested_cv, use_cluster
from survmark.resampling.loops import run_tasks
from survmark.resampling.seeds import generator
from tests.cox.cohorts import cohort_of, random_frame

distributed = pytest.importorskip("distributed")
LAST_BITS = 1e-12  # a kernel from the cache may round otherwise than one just compiled


@pytest.fixture(scope="module")
def scheduler():
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        yield cluster.scheduler_address


@pytest.fixture
def on_cluster(scheduler):
    use_cluster(scheduler)
    yield
    use_cluster(None)


def test_same_numbers_as_one_process(on_cluster):
    cohort = cohort_of(random_frame(0, 150, 6))
    remote = nested_cv(cohort, repeats=2, seed=4)
    use_cluster(None)
    local = nested_cv(cohort, repeats=2, seed=4)
    np.testing.assert_allclose(remote.folds, local.folds, rtol=0, atol=LAST_BITS)


def test_cross_validation_gives_the_same_predictions(on_cluster):
    cohort = cohort_of(random_frame(0, 150, 6))
    remote = cross_validate(cohort, ["ridge", "lasso"], repeats=2, folds=3, seed=4)
    use_cluster(None)
    local = cross_validate(cohort, ["ridge", "lasso"], repeats=2, folds=3, seed=4)
    assert np.isfinite(local.score).all()
    np.testing.assert_allclose(remote.score, local.score, rtol=0, atol=LAST_BITS)


def test_what_tasks_share_is_sent_once(on_cluster):
    class Counted:
        sent = 0

        def __reduce__(self):
            Counted.sent += 1
            return str, ("the cohort",)

    def where(shared, _):
        time.sleep(0.02)
        return shared[0], os.getpid()

    sent = []
    for tasks in (4, 60):
        Counted.sent = 0
        results = run_tasks(where, (Counted(), tasks), range(tasks), n_jobs=1, label="Sent")
        sent.append(Counted.sent)
    assert {shared for shared, _ in results} == {"the cohort"}
    assert len({pid for _, pid in results} - {os.getpid()}) == 2
    assert sent[0] == sent[1]


@pytest.mark.parametrize("fatal", [0, 15])  # at 0, the worker holds the only copy of the data
def test_a_worker_that_ends_mid_run_changes_nothing(on_cluster, tmp_path, fatal):
    def draw(marker, task):
        if task == fatal and not marker.exists():
            marker.touch()
            os._exit(1)
        return generator(0, task).random()

    results = run_tasks(draw, tmp_path / "ended", range(40), n_jobs=1, label="Draws")
    assert (tmp_path / "ended").exists()
    assert results == [generator(0, task).random() for task in range(40)]


def test_an_address_with_no_scheduler_is_a_clear_error(monkeypatch):
    monkeypatch.setattr("survmark.resampling.loops._CONNECT_SECONDS", 0.3)
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        with pytest.raises(ValueError, match="No Dask scheduler answered"):
            use_cluster(f"tcp://127.0.0.1:{unheard.getsockname()[1]}")


def test_a_scheduler_that_is_lost_is_a_clear_error(monkeypatch):
    monkeypatch.setattr("survmark.resampling.loops._CONNECT_SECONDS", 3)
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    code = f"""from distributed import LocalCluster
cluster = LocalCluster(n_workers=1, processes=False, protocol="tcp", host="127.0.0.1",
                       scheduler_port={port}, dashboard_address="127.0.0.1:0")
print(flush=True)
input()"""
    with Popen([sys.executable, "-c", code], stdin=PIPE, stdout=PIPE) as cluster:
        try:
            cluster.stdout.readline()
            use_cluster(f"tcp://127.0.0.1:{port}")
            for _ in ("in the middle of a loop", "before the next"):
                with pytest.raises(ConnectionError, match="scheduler was lost"):
                    run_tasks(lambda _, task: os._exit(1), None, range(4), n_jobs=1, label="End")
        finally:
            use_cluster(None)
            cluster.kill()
