"""The decorators for all Numba code, with a disk cache that cannot go stale."""

import hashlib
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import numba
from numba.extending import intrinsic, register_jitable

from survmark.kernel_cache import CACHE
from survmark.linking import Linker, call_by_address

_OPTIONS: dict[str, Any] = {
    # Sums may be reordered so that loops vectorise. NaN and infinity keep their meaning.
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}
_fingerprints: dict[str, str] = {}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile ``function`` on first use, release the GIL while it runs, and cache it on disk.

    Numba notices an edit to a kernel's own file but not to the kernels that it calls, so the
    cache folder is named after both. Import kernels by name for this to see them.
    """
    compiled = _cached(function, nogil=True, _nrt=True)

    @wraps(function)
    def entry(*arguments: Any) -> Any:
        return compiled(*arguments)

    return call_by_address(entry, compiled)


def inner(function: Callable[..., Any]) -> Any:
    """A part of a kernel. It compiles sooner, as it has no compiled entry from Python."""
    return call_by_address(function, _cached(function, no_cpython_wrapper=True, _nrt=True))


def leaf(function: Callable[..., Any]) -> Any:
    """An `inner` that makes no array, and so is spared the cost of counting references."""
    return call_by_address(function, _cached(function, no_cpython_wrapper=True, _nrt=False))


def inlined(function: Callable[..., Any]) -> Any:
    """A `leaf` that does less work than a call would. It may call only others like it."""
    _fingerprint(function)
    return register_jitable(**_OPTIONS, _nrt=False, forceinline=True)(function)


def instruction(function: Callable[..., Any]) -> Any:
    """A part of a kernel that is written as LLVM instructions. See Numba's ``intrinsic``."""
    _fingerprint(function)
    return intrinsic(function)


def _cached(function: Callable[..., Any], **options: Any) -> Any:
    config: Any = numba.config
    default, config.CACHE_DIR = config.CACHE_DIR, str(CACHE / _fingerprint(function))
    try:
        return numba.njit(function, cache=True, pipeline_class=Linker, **(_OPTIONS | options))
    finally:
        config.CACHE_DIR = default


def _fingerprint(function: Callable[..., Any]) -> str:
    module = function.__module__
    if module not in _fingerprints:
        called = {
            _fingerprints.get(getattr(value, "__module__", ""), "")
            for value in function.__globals__.values()
        }
        files = function.__code__.co_filename, __file__, call_by_address.__code__.co_filename
        source = b"".join(Path(file).read_bytes() for file in files)
        digest = hashlib.sha256(source + "".join(sorted(called)).encode())
        _fingerprints[module] = digest.hexdigest()[:16]
    return _fingerprints[module]
