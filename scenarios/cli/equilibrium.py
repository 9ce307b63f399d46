"""gavelsim equilibrium"""

import contextlib
import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from .options import AsJson, Engine, Seed, Settings, Source, Tolerance, progress_bar


def equilibrium(
    source: Source,
    mechanism: Annotated[
        str | None,
        typer.Option(metavar="NAME[:KEY=VALUE,…]", help="Solve this mechanism in place of the scenario's."),
    ] = None,
    tolerance: Tolerance = 0.01,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A new .png, .pdf or .svg file for the bid functions.")
    ] = None,
    seed: Seed = 0,
    engine: Engine = "auto",
    settings: Settings = None,
    as_json: AsJson = False,
) -> None:
    """Find how bidders bid once they respond to the mechanism. The exit status is 1 if none is found."""
    from gavelsim.simulator.model.text import printable

    from ..catalog import parse_settings
    from ..comparing.typed import scenario_with
    from ..equilibria import NoEquilibrium
    from ..equilibria import equilibrium as solve

    if plot and (
        plot.suffix.lower() not in (".png", ".pdf", ".svg") or plot.exists() or not plot.parent.is_dir()
    ):
        raise typer.BadParameter(
            f"--plot is {printable(plot)}: give a new .png, .pdf or .svg file, in a folder that exists"
        )
    try:
        # What a scenario file prints must not get into the results.
        with contextlib.redirect_stdout(sys.stderr), progress_bar("stages") as progress:
            scenario = scenario_with(source, parse_settings(settings or []), mechanism)
            found = solve(scenario, tolerance=tolerance, seed=seed, engine=engine, progress=progress)
    except NoEquilibrium as failure:
        print("gavelsim:", printable(failure), file=sys.stderr)
        raise typer.Exit(1) from None
    print(json.dumps(found.to_dict()) if as_json else found)
    if plot:
        found.plot().savefig(plot, dpi=200)
