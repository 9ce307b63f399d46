"""gavelsim report"""

from pathlib import Path
from typing import Annotated

import typer

from .advertisers import Skip


def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder of a run or a comparison.")],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Where to write it. By default, DIR/report.html.")
    ] = None,
    skip: Skip = 0,
) -> None:
    """Write one self-contained HTML page for a run or a comparison."""
    from gavelsim.simulator.model.text import printable

    from .. import reporting

    print(f"The report is in {printable(reporting.report(folder, out, skip=skip))}")
