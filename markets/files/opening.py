"""Choosing a reader by a file's name, and turning its failures into messages."""

import bz2
import gzip
import io
import lzma
import os
import zipfile
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from gavelsim.simulator import InputError

from .delimited import open_delimited
from .layout import Layout
from .source import Source
from .structured import open_frame, open_json_lines, open_parquet, open_workbook
from .text import option

_UNPACKERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_BINARY_READERS = {
    ".xlsx": open_workbook,
    ".xlsm": open_workbook,
    ".parquet": open_parquet,
    ".pq": open_parquet,
}
_JSON_LINES = (".jsonl", ".ndjson", ".json")
_UNREAD = (".xls", ".xlsb", ".ods", ".numbers", ".zip", ".zst", ".7z", ".tar")

# XML parsers raise a SyntaxError, and a workbook that lacks a part gives a KeyError.
_DAMAGE = (
    OSError, EOFError, KeyError, SyntaxError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowInvalid
)  # fmt: skip


@contextmanager
def open_source(data: Any, layout: Layout) -> Iterator[Source]:
    """Open a path or a DataFrame."""
    if hasattr(data, "iloc") and hasattr(data, "columns"):
        yield open_frame(data, layout)
        return
    path = existing_file(data)
    unpack = _UNPACKERS.get(path.suffix.lower())
    suffix = (Path(path.stem) if unpack else path).suffix.lower()
    if suffix in _UNREAD:
        raise InputError(
            f"{path.name} is a {suffix} file: save its table as CSV, xlsx, Parquet or JSON Lines"
        )
    with _explained(path.name, layout):
        file = unpack(path) if unpack else path.open("rb")
    with file:
        with _explained(path.name, layout):
            if suffix in _BINARY_READERS:
                source = _BINARY_READERS[suffix](file, path.name, layout)
            else:
                text = io.TextIOWrapper(file, layout.encoding or "utf-8-sig")
                source = (open_json_lines if suffix in _JSON_LINES else open_delimited)(
                    text, path.name, layout
                )
        with ThreadPoolExecutor(1) as thread:
            yield replace(source, batches=_read_ahead(source, layout, thread))


def existing_file(data: Any) -> Path:
    """Return the path of a file that can be read more than once."""
    if not isinstance(data, str | os.PathLike):
        raise InputError(f"the bids are a {type(data).__name__}: give a file's path or a pandas DataFrame")
    path = Path(data).expanduser()
    if not path.is_file():
        cause = "is not an ordinary file: give the file of bids" if path.exists() else "does not exist"
        raise InputError(f"{path} {cause}")
    return path


def _read_ahead(source: Source, layout: Layout, thread: ThreadPoolExecutor) -> Iterator[pa.Table]:
    """Parse the next batch while this one is used."""
    coming = thread.submit(next, source.batches, None)
    with _explained(source.name, layout):
        while (batch := coming.result()) is not None:
            coming = thread.submit(next, source.batches, None)
            yield batch


@contextmanager
def _explained(name: str, layout: Layout) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise InputError(
            f"{name} is not {layout.encoding or 'UTF-8'} text: name its encoding. Excel in western Europe "
            f"and the Americas saves CSV with {option('encoding', 'cp1252')}, and Unicode text with utf-16"
        ) from None
    except _DAMAGE as error:
        raise InputError(f"{name} cannot be read, and may be damaged or misnamed: {error}") from None
