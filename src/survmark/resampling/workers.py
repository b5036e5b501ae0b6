"""Share a loop between this process and workers, so that it never waits for them to start."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from functools import lru_cache, partial
from queue import SimpleQueue
from typing import Any
from uuid import uuid4

import cloudpickle
from joblib import Parallel, delayed
from joblib.externals.loky import ProcessPoolExecutor

_THREADS = "OMP_NUM", "OPENBLAS_NUM", "MKL_NUM", "BLIS_NUM", "VECLIB_MAXIMUM"
_ONE_THREAD = {f"{name}_THREADS": "1" for name in _THREADS}
_IDLE_SECONDS = 300
_held: dict[str, Callable[[Any], Any]] = {}  # in a worker, the loop that it last served


def with_workers(run: Callable[[Any], Any], tasks: Sequence[Any], workers: int) -> Iterator[Any]:
    """``run(task)`` for each task in order, here or in whichever worker is free."""
    pool, key, job = _pool(workers), uuid4().hex, cloudpickle.dumps(run)

    def send(task: Any) -> Any:
        # What the tasks share may be large, so it goes only to a worker that lacks it.
        ask = partial(pool.submit, _serve, key, task)
        return (ask(None).result() or ask(job).result())[0]

    free: SimpleQueue[Callable[[Any], Any]] = SimpleQueue()
    for runner in run, *[send] * workers:
        free.put(runner)

    def in_turn(task: Any) -> Any:
        runner = free.get()
        try:
            return runner(task)
        finally:
            free.put(runner)

    try:
        threads = Parallel(workers + 1, backend="threading", return_as="generator")
        yield from threads(map(delayed(in_turn), tasks))
    except BaseException as error:
        _pool.cache_clear()
        pool.shutdown(wait=False, kill_workers=True)
        if isinstance(error, BrokenExecutor):
            raise MemoryError("(A worker process was killed.)") from None
        raise


@lru_cache(1)
def _pool(workers: int) -> ProcessPoolExecutor:
    """Workers outlast a loop, so that the next one finds their kernels loaded."""
    return ProcessPoolExecutor(workers, timeout=_IDLE_SECONDS, env=_ONE_THREAD)


def _serve(key: str, task: Any, job: bytes | None) -> list[Any]:
    if job is not None:
        _held.clear()
        _held[key] = pickle.loads(job)
    return [_held[key](task)] if key in _held else []
