"""gavelsim show"""

import itertools
import json
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

import typer

from .advertisers import Skip, print_results, records
from .options import AsJson, Folder, count, summary_entries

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
    by: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY[,KEY]", help="Advertisers' results, by advertiser, day or hour."),
    ] = None,
    skip: Skip = 0,
    as_json: AsJson = False,
) -> None:
    """Show a stored run's totals, one of its rounds, its advertisers' results, or the answer to a query."""
    from gavelsim.simulator import InputError, open_run

    if (by or skip) and (sql is not None or round is not None):
        raise InputError("--by and --skip do not go with --sql or --round")
    run = open_run(folder)
    told = {} if round is None else {"story": run.story(round)}
    if by:
        from ..advertising import ad_results, wording

        results = ad_results(run, skip)
        table = results.by(*(key.strip() for keys in by for key in keys.split(",")))
        if as_json:
            _print_json(summary_entries(run) | {"notes": results.notes}, [table])
        else:
            print(*filter(None, [wording.as_text(table), wording.verdict(results), *results.notes]), sep="\n")
    elif sql is not None:
        rest = run.batches(sql)
        # A query that fails at once prints nothing.
        batches = itertools.chain([next(rest)], rest)
        if as_json:
            _print_json(summary_entries(run) | told, batches)
        else:
            print(*(f"{story}\n\n" for story in told.values()), end="")
            _print_table(batches)
    elif told and not as_json:
        print(told["story"])
    else:
        run.check(quick=True)
        print_results(run, as_json, skip, **told)
        if not as_json:
            print(f"Its tables are {', '.join(run.tables)}")


def _print_json(entries: dict[str, object], batches: Iterable["pd.DataFrame"]) -> None:
    print(json.dumps(entries).removesuffix("}"), ', "rows": [', sep="", end="")
    for number, rows in enumerate(batches):
        print(", " * bool(number), json.dumps(records(rows))[1:-1], sep="", end="")
    print("]}")


def _print_table(batches: Iterable["pd.DataFrame"]) -> None:
    """Print rows as they come. A column widens if a later batch needs it to."""
    from gavelsim.simulator.model.text import printable

    widths: list[int] = []
    for rows in batches:
        columns = [_cells(column) for _, column in rows.items()]
        if not widths:
            widths = [0] * len(columns)
            columns = [[printable(name), *cells] for name, cells in zip(rows.columns, columns, strict=True)]
        widths = [max(width, *map(len, cells)) for width, cells in zip(widths, columns, strict=True)]
        line = " ".join(f"%{width}s" for width in widths)
        print("\n".join(map(line.__mod__, zip(*columns, strict=True))))
        if rows.empty:
            print("(no rows)")


def _cells(column: "pd.Series") -> list[str]:
    from gavelsim.simulator.model.text import printable

    text = {"f": "{:.15g}".format, "i": str}.get(column.dtype.kind, printable)
    cells = list(map(text, column.tolist()))  # type: ignore[call-overload]
    for row in column.isna().to_numpy().nonzero()[0]:
        cells[row] = ""
    return cells
