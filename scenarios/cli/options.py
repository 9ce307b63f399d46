"""What the commands share: their common options, progress and output."""

import contextlib
import json
import sys
import time
from collections.abc import Callable, Iterator
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from gavelsim.simulator import Run

_QUIET_SECONDS, _LINE_SECONDS = 1.0, 10.0


def count(text: str) -> int:
    """Read a whole number, which may be written as 1e9, 1_000 or 1,000,000."""
    digits = str(text)
    with contextlib.suppress(ValueError):
        if digits == f"{int(digits.replace(',', '')):,}":
            digits = digits.replace(",", "")
    with contextlib.suppress(InvalidOperation):
        number = Decimal(digits)
        if number.is_finite() and number.adjusted() < 30 and number == int(number):
            return int(number)
    raise typer.BadParameter(f'"{text}" is not a whole number, such as 5000 or 1e9')


Source = Annotated[
    str, typer.Argument(metavar="NAME|FILE.py", help="A gallery scenario, or a scenario file.")
]
Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The folder of a run.")]
Rounds = Annotated[
    int | None,
    typer.Option(
        parser=count,
        metavar="N",
        help="How many rounds, such as 5000 or 1e9. By default 1e6, or fewer for a slow gallery scenario.",
    ),
]
Seed = Annotated[int, typer.Option(metavar="S", help="The source of every random number.")]
Out = Annotated[Path | None, typer.Option(metavar="DIR", help="A new or empty folder for the results.")]
Engine = Annotated[str, typer.Option(metavar="NAME", help="compiled or messages insists on an engine.")]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="A setting of the scenario. Repeatable."),
]
Tolerance = Annotated[
    float,
    typer.Option(metavar="SHARE", help="The most that an equilibrium's ε may be, as a share of utility."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]


def summary_entries(run: "Run") -> dict[str, Any]:
    """Return a run's totals, for JSON."""
    from dataclasses import asdict

    return {**asdict(run.summary), "seed": run.manifest["seed"], "path": str(run.path) if run.lasts else None}


def print_summary(run: "Run", as_json: bool, **extra: Any) -> None:
    """Print a run's totals. `extra` adds entries to the JSON object."""
    from gavelsim.simulator.model.text import printable

    if as_json:
        print(json.dumps(summary_entries(run) | extra))
        return
    print(run.summary)
    if run.lasts:
        print(f"The log is in {printable(run.path)}")


@contextlib.contextmanager
def progress_bar(unit: str = "rounds") -> Iterator[Callable[[int, int], None]]:
    """Yield a function of (done, total) that shows progress on standard error, after a second's work."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeRemainingColumn

    console = Console(stderr=True)
    columns = (
        BarColumn(),
        TaskProgressColumn(),
        "{task.completed:,} of {task.total:,}",
        unit,
        TimeRemainingColumn(),
    )
    bar = Progress(*columns, console=console, transient=True, auto_refresh=False)
    task, due = bar.add_task(unit), None

    def show(done: int, total: int) -> None:
        nonlocal due
        now = time.monotonic()
        due = due or now + _QUIET_SECONDS
        bar.update(task, completed=done, total=total)
        if now >= due and console.is_terminal:
            bar.start()
            bar.refresh()
            due = now + 0.1
        elif now >= due:
            print(f"{done:,} of {total:,} {unit} ({done / total:.0%})", file=sys.stderr)
            due = now + _LINE_SECONDS

    try:
        yield show
    except KeyboardInterrupt as interrupt:
        notes = getattr(interrupt, "__notes__", ())
        console.print("Interrupted.", *notes, markup=False, highlight=False, soft_wrap=True)
        raise
    finally:
        if bar.live.is_started:
            bar.stop()
