"""A run that is stopped, killed or joined by another leaves no damage and no process."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from types import SimpleNamespace

import psutil
import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")

ENDLESS = """
# %% [markdown]
# # Endless

# %%
import os, time
from survmark.resampling.loops import run_tasks
from survmark.resampling import loops
loops._WORKERS_START_SECONDS = 0

def wait(kernel, task):
    time.sleep(0.3)
    if task >= 4:
        open("busy", "w").write(str(kernel))
        time.sleep(600)

run_tasks(wait, os.getpid(), range(8), n_jobs=2, label="Waiting")
"""


def eventually(condition):
    deadline = time.monotonic() + 120  # only so that a fault cannot hang the suite
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_over(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture
def terminal():
    """A terminal's end for a program, and a function that returns all that it has shown."""
    import termios

    screen, program = os.openpty()
    termios.tcsetwinsize(program, (24, 80))
    os.set_blocking(screen, False)
    shown = bytearray()

    def read():
        with suppress(BlockingIOError):
            while True:
                shown.extend(os.read(screen, 4096))
        return shown.decode(errors="replace")

    yield SimpleNamespace(port=program, shown=read)
    os.close(screen)
    os.close(program)


@pytest.fixture
def busy(tmp_path, user_environment, terminal):
    """A run in the middle of a loop on two workers, and all the processes that it has started."""
    (tmp_path / "endless.py").write_text(ENDLESS)
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "report.html").write_text("earlier")
    run = subprocess.Popen(
        ["survmark", "run", "endless.py", "--out", "out"],
        cwd=tmp_path,
        env=user_environment | {"SURVMARK_PROGRESS": ""},
        stderr=terminal.port,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    signal_file = tmp_path / "busy"
    eventually(lambda: terminal.shown() and signal_file.exists() and signal_file.read_text())
    started = psutil.Process(run.pid).children(recursive=True)
    assert len(started) >= 3
    yield run, started
    run.kill()
    run.wait()
    for process in started:
        if not is_over(process):
            process.kill()


def test_ctrl_c_ends_the_kernel_and_its_workers(busy, tmp_path, snapshot, survmark, terminal):
    run, started = busy
    second = survmark("run", "endless.py", "--out", "out", cwd=tmp_path, status=1)
    assert second.stderr.startswith("survmark: Another run is writing to out")
    eventually(lambda: "left]" in terminal.shown().partition("Waiting")[2])
    run.send_signal(signal.SIGINT)
    assert run.wait(60) == 130
    eventually(lambda: all(map(is_over, started)))
    assert snapshot(tmp_path / "out") == {"report.html": b"earlier"}
    assert "Traceback" not in terminal.shown()


def test_a_killed_run_leaves_the_folder_usable(busy, tmp_path, survmark):
    run, started = busy
    run.kill()
    run.wait()
    eventually(lambda: all(map(is_over, started)))
    assert (tmp_path / "out" / "report.html").read_text() == "earlier"
    (tmp_path / "short.py").write_text("# %%\n1")
    assert survmark("run", "short.py", "--out", "out", cwd=tmp_path).stderr == ""
    assert not list((tmp_path / "out").glob(".*"))


def test_a_kernel_that_dies_is_reported(busy, tmp_path, terminal):
    run, started = busy
    os.kill(int((tmp_path / "busy").read_text()), signal.SIGKILL)
    assert run.wait(60) == 1
    eventually(lambda: all(map(is_over, started)))
    assert "lack of memory" in terminal.shown()
