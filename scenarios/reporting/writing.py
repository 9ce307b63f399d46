"""`report`: choose the page, fill the template, and write it without harming any other file."""

import uuid
from os import PathLike
from pathlib import Path

import jinja2

from gavelsim.simulator import InputError, Run
from gavelsim.simulator.model.text import printable

from ..comparing import Comparison
from ..plots.sources import opened
from .comparison_page import comparison_page
from .page import Page
from .run_page import run_page

_OPENING = '<!doctype html>\n<html lang="en" data-generator="gavelsim report">\n'


def report(
    source: Run | Comparison | str | PathLike[str], out: str | PathLike[str] | None = None, *, skip: int = 0
) -> Path:
    """Write one HTML page, which needs no other file, script or network, and return its path.

    Args:
        source: A run, finished or not; a comparison; or the folder of either.
        out: The file to write. By default, `report.html` in the source's folder. An earlier report is
            replaced, but no other file that holds anything.
        skip: How many days to leave out at the start of a run's section on advertisers.
    """
    found = opened(source)
    if not isinstance(found, Run | Comparison):
        raise InputError(
            f"a report needs a run, a whole comparison or the folder of either, not a {type(found).__name__}"
        )
    if skip and isinstance(found, Comparison):
        raise InputError("skip applies to one run: a comparison's metrics were fixed when it was made")
    folder = None if isinstance(found, Run) and not found.lasts else found.path
    if out is None and folder is None:
        raise InputError(
            'these results have no folder to hold a report: name a file, as in out="report.html"'
        )
    file = (Path(out).expanduser() if out is not None else Path(folder or "") / "report.html").resolve()
    _check_replaceable(file)
    page = run_page(found, skip) if isinstance(found, Run) else comparison_page(found)
    _write(file, _render(page, folder.name if folder else ""))
    return file


def _render(page: Page, folder: str) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=printable,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return _OPENING + environment.get_template("report.html").render(page=page, folder=folder)


def _check_replaceable(file: Path) -> None:
    if file.is_dir():
        raise InputError(f"{file} is a folder: name the file to write, such as {file / 'report.html'}")
    if file.is_file():
        with file.open("rb") as existing:
            if existing.read(len(_OPENING)) in (b"", _OPENING.encode()):
                return
    if file.exists():
        raise InputError(f"{file} exists and is not a gavelsim report: choose another name")


def _write(file: Path, text: str) -> None:
    draft = file.with_name(f".{uuid.uuid4().hex}.html")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(text.encode())
            # Drawing takes seconds, in which the name may have been taken.
            _check_replaceable(file)
            draft.replace(file)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {file}: {error.strerror}") from None
