"""gavelsim run"""

import contextlib
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from .advertisers import Skip, print_results
from .options import AsJson, Engine, Out, Rounds, Seed, Settings, Source, count, progress_bar

if TYPE_CHECKING:
    from gavelsim.simulator import Scenario


def run(
    source: Source,
    rounds: Rounds = None,
    days: Annotated[
        float | None, typer.Option(metavar="N", help="For an ad market: as many rounds as these days bring.")
    ] = None,
    skip: Skip = 0,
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
            _horizon(source, scenario, rounds, days, skip),
            seed,
            out,
            level,
            engine,
            progress=progress,
            origin=origin_of(source, keywords),
        )
    print_results(result, as_json, skip)


def _horizon(source: str, scenario: "Scenario", rounds: int | None, days: float | None, skip: int) -> int:
    from gavelsim.simulator import InputError

    from ..catalog import usual_rounds

    if rounds is not None and days is not None:
        raise InputError("give --rounds or --days, not both")
    rounds = usual_rounds(source, 1_000_000) if rounds is None else rounds
    if days is None and not skip:
        return rounds
    if not (requests := getattr(scenario.market, "requests", None)):
        raise InputError("--days and --skip need a market with days, such as AdMarket")
    rounds = rounds if days is None else requests(days)
    if skip and requests(skip) >= rounds:
        raise InputError(f"--skip {skip} would leave nothing of {rounds:,} rounds: run for more --days")
    return rounds


def _level(log: str) -> str | range:
    first, colon, stop = log.partition(":")
    return range(count(first), count(stop)) if colon else log
