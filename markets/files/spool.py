"""Tables set aside on disk, and dealt into parts that each fit in memory."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from gavelsim.simulator import Ints


class Spool(AbstractContextManager["Spool"]):
    """Numbered parts, written and then read. The file has no name, so not even a kill leaves it behind."""

    def __init__(self) -> None:
        self.rows = 0
        self._file = tempfile.TemporaryFile()
        self._writer: Any = None
        self._pieces: dict[int, list[int]] = defaultdict(list)
        self._written = 0

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        """Give back the disk space."""
        self._file.close()

    def add(self, batch: pa.RecordBatch, part: int = 0) -> None:
        """Add rows to the end of a part."""
        if self._writer is None:
            self._writer = pa.ipc.new_file(self._file, batch.schema)
        self._writer.write_batch(batch)
        self._pieces[part].append(self._written)
        self._written += 1
        self.rows += len(batch)

    def deal(self, batch: pa.RecordBatch, parts: Ints) -> None:
        """Add each row to its part, keeping their order."""
        sizes = np.bincount(parts)
        # NumPy sorts small integer types in linear time.
        batch = batch.take(np.argsort(parts.astype(np.min_scalar_type(len(sizes))), kind="stable"))
        starts = np.cumsum(sizes) - sizes
        for part in np.flatnonzero(sizes).tolist():
            self.add(batch.slice(starts[part], sizes[part]), part)

    def pieces(self, part: int = 0) -> Iterator[pa.RecordBatch]:
        """Yield a part's rows as they were added."""
        return (self._reader.get_batch(piece) for piece in self._pieces.get(part, ()))

    def parts(self) -> Iterator[Iterator[pa.RecordBatch]]:
        """Yield the pieces of each part that has rows, in order."""
        return map(self.pieces, sorted(self._pieces))

    @cached_property
    def _reader(self) -> Any:
        self._writer.close()
        return pa.ipc.open_file(self._file, options=pa.ipc.IpcReadOptions(use_threads=False))
