"""A Jupyter kernel that does its imports while the runner does its own, and never outlives it."""

import gc
import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from threading import Thread


@contextmanager
def early_kernel(environment: Mapping[str, str]) -> Iterator["subprocess.Popen[bytes] | None"]:
    """A process that becomes a kernel once told how, and ends with the block. None on Windows."""
    if os.name != "posix":
        yield None
        return
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, str(os.getpid())],
        env={**os.environ, **environment},
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        yield process
    finally:
        # The signal goes to the kernel's whole process group, and so to its workers. Unlike a
        # kill, it spares joblib's resource tracker, which then frees the workers' shared memory.
        with suppress(OSError):
            os.killpg(process.pid, signal.SIGTERM)


def import_without(module: str, optional: str) -> None:
    """Import ``module`` as if a slow library that it can do without were not installed."""
    if optional not in sys.modules:
        sys.modules[optional] = None  # type: ignore[assignment]
        import_module(module)
        del sys.modules[optional]


def _serve(runner: int) -> None:
    Thread(target=_watch, args=(runner,), daemon=True).start()
    # The kernel would set this itself, but only after matplotlib has been imported.
    os.environ.setdefault("MPLBACKEND", "module://matplotlib_inline.backend_inline")
    gc.disable()  # imports make many objects and no rubbish
    import_without("ipykernel.debugger", "debugpy")
    from ipykernel.kernelapp import launch_new_instance

    import_module("survmark.publish.page")
    gc.freeze()
    gc.set_threshold(20_000)  # and a chapter has more imports to come
    gc.enable()
    arguments, environment, cwd = json.loads(sys.stdin.readline())
    os.environ.update(environment)
    os.chdir(cwd)
    sys.path.append(cwd)  # only now, so that no file of the user's stands in for a library
    launch_new_instance(arguments)


def _watch(runner: int) -> None:
    listening = False
    while os.getppid() == runner:
        time.sleep(0.5)
        if not listening and hasattr(sys.modules.get("survmark.compiled"), "kernel"):
            listening = True
            _announce_compiling(Path(os.environ["SURVMARK_COMPILING"]))
    # The kernel leads its own process group. Its built-in watch would leave the workers running.
    os.killpg(os.getpid(), signal.SIGTERM)


def _announce_compiling(sign: Path) -> None:
    """Touch ``sign`` at each step of Numba's compiler, for the runner's progress line."""
    from numba.core import event

    class Announcer(event.Listener):
        def on_start(self, event: object) -> None:
            sign.touch()

        on_end = on_start

    event.register("numba:compile", Announcer())


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
