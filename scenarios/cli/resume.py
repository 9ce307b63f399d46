"""gavelsim resume"""

import contextlib
import sys
from typing import Annotated

import typer

from .advertisers import print_results
from .options import AsJson, Folder, count, progress_bar


def resume(
    folder: Folder,
    rounds: Annotated[
        int | None,
        typer.Option(parser=count, metavar="TOTAL", help="Extend the run to this many rounds in all."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Finish an interrupted run, or mend or extend one. This runs any code that is stored with it."""
    from gavelsim import simulator

    with contextlib.redirect_stdout(sys.stderr), progress_bar() as progress:
        run = simulator.resume(folder, rounds, progress=progress)
    print_results(run, as_json)
