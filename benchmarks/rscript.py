"""Run the R baselines. ``SURVMARK_RSCRIPT`` names Rscript if it is not the one on the path."""

import os
import shutil
import subprocess
from functools import cache
from pathlib import Path

_BASELINES = Path(__file__).parent / "baselines"
_LIST_VERSIONS = """
cat("R", format(getRversion()), "\n")
for (name in c("survival", "MASS", "norm", "mice", "glmnet", "riskRegression"))
  if (nzchar(system.file(package = name))) cat(name, format(packageVersion(name)), "\n")
"""


def run_baseline(script: str, *arguments: object, needs: tuple[str, ...] = ("survival",)) -> str:
    """What the script prints. Raises ModuleNotFoundError without R or a package that it needs."""
    if absent := [name for name in ("R", *needs) if name not in _installed()]:
        raise ModuleNotFoundError(f"{script} needs {', '.join(absent)}.")
    return _rscript(_BASELINES / script, *arguments)


def r_versions() -> str:
    """The versions of R and of the packages that the baselines use."""
    r, *packages = [" ".join(pair) for pair in _installed().items()] or ["no R"]
    return f"{r} with {', '.join(packages)}" if packages else r


@cache
def _installed() -> dict[str, str]:
    words = _rscript("-e", _LIST_VERSIONS).split() if shutil.which(_program()) else []
    return dict(zip(words[::2], words[1::2], strict=True))


def _program() -> str:
    return os.environ.get("SURVMARK_RSCRIPT", "Rscript")


def _rscript(*arguments: object) -> str:
    done = subprocess.run([_program(), *map(str, arguments)], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"Rscript failed: {done.stderr}")
    return done.stdout
