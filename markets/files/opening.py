"""Choosing a reader by a file's name, and turning its failures into messages."""

import bz2
import codecs
import gzip
import io
import lzma
import os
import re
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path, PurePath
from typing import IO, Any

import pyarrow as pa
import xlrd

from gavelsim.simulator import InputError

from . import cats
from .delimited import open_delimited
from .layout import Layout
from .records import open_json
from .source import Source
from .structured import open_frame, open_parquet, open_stata
from .text import option, quoted
from .workbooks import open_xls, open_xlsx

_UNPACKERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_BINARY_READERS = {
    ".xlsx": open_xlsx,
    ".xlsm": open_xlsx,
    ".xls": open_xls,
    ".parquet": open_parquet,
    ".pq": open_parquet,
    ".dta": open_stata,
}
_SIGNATURES = {xlrd.XLS_SIGNATURE[:4]: ".xls", xlrd.ZIP_SIGNATURE: ".xlsx"}
_JSON = (".jsonl", ".ndjson", ".json")
_NOT_A_TABLE = re.compile(r"(?i)(^|/)(\.|__MACOSX|readme|licen[cs]e)|(/|\.(md|pdf|docx?|html?))$")

# XML parsers raise a SyntaxError, a workbook that lacks a part a KeyError, and a locked zip a RuntimeError.
_DAMAGE = (
    OSError, EOFError, LookupError, SyntaxError, ValueError, RuntimeError, OverflowError, struct.error,
    zlib.error, lzma.LZMAError, zipfile.BadZipFile, xlrd.XLRDError, xlrd.compdoc.CompDocError,
)  # fmt: skip


@contextmanager
def open_source(data: Any, layout: Layout) -> Iterator[Source]:
    """Open a path or a DataFrame."""
    if hasattr(data, "iloc") and hasattr(data, "columns"):
        yield open_frame(data, layout)
        return
    path = existing_file(data)
    with ExitStack() as stack:
        with _explained(path.name, layout):
            file, suffix = _unpacked(path, stack)
            if suffix == ".xls":  # many programs give this name to xlsx or to text
                suffix = _SIGNATURES.get(file.read(4), ".txt")
                file.seek(0)
        is_text = layout.cats or suffix not in _BINARY_READERS
        with _explained(path.name, layout, is_text):
            if is_text:
                source = _open_text(file, suffix, path.name, layout)
            else:
                source = _BINARY_READERS[suffix](file, path.name, layout)
        thread = stack.enter_context(ThreadPoolExecutor(1))
        yield replace(source, batches=_read_ahead(source, thread, _explained(path.name, layout, is_text)))


def is_cats(data: Any, bid: object) -> bool:
    """Return whether a file is from CATS: by its name or, if no column of bids is given, its first lines."""
    if not isinstance(data, str | os.PathLike):
        return False
    path = existing_file(data)
    with ExitStack() as stack, _explained(path.name, Layout(auction=None)):
        file, suffix = _unpacked(path, stack)
        return suffix == ".cats" or (bid is None and bool(cats.START.match(file.read(65_536))))


def existing_file(data: Any) -> Path:
    """Return the path of a file that can be read more than once."""
    if not isinstance(data, str | os.PathLike):
        raise InputError(f"the bids are a {type(data).__name__}: give a file's path or a pandas DataFrame")
    path = Path(data).expanduser()
    if not path.is_file():
        cause = "is not an ordinary file: give the file of bids" if path.exists() else "does not exist"
        raise InputError(f"{path} {cause}")
    return path


def _unpacked(path: Path, stack: ExitStack) -> tuple[IO[bytes], str]:
    """Return the table's bytes, and the ending that names their format."""
    file: IO[bytes] = stack.enter_context(path.open("rb"))
    name = PurePath(path.name.lower())
    if name.suffix == ".zip":
        archive = stack.enter_context(zipfile.ZipFile(file))
        tables = [member for member in archive.namelist() if not _NOT_A_TABLE.search(member)]
        if len(tables) != 1:
            listed = ", ".join(map(quoted, archive.namelist()[:20])) or "nothing"
            raise InputError(f"{path.name} must hold one table, and holds {listed}: unpack the one you mean")
        file, name = stack.enter_context(archive.open(tables[0])), PurePath(tables[0].lower())
    if name.suffix in _UNPACKERS:
        file, name = stack.enter_context(_UNPACKERS[name.suffix](file)), PurePath(name.stem)
    if name.suffix == ".tar":  # which would pass for text
        raise InputError(f"{path.name} is a tar archive: unpack its table")
    return file, name.suffix


def _open_text(file: IO[bytes], suffix: str, name: str, layout: Layout) -> Source:
    start = file.read(4096)
    file.seek(0)
    text = io.TextIOWrapper(file, layout.encoding or "utf-8-sig")
    if layout.cats:
        return cats.open_cats(text, name, layout)
    try:
        return (open_json if suffix in _JSON else open_delimited)(text, name, layout)
    except (InputError, UnicodeError):
        wide = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or not start[1::2].strip(b"\0")
        binary = re.search(rb"[\0\2-\6]", start) and not wide and not layout.encoding
        if binary or re.match(rb"(?i)\W*<(\?xml|!doctype|html|table)", start):
            raise InputError(
                f"{name} is {'a binary file' if binary else 'HTML or XML'}, and not a table of text. If it "
                "is xlsx, xls, Parquet, Stata, zip or gzip, end its name so; otherwise save its table as CSV"
            ) from None
        raise


def _read_ahead(
    source: Source, thread: ThreadPoolExecutor, explained: AbstractContextManager[None]
) -> Iterator[pa.Table]:
    """Parse the next batch while this one is used."""
    coming = thread.submit(next, source.batches, None)
    with explained:
        while (batch := coming.result()) is not None:
            coming = thread.submit(next, source.batches, None)
            yield batch


@contextmanager
def _explained(name: str, layout: Layout, is_text: bool = False) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except _DAMAGE as error:
        if isinstance(error, UnicodeError) and is_text:
            raise InputError(
                f"{name} is not {layout.encoding or 'UTF-8'} text: name its encoding. Excel in western "
                f"Europe and the Americas saves CSV with {option('encoding', 'cp1252')}, and Unicode text "
                "with utf-16"
            ) from None
        raise InputError(f"{name} cannot be read, and may be damaged or misnamed: {error}") from None
