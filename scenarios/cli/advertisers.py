"""What the commands print of a run's advertisers."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from .options import count, print_summary
from .outcomes import outcome_of

if TYPE_CHECKING:
    import pandas as pd

    from gavelsim.simulator import Run

Skip = Annotated[
    int, typer.Option(parser=count, metavar="DAYS", help="Leave the first days out of advertisers' results.")
]


def print_results(run: "Run", as_json: bool, skip: int = 0, **extra: Any) -> None:
    """Print a run's totals, and any advertisers' results or replay's outcome. `extra` adds to the JSON."""
    results = None
    if skip or "accounts" in run.tables:
        from ..advertising.results import results_to_show

        results = results_to_show(run, skip)
    if results and as_json:
        extra["advertisers"] = {
            "days": list(results.days) if results.statements.day else None,
            "totals": records(results.totals.to_frame().T)[0],
            "missed": results.missed.advertiser.tolist(),
            "notes": results.notes,
        }
    entries, outcome = outcome_of(run)
    print_summary(run, as_json, **entries, **extra)
    if outcome and not as_json:
        print(f"\n{outcome}")
    if results and not as_json:
        print(f"\n{results}\n")


def records(rows: "pd.DataFrame") -> Any:
    """Return a table's rows as JSON data."""
    from gavelsim.simulator.code.describe import plain

    return plain(rows.astype(object).where(rows.notna(), None).to_dict("records"))
