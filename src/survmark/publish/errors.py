"""The error that stands for a notebook cell that raised."""

import builtins

LESS_MEMORY = "Use fewer markers or a lower n_jobs, or a machine with more memory."
OUT_OF_MEMORY = f"There is not enough memory. {LESS_MEMORY}"
_MENDABLE = {"ValueError", "ValidationError"}


class ChapterError(Exception):
    """A cell raised. The exception itself stays in the kernel, so this holds its text."""

    def __init__(self, kind: str, message: str, trace: str) -> None:
        if kind.endswith("MemoryError"):  # NumPy and Arrow have their own
            kind, message = "OSError", f"{OUT_OF_MEMORY} {message}"
        self.mendable = kind in _MENDABLE or issubclass(getattr(builtins, kind, object), OSError)
        self.trace = trace
        super().__init__(message if self.mendable and message else f"{kind}: {message}")
