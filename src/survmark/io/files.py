"""Open a user's file, gzipped or not, so that every fault names it."""

import gzip
import os
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import TextIOWrapper
from pathlib import Path
from typing import IO, Any

PathLike = str | os.PathLike[str]


@contextmanager
def opened(path: PathLike, *, text: bool = False) -> Iterator[IO[Any]]:
    """Open a file as bytes or UTF-8 text, and name it in any ValueError raised meanwhile."""
    path = Path(path).expanduser()
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    with naming(path):
        if not path.is_file():
            raise ValueError(f"There is no file at {path}.")
        try:
            with opener(path, "rb") as file:
                yield TextIOWrapper(file, "utf-8-sig", "replace") if text else file
        except EOFError as error:
            raise ValueError("the file is truncated. Save or download it again.") from error
        except (OSError, zlib.error) as error:
            raise ValueError(f"It cannot be read ({error}). Save or download it again.") from error


@contextmanager
def naming(path: PathLike) -> Iterator[None]:
    """Put the file's name in front of any ValueError that is raised inside."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{Path(path).name}: {error}") from error


@contextmanager
def decoding(kind: str) -> Iterator[None]:
    """Turn whatever a format's library raises on a damaged file into one clear error."""
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
            yield
    except (MemoryError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # a panic in a Rust library is no Exception
        problem = f"It cannot be read as {kind} ({error}). Save or download it again."
        raise ValueError(problem) from error
