"""gavelsim show"""

from typing import TYPE_CHECKING, Annotated

import typer

from .options import AsJson, Folder, count, print_summary

if TYPE_CHECKING:
    import pandas as pd


def show(
    folder: Folder,
    round: Annotated[
        int | None, typer.Option(parser=count, metavar="N", help="Tell the story of a round.")
    ] = None,
    sql: Annotated[
        str | None, typer.Option(metavar="QUERY", help="Query the tables, in DuckDB's SQL.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show a stored run's totals, one of its rounds, or the answer to a query."""
    from gavelsim.simulator import open_run
    from gavelsim.simulator.code.describe import plain

    run = open_run(folder)
    story = None if round is None else run.story(round)
    rows = None if sql is None else run.sql(sql)
    if as_json:
        extra = {} if story is None else {"story": story}
        if rows is not None:
            extra["rows"] = plain(rows.astype(object).where(rows.notna(), None).to_dict("records"))
        print_summary(run, True, **extra)
    elif story is None and rows is None:
        print_summary(run, False)
        print(f"Its tables are {', '.join(run.tables)}")
    else:
        print("\n\n".join(part for part in (story, None if rows is None else _table(rows)) if part))


def _table(rows: "pd.DataFrame") -> str:
    from gavelsim.simulator.model.text import printable

    def cell(value: object) -> str:
        return f"{value:.15g}" if isinstance(value, float) else printable(value)

    shown = rows.astype(object).where(rows.notna(), "").map(cell).rename(columns=printable)
    return str(shown.to_string(index=False)) if len(rows) else f"{'  '.join(shown.columns)}\n(no rows)"
