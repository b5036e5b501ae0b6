"""Where compiled kernels are kept. Finding it does not import Numba."""

import os
from pathlib import Path

from platformdirs import user_cache_path

CACHE = Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("survmark") / "kernels")
