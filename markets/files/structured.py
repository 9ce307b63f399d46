"""Tables whose columns have types: Parquet, Stata and DataFrames."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, pairwise
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .headers import Header, is_aside
from .layout import FIELD_LIMIT, Layout, holds_numbers
from .source import BATCH_BYTES, BATCH_ROWS, Source
from .text import cell_text


def open_parquet(file: IO[bytes], name: str, layout: Layout) -> Source:
    """Start reading the wanted columns of a Parquet file."""
    import pyarrow.parquet

    metadata = pyarrow.parquet.read_metadata(file)
    schema = metadata.schema.to_arrow_schema()
    header = Header.of(schema.names, layout, name)
    wanted = {
        role: schema.names[position]
        for role, position in header.positions.items()
        if not role.startswith("aside") or _holds_text(schema, position)
    }
    return Source(name, header, _numbered(_row_groups(file, metadata, wanted)), "row")


def _holds_text(schema: pa.Schema, position: int) -> bool:
    field = schema.field(position)
    return "string" in str(field.type) and not field.type.num_fields and schema.names.count(field.name) == 1


def _row_groups(file: IO[bytes], metadata: Any, wanted: dict[str, str]) -> Iterator[dict[str, pa.Array]]:
    """Yield batches of bounded size. A text that many rows share stays one text, in a dictionary."""
    import pyarrow.parquet

    columns = set(wanted.values())
    for group in range(metadata.num_row_groups):
        facts = metadata.row_group(group)
        chunks = (facts.column(index) for index in range(facts.num_columns))
        texts = [c for c in chunks if c.path_in_schema in columns and c.physical_type == "BYTE_ARRAY"]
        shared = [c.path_in_schema for c in texts if c.has_dictionary_page]
        # Texts that are stored by their differences may be of any length.
        size = sum(
            facts.num_rows * FIELD_LIMIT // 8
            if "DELTA_BYTE_ARRAY" in c.encodings
            else c.total_uncompressed_size
            for c in texts
        )
        rows = min(BATCH_ROWS, BATCH_BYTES * facts.num_rows // (size + 1) + 1)
        parquet = pyarrow.parquet.ParquetFile(
            file, metadata=metadata, read_dictionary=shared, pre_buffer=False
        )
        for batch in parquet.iter_batches(rows, [group], list(columns), use_threads=False):
            yield {role: batch[column] for role, column in wanted.items()}


def open_stata(file: IO[bytes], name: str, layout: Layout) -> Source:
    """Start reading a Stata file. A value with a label is read as its label."""
    from pandas.io.stata import StataReader

    reader = StataReader(file)
    header = Header.of(list(reader.variable_labels()), layout, name)
    # The labels of a column that nobody asked for must not stop the reading, as repeated ones would.
    wanted = {role: header.name(role) for role in ("first", *layout.columns)}

    def batches() -> Iterator[dict[str, pa.Array]]:
        with suppress(StopIteration):
            while True:
                frame = reader.read(BATCH_ROWS // len(header.names) + 1, columns=sorted({*wanted.values()}))
                yield {role: _from_pandas(frame[each], holds_numbers(role)) for role, each in wanted.items()}

    return Source(name, header, _numbered(batches()), "row")


def open_frame(frame: Any, layout: Layout) -> Source:
    """Start reading a DataFrame. A named index counts as columns."""
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    header = Header.of(list(frame.columns), layout, "the DataFrame")
    parts = (frame.iloc[start : start + BATCH_ROWS] for start in range(0, len(frame), BATCH_ROWS))
    return Source("the DataFrame", header, _numbered(_columns(part, header) for part in parts), "row")


def _columns(frame: Any, header: Header) -> dict[str, pa.Array]:
    columns = {
        role: _from_pandas(frame.iloc[:, position], holds_numbers(role))
        for role, position in header.positions.items()
    }
    if frame.index.nlevels == 1 and frame.index.dtype.kind == "O":  # as after frame.loc["Total"] = ...
        columns["aside index"] = _from_pandas(frame.index.to_series(), False)
    return columns


def _from_pandas(column: Any, number: bool) -> pa.Array:
    if column.dtype == "category":
        names = _from_pandas(column.cat.categories.to_series(), number)
        codes = pa.array(column.cat.codes, mask=column.isna())
        return pa.DictionaryArray.from_arrays(codes, pa.chunked_array([names]).combine_chunks())
    if column.dtype.kind in "biufM" or str(column.dtype).startswith("str"):
        with suppress(TypeError):  # a sparse column
            return pa.array(column)
    cells = column.astype(object).where(column.notna(), None)
    return pa.array([cell_text(cell, number) for cell in cells], pa.string())


def _numbered(batches: Iterable[dict[str, pa.Array]]) -> Iterator[pa.Table]:
    line = 1
    for table in chain.from_iterable(map(_decoded, batches)):
        yield table.append_column("line", pa.array(np.arange(line, line + len(table))))
        line += len(table)


def _decoded(columns: dict[str, pa.Array]) -> Iterator[pa.Table]:
    """Spell out the texts that rows share, for only so many rows at a time."""
    table = pa.table(columns)
    coded = [role for role in columns if pa.types.is_dictionary(columns[role].type) and not is_aside(role)]
    sizes = np.zeros(len(table), np.int64)
    for role in coded:
        with suppress(pa.ArrowNotImplementedError):  # a dictionary of numbers
            lengths = pc.binary_length(columns[role].dictionary).take(columns[role].indices)
            sizes += lengths.fill_null(0).to_numpy()
    cuts = np.flatnonzero(np.diff(np.cumsum(sizes) // BATCH_BYTES, prepend=-1))
    for start, stop in pairwise([*cuts, len(table)]):
        spelled = {role: columns[role][start:stop].dictionary_decode() for role in coded}
        yield pa.table({role: column[start:stop] for role, column in columns.items()} | spelled)
