"""The `gavelsim` command. Each command loads the simulator only when it runs, so that help is quick."""

import importlib
import sys
import traceback
from pathlib import Path

import typer

from .gallery import list_gallery

app = typer.Typer(
    help="Simulate repeated and dynamic auctions.",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.command("list")(list_gallery)
for _name in ("run", "show", "replay", "resume", "compare", "audit", "report", "whatif", "export"):
    if Path(__file__).with_name(f"{_name}.py").exists():
        app.command(_name)(getattr(importlib.import_module(f"{__name__}.{_name}"), _name))


def main() -> None:
    """Run the command line. A user's mistake ends in one message and status 2."""
    try:
        app(prog_name="gavelsim")
    except Exception as error:
        message = _mistake(error)
        if message is None:
            raise
        from gavelsim.simulator.text import printable

        print("gavelsim:", "\n".join(map(printable, message.split("\n"))), file=sys.stderr)
        sys.exit(2)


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
