"""The part of a run's report that says who won which goods."""

from gavelsim.simulator import Run

from ..plots.canvas import shorten
from ..plots.sources import detailed_rounds
from .page import Section, Table, counted, number

_MOST_PACKAGES = 15

_WINNERS = f"""
    select bidder, goods, count(*) as wins, avg(price) as price, avg(payment) as payment,
        count(*) over () as kinds
    from (from packages where won) join (
        select round, bidder, avg(payment) as payment from bids where allocation > 0 group by all
    ) using (round, bidder)
    group by bidder, goods order by wins desc, price desc, bidder, goods limit {_MOST_PACKAGES}
"""


def packages_section(run: Run) -> Section:
    """Return the packages that won most often. The section is empty for a run that logs none."""
    from gavelsim.simulator.log.story import bundle_in_words

    section, rounds = Section("Packages"), len(detailed_rounds(run))
    if "packages" not in run.manifest["format_tables"] or not rounds:
        return section
    winners = run.sql(_WINNERS).to_dict("records")
    if not winners:
        section.notes.append("No package was sold.")
        return section
    rows = [
        [
            shorten(
                each["bidder"] if isinstance(each["bidder"], str) else run.summary.names[each["bidder"]], 80
            ),
            shorten(bundle_in_words(each["goods"])[1:-1], 120),
            f"{each['wins']:,}",
            number(each["price"]),
            number(each["payment"]),
        ]
        for each in winners
    ]
    note, figures = (
        f"What won, in {counted(rounds, 'round')} kept in full.",
        ["Wins", "Mean bid", "Mean payment"],
    )
    if (kinds := winners[0]["kinds"]) > len(rows):
        note += f" These {len(rows)} of {kinds:,} packages won most often."
    section.tables.append(Table(["Bidder", "Goods", *figures], rows, set(figures), note))
    return section
