"""gavelsim export"""

from pathlib import Path
from typing import Annotated

import typer

from .advertisers import Skip
from .options import Folder


def export(
    folder: Folder,
    table: Annotated[
        str,
        typer.Argument(
            metavar="TABLE|QUERY", help="A table's name, such as bids or by_advertiser, or a query."
        ),
    ],
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A new .csv, .parquet or .xlsx file.")],
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the file if it exists.")] = False,
    verbatim: Annotated[
        bool, typer.Option("--verbatim", help="In CSV, don't guard text that a spreadsheet would run.")
    ] = False,
    skip: Skip = 0,
) -> None:
    """Write a run's table, or a query's result, to a file."""
    from gavelsim.simulator.model.text import printable

    from ..exporting import export

    rows = export(folder, table, file, overwrite=overwrite, verbatim=verbatim, skip=skip)
    print(f"Wrote {rows:,} {'row' if rows == 1 else 'rows'} to {printable(file)}")
