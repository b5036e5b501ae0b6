"""Put a run's files into the output folder without ever damaging what is there."""

import os
import shutil
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from survmark.publish.results import Results

_LOCK = ".survmark-lock"
_STAGE = ".survmark-unfinished"
_FOLDERS = ("tables", "figures", "earlier")
_FIXED_NAMES = ("report.html", "results.json", "params.yml", "model.json", "manuscript.docx")


@contextmanager
def staged(out: Path) -> Iterator[Path]:
    """Reserve ``out`` for one run, and yield an empty folder inside it for that run to fill."""
    for folder in (out, *(out / name for name in _FOLDERS)):
        if folder.is_file():
            raise ValueError(f"{folder} is a file, not a folder. Give --out another folder.")
    for name in _FIXED_NAMES:
        if (out / name).is_dir():
            raise ValueError(f"{out / name} is a folder, not a file. Give --out another folder.")
    is_new = not out.exists()
    out.mkdir(parents=True, exist_ok=True)
    lock = FileLock(out / _LOCK)  # the system releases it even when the run is killed
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise ValueError(
            f"Another run is writing to {out}. Wait for it, or give --out another folder."
        ) from None
    stage = out / _STAGE
    try:
        shutil.rmtree(stage, ignore_errors=True)  # left by a killed run
        stage.mkdir()
        yield stage
    finally:
        shutil.rmtree(stage, ignore_errors=True)
        with suppress(OSError):
            (out / _LOCK).unlink()
        lock.release()
        if is_new:
            with suppress(OSError):
                out.rmdir()  # only if it is still empty


def displaced(out: Path) -> set[Path]:
    """The files in ``out`` that any new run may displace."""
    return {(out / name).resolve() for name in (*_FIXED_NAMES, *_earlier_files(out))}


def install(stage: Path, out: Path) -> Path | None:
    """Move a finished run into ``out``, and return the folder that keeps what it displaced.

    The earlier run is copied whole before anything is replaced, so that it survives a kill or a
    full disk at any moment.
    """
    new = files_in(stage)
    old = sorted(name for name in {*new, *_earlier_files(out)} if (out / name).is_file())
    for name in new:
        (out / name).parent.mkdir(exist_ok=True)
    kept = _keep(old, out, stage / "earlier") if old else None
    with _uninterrupted():
        for name in sorted(new, key=lambda name: name == "results.json"):
            os.replace(stage / name, out / name)
        for name in set(old) - set(new):
            (out / name).unlink()
    return kept


def files_in(folder: Path) -> list[str]:
    """The files under ``folder``, as relative paths."""
    return sorted(p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file())


def _earlier_files(out: Path) -> list[str]:
    try:
        listed = Results.read(out / "results.json").files
    except (OSError, ValueError):
        return []
    return [name for name in listed if ".." not in Path(name).parts and not Path(name).anchor]


def _keep(names: list[str], out: Path, copies: Path) -> Path:
    for name in names:
        (copies / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(out / name, copies / name)
    (out / "earlier").mkdir(exist_ok=True)
    kept = next(path for n in count(1) if not (path := out / "earlier" / str(n)).exists())
    return copies.rename(kept)


@contextmanager
def _uninterrupted() -> Iterator[None]:
    stops = (signal.SIGINT, signal.SIGTERM)
    handlers = [signal.signal(stop, signal.SIG_IGN) for stop in stops]
    try:
        yield
    finally:
        for stop, handler in zip(stops, handlers, strict=True):
            signal.signal(stop, handler)
