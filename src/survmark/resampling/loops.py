"""Run independent tasks on one core, several cores or a Dask cluster, with the same answer."""

import sys
import threading
from asyncio import CancelledError
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial
from math import ceil
from time import perf_counter
from typing import Any, TypeVar
from uuid import uuid4

import numpy as np
from threadpoolctl import ThreadpoolController

from survmark.resampling.progress import track

Shared = TypeVar("Shared")
Task = TypeVar("Task")
Result = TypeVar("Result")

_CONNECT_SECONDS = 10
# A worker takes about half this long to import the package and load its kernels.
_WORKERS_START_SECONDS = 5.0
_BATCH_SECONDS = 0.2  # of tasks, for each message to a worker
_thread = threading.local()
_client: Any = None


def run_tasks(
    function: Callable[[Shared, Task], Result],
    shared: Shared,
    tasks: Iterable[Task],
    *,
    n_jobs: int,
    label: str,
    threads: bool = False,
) -> list[Result]:
    """``function(shared, task)`` for every task, in order.

    A loop inside a task runs on that task's core, and BLAS keeps to one thread everywhere, so
    cores are never oversubscribed and sums are taken in the same order on every back end.

    Args:
        function: Must draw its random numbers from a stream keyed by the task.
        shared: What every task reads. A cluster receives it once.
        tasks: One small value for each task.
        n_jobs: Cores to use; -1 means all. A loop too short to repay the start of worker
            processes uses one. A cluster uses all its workers.
        label: Shown beside the progress bar.
        threads: Use threads, which start at once. For tasks that are nearly all kernels.
    """
    if not isinstance(n_jobs, int | np.integer) or n_jobs == 0:
        raise ValueError(f"n_jobs must be a number of cores, or -1 for all, not {n_jobs!r}.")
    tasks = list(tasks)
    if getattr(_thread, "in_task", False):
        return [function(shared, task) for task in tasks]
    if _client is None:
        results = _on_this_machine(function, shared, tasks, n_jobs, threads)
    else:
        results = _on_cluster(function, shared, tasks)
    with _one_thread():
        return list(track(results, len(tasks), label))


def _one_thread() -> Any:
    return _thread_pools(len(sys.modules)).limit(limits=1)


@lru_cache(1)
def _thread_pools(modules: int) -> ThreadpoolController:
    """Finding the loaded libraries is slow, and only an import can add one."""
    return ThreadpoolController()


def use_cluster(address: str | None) -> None:
    """Run every later loop on the Dask scheduler at ``address``; ``None`` returns to this machine.

    The workers need the same version of survmark. Results do not change.

    >>> use_cluster(None)
    """
    global _client
    if _client is not None:
        _client.close()
        _client = None
    if address is None:
        return
    try:
        from distributed import Client
    except ImportError:
        raise ValueError("A scheduler needs Dask: install survmark's 'cluster' extra.") from None
    try:
        _client = Client(address, timeout=_CONNECT_SECONDS)
    except OSError:
        raise ValueError(
            f"No Dask scheduler answered at {address}. Check the address, or leave it out."
        ) from None


def require_positive(**counts: int) -> None:
    """Refuse a number of repeats, draws or the like that is not a whole number above zero."""
    for name, count in counts.items():
        if not isinstance(count, int | np.integer) or count < 1:
            raise ValueError(f"{name} must be a whole number, 1 or more, not {count!r}.")


def _on_this_machine(
    function: Callable[[Shared, Task], Result],
    shared: Shared,
    tasks: list[Task],
    n_jobs: int,
    threads: bool,
) -> Iterator[Result]:
    from joblib import Parallel, delayed, effective_n_jobs
    from numba.core.event import TimingListener, install_listener

    if threads:
        loop = Parallel(n_jobs, backend="threading", return_as="generator")
        yield from loop(delayed(_run_one)(function, shared, task) for task in tasks)
        return
    # Tasks run here until their pace shows that workers would be ready in time to help. So the
    # kernels are compiled once, and that does not count towards the pace.
    done, cores, start = 0, effective_n_jobs(n_jobs), perf_counter()
    with install_listener("numba:compiler_lock", TimingListener()) as compiling:
        while True:
            spent = perf_counter() - start - (compiling.duration if compiling.done else 0)
            pace, left = spent / max(done, 1), len(tasks) - done
            if not left:
                return
            if min(cores, left) > 1 and min(20 * spent, pace * left) >= _WORKERS_START_SECONDS:
                break
            yield _run_one(function, shared, tasks[done])
            done += 1
    from survmark.resampling.workers import with_workers

    size = ceil(min(_BATCH_SECONDS / max(pace, 1e-6), left / (4 * cores)))
    batches = [tasks[first : first + size] for first in range(done, len(tasks), size)]
    workers = min(cores, len(batches)) - 1
    for results in with_workers(partial(_run_all, function, shared), batches, workers):
        yield from results


def _on_cluster(
    function: Callable[[Shared, Task], Result], shared: Shared, tasks: list[Task]
) -> Iterator[Result]:
    import dask

    try:
        # The scheduler keeps a task, so it can replace what a dead worker held. Data scattered
        # straight to the workers would be lost with it.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}):
            held = _client.submit(lambda: (function, shared, tasks), key=f"job-{uuid4()}")
        for future in _client.map(_run_numbered, range(len(tasks)), job=held, pure=False):
            yield future.result()
    except (Exception, CancelledError) as error:
        if _client.status == "running":
            raise
        raise ConnectionError("The Dask scheduler was lost. Start it, and run again.") from error


def _until_workers_pay(
    function: Callable[[Shared, Task], Result], shared: Shared, tasks: list[Task], n_jobs: int
) -> Iterator[Result]:
    """Run tasks here until their pace shows that worker processes would save their own cost.

    The kernels are then compiled once, here, and that time does not count towards the pace.
    """
    from joblib import effective_n_jobs
    from numba.core.event import TimingListener, install_listener

    cores, start = effective_n_jobs(n_jobs), perf_counter()
    with install_listener("numba:compiler_lock", TimingListener()) as compiling:
        for done, task in enumerate(tasks):
            spent = perf_counter() - start - (compiling.duration if compiling.done else 0)
            left = len(tasks) - done
            saved = spent / max(done, 1) * (left - ceil(left / cores))
            if cores > 1 and min(3 * spent, saved) >= _WORKERS_START_SECONDS:
                return
            yield _run_one(function, shared, task)


def _run_numbered(number: int, job: tuple[Callable[[Any, Any], Result], Any, list[Any]]) -> Result:
    function, shared, tasks = job
    return _run_one(function, shared, tasks[number])


def _run_all(
    function: Callable[[Shared, Task], Result], shared: Shared, tasks: list[Task]
) -> list[Result]:
    with _one_thread():  # OpenMP's limit is for one thread
        return [_run_one(function, shared, task) for task in tasks]


def _run_one(function: Callable[[Shared, Task], Result], shared: Shared, task: Task) -> Result:
    _thread.in_task = True
    try:
        return function(shared, task)
    finally:
        _thread.in_task = False
