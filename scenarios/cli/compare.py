"""gavelsim compare"""

import contextlib
import json
import sys
import warnings
from typing import TYPE_CHECKING, Annotated

import typer

from .options import AsJson, Engine, Out, Settings, Source, Tolerance, count, progress_bar

if TYPE_CHECKING:
    from ..comparing import Comparison


def compare(
    source: Source,
    mechanisms: Annotated[
        list[str] | None,
        typer.Option(
            "--mechanism",
            metavar="NAME[:KEY=VALUE,…]",
            help="A rival: a built-in one, or a class in the scenario's file. Repeatable.",
        ),
    ] = None,
    vary: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY=A,B,…", help="A parameter's values, or FIRST:LAST:COUNT of them. Repeatable."
        ),
    ] = None,
    bidders: Annotated[
        str | None, typer.Option(metavar="equilibrium", help="Let the bidders play each rival's equilibrium.")
    ] = None,
    tolerance: Tolerance = 0.01,
    rounds: Annotated[
        list[str] | None,
        typer.Option(
            metavar="N[,N…]", help="The horizons. By default 10000, or fewer for a slow gallery scenario."
        ),
    ] = None,
    seeds: Annotated[int, typer.Option(parser=count, metavar="N", help="How many replicates.")] = 20,
    seed: Annotated[int, typer.Option(metavar="S", help="The first replicate's seed.")] = 0,
    metrics: Annotated[
        list[str] | None, typer.Option("--metric", metavar="NAME", help="A figure to estimate. Repeatable.")
    ] = None,
    baseline: Annotated[
        str | None,
        typer.Option(metavar="NAME|KEY=VALUE", help="What differences are from; by default, the first."),
    ] = None,
    benchmark: Annotated[
        str | None,
        typer.Option(metavar="NUMBER|NAME", help="Measure regret against a figure a round, or a rival."),
    ] = None,
    objective: Annotated[
        str, typer.Option(metavar="revenue|welfare|utility", help="What regret is in.")
    ] = "revenue",
    confidence: Annotated[float, typer.Option(metavar="P", help="The level of each interval.")] = 0.95,
    survivors: Annotated[
        bool,
        typer.Option("--survivors", help="Where some seeds fail, estimate from the rest: may be biased."),
    ] = False,
    workers: Annotated[
        int | None, typer.Option(metavar="N", help="How many processes; by default, all cores.")
    ] = None,
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler to run on.")
    ] = None,
    out: Out = None,
    engine: Engine = "auto",
    settings: Settings = None,
    as_json: AsJson = False,
) -> None:
    """Compare mechanisms and parameters over many seeds. The exit status is 1 if some cell failed."""
    from ..catalog import parse_settings, parse_value, usual_rounds
    from ..comparing import compare as run_sweep
    from ..comparing.typed import parse_baseline, parse_grid, scenario_and_rivals

    fixed, grid = parse_settings(settings or []), parse_grid(vary or [])
    if both := fixed.keys() & grid.keys():
        raise typer.BadParameter(f'--set and --vary both give "{min(both)}": give it once')
    # What a scenario file prints must not get into the results. The warnings are also notes, printed below.
    with contextlib.redirect_stdout(sys.stderr), progress_bar("cells") as progress, warnings.catch_warnings():
        warnings.filterwarnings("ignore", category=UserWarning, module=__name__)
        scenario, rivals = scenario_and_rivals(source, fixed, mechanisms or [])
        comparison = run_sweep(
            scenario,
            rivals or None,
            grid,
            bidders=bidders,
            tolerance=tolerance,
            rounds=[
                each for text in rounds or [str(usual_rounds(source, 10_000))] for each in _horizons(text)
            ],
            seeds=range(seed, seed + seeds),
            metrics=metrics or ("revenue", "welfare", "utility"),
            baseline=parse_baseline(baseline, rivals),
            benchmark=benchmark if benchmark is None or benchmark in rivals else parse_value(benchmark),
            objective=objective,
            confidence=confidence,
            survivors=survivors,
            workers=workers,
            cluster=cluster,
            out=out,
            engine=engine,
            progress=progress,
        )
    _print(comparison, as_json)
    raise typer.Exit(1 if len(comparison.failures) else 0)


def _horizons(text: str) -> list[int]:
    """Read 1e3,1e4 as two horizons, and 1,000,000 as one."""
    with contextlib.suppress(typer.BadParameter):
        if ",0" in text:
            return [count(text)]
    return [count(each) for each in text.split(",")]


def _print(comparison: "Comparison", as_json: bool) -> None:
    import pandas as pd

    from gavelsim.simulator.code.describe import plain
    from gavelsim.simulator.model.text import printable

    path = comparison.path and str(comparison.path)
    if as_json:
        tables = {"estimates": comparison} | {
            n: getattr(comparison, n) for n in ("differences", "slopes", "failures")
        }
        records = {name: table.to_dict("records") for name, table in tables.items()}
        print(json.dumps(plain({**records, "settings": comparison.settings, "path": path})))
        return
    with pd.option_context("display.max_rows", None):
        print(comparison)
    if path:
        print(f"The tables are in {printable(path)}")
