"""On a first run, compile kernels in a second process before the chapter comes to need them.

Numba compiles on one core, but it looks in its cache first. So this process takes the kernels that
a chapter needs late, and leaves it the early ones.
"""

import gc
import hashlib
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from survmark.kernel_cache import CACHE

_INSTALL = f"{__file__} {os.stat(__file__).st_mtime}"
_DONE = CACHE / f"{hashlib.sha256(_INSTALL.encode()).hexdigest()[:16]}.warm"


@contextmanager
def compiling_ahead(n_jobs: int) -> Iterator[None]:
    """Compile for as long as the block lasts, if there is a core to spare and work to do."""
    if n_jobs == 1 or os.cpu_count() == 1 or _DONE.exists():
        yield
        return
    command, quiet = [sys.executable, "-P", "-m", __name__], subprocess.DEVNULL
    with subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet) as process:
        try:
            yield
        finally:
            process.terminate()


def use_late_kernels() -> None:
    """Run each once, in the order in which `compare` would otherwise wait for them."""
    import survmark
    from survmark.selection.lasso import lasso_coef

    patients = survmark.load_cohort("gbsg")
    values = patients.values.copy()
    values[-1, 0] = float("nan")
    survmark.fit_cox(patients)
    for cohort in patients, patients.with_values(values):
        survmark.bayesian_selection(cohort, chains=1, sweeps=4)
    lasso_coef(patients)
    survmark.block_selection(patients, allocations=1)
    survmark.compare(patients, strategies="clinical", repeats=1, bootstraps=2)
    survmark.added_value(patients)
    genes = survmark.load_cohort("gse7390")  # the rest serve only cohorts with more markers
    survmark.screen(genes)
    survmark.swarm_search(genes, size=1, models=1, epochs=2)


if __name__ == "__main__":
    gc.disable()
    use_late_kernels()
    _DONE.touch()
