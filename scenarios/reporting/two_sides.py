"""The part of a run's report that shows supply and demand."""

from gavelsim.simulator import Run

from .. import plots
from ..plots.canvas import shorten
from ..plots.crossing import has_two_sides, trades_continuously
from ..plots.sources import detailed_rounds
from .page import Section, Table, number

_MOST_TRADES = 20


def two_sides_section(run: Run) -> Section:
    """Return the last round kept in full, if the market has two sides."""
    section, kept = Section("Supply and demand"), detailed_rounds(run)
    if not kept or not has_two_sides(run):
        return section
    title = f"The curves of round {kept[-1]:,}"
    if trades_continuously(run, kept[-1]):
        section.plot(title, "Values and costs, beside the quotes and trades.", plots.trading, run, kept[-1])
        section.tables += _trades(run, kept[-1])
    else:
        section.plot(title, "The orders that counted, and what was traded.", plots.curves, run, kept[-1])
    return section


def _trades(run: Run, round: int) -> list[Table]:
    trades = run.sql(
        f"select *, count(*) over () as made from trades where round = ? limit {_MOST_TRADES}", round
    )
    if trades.empty:
        return []
    rows = [
        [
            f"{each.time:,.8g}",
            *(shorten(run.summary.names[trader], 80) for trader in (each.buyer, each.seller)),
            f"{each.quantity:,.6g}",
            number(each.price),
        ]
        for each in trades.itertuples()
    ]
    note = f"These are the first of {trades.made[0]:,}." * int(trades.made[0] > len(rows))
    columns = ["Time", "Buyer", "Seller", "Quantity", "Price"]
    return [Table(columns, rows, {"Quantity", "Price"}, note, "Trades")]
