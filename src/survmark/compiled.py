"""The decorators for all Numba code, with a disk cache that cannot go stale."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.extending import intrinsic, register_jitable

from survmark.kernel_cache import CACHE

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
    config: Any = numba.config
    default, config.CACHE_DIR = config.CACHE_DIR, str(CACHE / _fingerprint(function))
    try:
        return numba.njit(function, cache=True, nogil=True, **_OPTIONS)
    finally:
        config.CACHE_DIR = default


def inner(function: Callable[..., Any]) -> Any:
    """A part of a kernel. It compiles sooner, as it has no compiled entry from Python."""
    _fingerprint(function)
    return register_jitable(**_OPTIONS)(function)


def leaf(function: Callable[..., Any], **options: bool) -> Any:
    """An `inner` that makes no array, and so is spared the cost of counting references."""
    _fingerprint(function)
    return register_jitable(**_OPTIONS, _nrt=False, **options)(function)


def inlined(function: Callable[..., Any]) -> Any:
    """A `leaf` that does less work than it takes to pass its arguments."""
    return leaf(function, forceinline=True)


def instruction(function: Callable[..., Any]) -> Any:
    """A part of a kernel that is written as LLVM instructions. See Numba's ``intrinsic``."""
    _fingerprint(function)
    return intrinsic(function)


def _fingerprint(function: Callable[..., Any]) -> str:
    module = function.__module__
    if module not in _fingerprints:
        called = {
            _fingerprints.get(getattr(value, "__module__", ""), "")
            for value in function.__globals__.values()
        }
        source = Path(function.__code__.co_filename).read_bytes() + Path(__file__).read_bytes()
        digest = hashlib.sha256(source + "".join(sorted(called)).encode())
        _fingerprints[module] = digest.hexdigest()[:16]
    return _fingerprints[module]
