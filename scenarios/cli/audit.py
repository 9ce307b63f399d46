"""gavelsim audit"""

import contextlib
import dataclasses
import json
import sys
from typing import Annotated

import typer

from .options import AsJson, Engine, Seed, Settings, Source, count, progress_bar


def audit(
    source: Source,
    mechanism: Annotated[
        str | None,
        typer.Option(metavar="NAME[:KEY=VALUE,…]", help="Audit this mechanism in place of the scenario's."),
    ] = None,
    rounds: Annotated[
        int | None,
        typer.Option(parser=count, metavar="N", help="The length of each run; by default, to suit."),
    ] = None,
    seed: Seed = 0,
    truthful: Annotated[
        bool, typer.Option("--truthful", help="Hold it to be truthful, whatever it declares.")
    ] = False,
    rational: Annotated[
        str | None, typer.Option(metavar="round|path|long-run", help="Hold it to no loss over this span.")
    ] = None,
    bidders: Annotated[
        list[str] | None,
        typer.Option("--bidder", metavar="NAME|NUMBER", help="Who tries to lie. Repeatable."),
    ] = None,
    keep: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME|NUMBER", help="A bidder who keeps the scenario's strategy. Repeatable."),
    ] = None,
    error_rate: Annotated[float, typer.Option(metavar="P", help="The chance of a false accusation.")] = 0.01,
    replicates: Annotated[int, typer.Option(metavar="N", help="How many fresh seeds test a lie.")] = 40,
    lies: Annotated[
        int | None, typer.Option(metavar="N", help="The most lies to start each search from.")
    ] = None,
    engine: Engine = "auto",
    settings: Settings = None,
    as_json: AsJson = False,
) -> None:
    """Search for profitable lies and broken guarantees. The exit status is 1 if there is a fault."""
    from ..auditing import audit as run_audit
    from ..catalog import parse_settings
    from ..comparing.typed import scenario_with

    # What a scenario file prints must not get into the results.
    with contextlib.redirect_stdout(sys.stderr), progress_bar("stages") as progress:
        scenario = scenario_with(source, parse_settings(settings or []), mechanism)
        guarantees = None
        if (truthful or rational) and not scenario.sellers:
            declared = scenario.start(1, seed, engine="messages").mechanism.guarantees
            span = rational.replace("-", " ") if rational else declared.rational
            guarantees = dataclasses.replace(declared, truthful=truthful or declared.truthful, rational=span)
        names = scenario.roster()[1]
        liars, kept = (
            [int(e) if e.isdecimal() and e not in names else e for e in each or ()]
            for each in (bidders, keep)
        )
        result = run_audit(
            scenario,
            rounds=rounds,
            seed=seed,
            guarantees=guarantees,
            bidders=liars or None,
            keep=kept,
            error_rate=error_rate,
            replicates=replicates,
            lies=lies,
            engine=engine,
            progress=progress,
        )
    print(json.dumps(result.to_dict()) if as_json else result)
    raise typer.Exit(1 if result.faults else 0)
