"""gavelsim run"""

import contextlib
import sys
from typing import Annotated

import typer

from .options import AsJson, Engine, Out, Rounds, Seed, Settings, Source, count, print_summary, progress_bar


def run(
    source: Source,
    rounds: Rounds = 1_000_000,
    seed: Seed = 0,
    out: Out = None,
    log: Annotated[
        str | None,
        typer.Option(
            metavar="full|series|FIRST:STOP",
            help="Keep every event (the default with --out), running totals, or those and some rounds.",
        ),
    ] = None,
    engine: Engine = "auto",
    settings: Settings = None,
    as_json: AsJson = False,
) -> None:
    """Run a scenario, and print its totals."""
    from ..catalog import load_scenario, origin_of, parse_settings

    keywords = parse_settings(settings or [])
    # What a scenario file prints must not get into the results.
    with contextlib.redirect_stdout(sys.stderr), progress_bar() as progress:
        scenario = load_scenario(source, keywords)
        level = _level(log if log is not None else "full" if out else "series")
        result = scenario.run(
            rounds, seed, out, level, engine, progress=progress, origin=origin_of(source, keywords)
        )
    print_summary(result, as_json)


def _level(log: str) -> str | range:
    first, colon, stop = log.partition(":")
    return range(count(first), count(stop)) if colon else log
