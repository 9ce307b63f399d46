"""One part of a table, as Parquet."""

from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ..model.errors import InputError

# Full-precision floats don't compress, and trying costs more than all the rest of a run.
_INCOMPRESSIBLE = {"value", "bid", "revenue", "welfare", "called", "received", "notified"}


def write_part(table: pa.Table, file: Any) -> None:
    """Write rows to an open file."""
    types = dict(zip(table.column_names, table.schema.types, strict=True))
    leaves = {
        name: f"{name}.list.element" if pa.types.is_list(kind) else name for name, kind in types.items()
    }
    pq.write_table(
        table,
        file,
        use_dictionary=[name for name, kind in types.items() if not pa.types.is_primitive(kind)],
        column_encoding={"round": "DELTA_BINARY_PACKED"} if types.get("round") == pa.int64() else None,
        compression={leaf: "none" if name in _INCOMPRESSIBLE else "lz4" for name, leaf in leaves.items()},
        write_statistics=["round"],
        write_batch_size=2**14,
    )


def read_part(file: Path) -> pa.Table:
    """Return a part's rows, and leave its file closed."""
    try:
        with pq.ParquetFile(file) as part:
            return part.read()
    except (pa.ArrowInvalid, OSError) as error:
        raise InputError(f"{file} is damaged: {error}") from None
