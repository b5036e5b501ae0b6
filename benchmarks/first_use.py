"""Use every kernel once. Prints how many were compiled, and names any that were never reached."""

import sys
from collections import Counter

from numba.core import event

import survmark
from benchmarks.inputs import Shape, draw
from survmark.publish.warm_up import use_late_kernels


def use_every_kernel() -> None:
    use_late_kernels()
    complete, gaps = draw(Shape(120, 12)), draw(Shape(120, 12, missing=0.1))
    survmark.fit_cox(complete).residuals("deviance")
    survmark.mean_auc(complete.time, complete.event, complete.values[0])
    survmark.compare(gaps, repeats=1, folds=2, bootstraps=5)
    competing = survmark.load_cohort("rotterdam")
    survmark.validate(survmark.fit_model(competing), competing)


def main() -> None:
    with event.install_recorder("numba:compile") as recorder:
        use_every_kernel()
    functions = (each.data["dispatcher"].py_func for _, each in recorder.buffer if each.is_end)
    compiled = Counter(f for f in functions if f.__module__.startswith("survmark."))
    kernels = {
        value.dispatcher.py_func
        for name, module in list(sys.modules.items())
        for value in (vars(module).values() if name.startswith("survmark.") else ())
        if hasattr(value, "dispatcher")
    }
    print(compiled.total(), *sorted(kernel.__name__ for kernel in kernels - compiled.keys()))


if __name__ == "__main__":
    main()
