"""The `gavelsim` command. Each command loads the simulator only when it runs, so that help is quick."""

import atexit
import gc
import io
import sys
import traceback
from typing import Annotated

import typer

from . import audit, compare, equilibrium, export, gallery, replay, report, resume, run, show, whatif
from .repeats import Commands

app = typer.Typer(
    cls=Commands,
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.command("list")(gallery.list_gallery)
app.command()(run.run)
app.command()(show.show)
app.command()(resume.resume)
app.command()(replay.replay)
app.command()(whatif.whatif)
app.command()(compare.compare)
app.command()(equilibrium.equilibrium)
app.command()(audit.audit)
app.command()(report.report)
app.command()(export.export)


def _print_version(asked: bool) -> None:
    if asked:
        from gavelsim.simulator import __version__

        print("gavelsim", __version__)
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Simulate repeated and dynamic auctions."""


def main() -> None:
    """Run the command line. A user's mistake ends in one message and status 2."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    atexit.register(_leave_quickly)
    try:
        app(prog_name="gavelsim")
    except Exception as error:
        message = _mistake(error)
        if message is None:
            raise
        from gavelsim.simulator.model.text import printable

        print("gavelsim:", "\n".join(map(printable, message.split("\n"))), file=sys.stderr)
        sys.exit(2)


def _leave_quickly() -> None:
    """Spare Python collecting every library's objects, unless a user's script may have left a file open."""
    if not any(name.startswith("_scenario_") for name in sys.modules):
        gc.freeze()


def _mistake(error: Exception) -> str | None:
    """Return what to tell the user, or None if the fault is gavelsim's own."""
    from gavelsim.simulator import GavelsimError

    if isinstance(error, GavelsimError | OSError):
        return str(error)
    told = " ".join([f"{type(error).__name__}: {error}.", *getattr(error, "__notes__", ())])
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        if frame.f_globals.get("__name__", "").startswith("_scenario_"):
            return f"{frame.f_code.co_filename}, line {line}: {told}"
    return told if isinstance(error, SyntaxError) or hasattr(error, "__notes__") else None
