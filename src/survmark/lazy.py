"""A package's public names, each loaded on first use so that nothing waits for Numba in vain."""

from collections.abc import Callable
from importlib import import_module
from typing import Any


def exported(
    package: str, names_by_module: dict[str, list[str]]
) -> tuple[list[str], Callable[[str], Any], Callable[[], list[str]]]:
    """The package's ``__all__``, ``__getattr__`` and ``__dir__``."""
    homes = {name: module for module, names in names_by_module.items() for name in names}

    def load(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(f"survmark.{homes[name]}"), name)

    return list(homes), load, lambda: list(homes)
