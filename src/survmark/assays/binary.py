"""Stepping through the fields of a binary file."""

import struct
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np


@dataclass
class Fields:
    """A position in a file's bytes. Reading past their end is a ValueError."""

    content: bytes
    order: Literal["<", ">"]
    position: int = 0

    def take(self, size: int) -> bytes:
        """The next bytes."""
        start, self.position = self.position, self.position + size
        if self.position > len(self.content):
            raise ValueError("the file is truncated or damaged. Download or copy it again.")
        return self.content[start : self.position]

    def unpack(self, layout: str) -> tuple[Any, ...]:
        """The next values, laid out as for ``struct``."""
        return struct.unpack(self.order + layout, self.take(struct.calcsize(self.order + layout)))

    def count(self) -> int:
        """The next four bytes, as an unsigned number."""
        return int(self.unpack("I")[0])

    def counted(self, width: int = 1) -> bytes:
        """A string that follows its length, in characters of ``width`` bytes."""
        return self.take(width * self.count())

    def array(self, dtype: Any, count: int) -> np.ndarray:
        """The next records."""
        return np.frombuffer(self.take(np.dtype(dtype).itemsize * count), dtype)
