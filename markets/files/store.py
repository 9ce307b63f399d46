"""Columns on disk, so that a bid file need not fit in memory."""

import tempfile
import weakref
from typing import IO, TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import pyarrow


class Store:
    """Named columns that grow at the end. Their files have no name, so not even a kill leaves them behind."""

    def __init__(self) -> None:
        self._files: dict[str, IO[bytes]] = {}
        self._types: dict[str, np.dtype[Any]] = {}
        self._lengths: dict[str, int] = {}
        weakref.finalize(self, _close, self._files)

    def __contains__(self, name: str) -> bool:
        return name in self._files

    def __getstate__(self) -> dict[str, Any]:
        return {"columns": {name: np.array(self.read(name)) for name in self._files}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Store.__init__(self)
        for name, values in state["columns"].items():
            self.append(name, values)

    def length(self, name: str) -> int:
        """Return how many entries a column has."""
        return self._lengths.get(name, 0)

    def append(self, name: str, values: NDArray[Any]) -> None:
        """Add entries to a column."""
        if name not in self._files:
            self._files[name], self._types[name] = tempfile.TemporaryFile(), values.dtype
        self._files[name].write(np.ascontiguousarray(values, self._types[name]).data)
        self._files[name].flush()
        self._lengths[name] = self.length(name) + len(values)

    def append_sizes(self, name: str, sizes: NDArray[Any]) -> None:
        """Add groups of these sizes to a column of where each group starts, which ends with the total."""
        if name not in self:
            self.append(name, np.zeros(1, np.int64))
        self.append(name, self.read(name, self.length(name) - 1)[0] + np.cumsum(sizes, dtype=np.int64))

    def read(self, name: str, start: int = 0, stop: int | None = None) -> NDArray[Any]:
        """Map part of a column into memory. Changes to it stay in memory."""
        dtype = self._types[name]
        size = min(self.length(name), self.length(name) if stop is None else int(stop)) - int(start)
        if size <= 0:
            return np.empty(0, dtype)
        return np.asarray(np.memmap(self._files[name], dtype, "c", int(start) * dtype.itemsize, size))

    def append_text(self, name: str, text: "pyarrow.Array") -> None:
        """Add entries to a column of text."""
        offsets, content = text_buffers(text)
        self.append(name, content)
        self.append_sizes(f"{name} starts", np.diff(offsets))

    def read_text(self, name: str, start: int, stop: int) -> "pyarrow.Array":
        """Return part of a column of text."""
        import pyarrow as pa

        offsets = self.read(f"{name} starts", start, stop + 1)
        buffers = [pa.py_buffer(offsets - offsets[0]), pa.py_buffer(self.read(name, offsets[0], offsets[-1]))]
        return pa.LargeStringArray.from_buffers(len(offsets) - 1, *buffers)


def text_buffers(text: "pyarrow.Array") -> tuple[NDArray[np.int32], NDArray[np.uint8]]:
    """Return where each text starts, ending with the total, and all their bytes."""
    offsets = np.frombuffer(text.buffers()[1], np.int32)[text.offset : text.offset + len(text) + 1]
    return offsets - offsets[0], np.frombuffer(text.buffers()[2], np.uint8)[offsets[0] : offsets[-1]]


def _close(files: dict[str, IO[bytes]]) -> None:
    for file in files.values():
        file.close()
