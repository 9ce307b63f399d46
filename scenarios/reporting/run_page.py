"""The report of one run."""

import json
import math
from typing import Any

from gavelsim.simulator import Run, Totals, Trade
from gavelsim.simulator.log.summary import amount, pace

from .. import plots
from ..advertising.results import results_to_show
from ..advertising.wording import verdict
from ..plots.canvas import compact, shorten
from ..plots.learning import learned_numbers
from ..plots.markov import has_maps
from ..plots.sources import described_market, described_sellers, detailed_rounds, last_plan
from .advertisers import advertisers_section
from .packages import packages_section
from .page import Card, Page, Section, Table, counted, number
from .settings import brief, group, scenario_groups
from .two_sides import two_sides_section

_MOST_BIDDERS, _FIRST_EVENTS, _LAST_EVENTS = 20, 4, 10
_MOST_EXTRA_PLOTS, _MOST_DETAILS, _MOST_STORY_LINES = 6, 8, 60
_TOO_LONG_FOR_A_CARD, _MOST_LISTED = 1e10, 8

# Counters, and what other plots already show.
_NOT_PLOTTED = {"balance", "fee", "phase", "episode", "samples", "auctions", "large", "explore", "exploring"}
_IN_HEAT_MAPS = {
    "states",
    "allocations",
    "whole",
    "policy",
    "occupancy",
    "prices",
    "bidders",
    "holdings",
    "shares",
    "shown",
}


def run_page(run: Run, skip: int = 0) -> Page:
    """Return the page for a run. Its size does not grow with the rounds or the bidders."""
    summary, (seller, *others) = run.summary, described_sellers(run).values()
    facts = [
        counted(summary.rounds, "round"),
        counted(len(summary.names), "bidder"),
        f"seed {run.manifest['seed']}",
        "compiled engine" if summary.engine == "compiled" else "message engine",
    ]
    plan, alerts, advertisers = last_plan(run), _alerts(run), results_to_show(run, skip)
    if advertisers and len(advertisers.missed):
        alerts.append(verdict(advertisers))
    sections = [
        advertisers_section(advertisers) if advertisers else Section("Advertisers"),
        _results(run),
        two_sides_section(run),
        _sellers(run),
        _learning(run, plan),
        _bidders(run),
        packages_section(run),
        _one_round(run),
        _parameters(run),
    ]
    rules = seller["mechanism"] if seller["type"] in ("Scenario", "Seller") else seller
    title = f"{brief(rules['type'], 60)} on {brief(seller['market']['type'], 60)}"
    if others:
        title = f"{len(others) + 1:,} sellers"
    return Page("Run", title, facts, alerts, _cards(run), sections)


def _alerts(run: Run) -> list[str]:
    summary, origin, alerts = run.summary, run.manifest["origin"] or {}, []
    if not summary.finished:
        told = (
            f"This run is unfinished: the figures cover {summary.rounds:,} of its {summary.planned:,} rounds."
        )
        alerts.append(told + (f" It stopped with: {shorten(summary.error, 600)}" if summary.error else ""))
    if summary.stopped:
        alerts.append(f"This run ended after {summary.rounds:,} rounds: {shorten(summary.stopped, 600)}.")
    if summary.welfare is None:
        alerts.append("Bids are as recorded. Under other rules, bidders would have bid otherwise.")
    if origin.get("kind") == "bids":
        if left_out := origin["rows"]["left out"]:
            alerts.append(
                f"The figures leave out {counted(left_out, 'row')} of the file. Origin, below, says why."
            )
        alerts += [shorten(note, 600) for note in origin["notes"][:_MOST_DETAILS]]
    return alerts


def _headline(totals: Totals, trade: Trade) -> dict[str, float]:
    figures = {trade.revenue.capitalize(): totals.revenue}
    if totals.welfare is not None and totals.utilities is not None:
        figures |= {"Welfare": totals.welfare, "Bidders’ utility": math.fsum(totals.utilities)}
    return figures


def _cards(run: Run) -> list[Card]:
    summary, cards = run.summary, []
    for label, total in _headline(summary, run.trade).items():
        details = [f"{number(total / summary.rounds)} a round"] if summary.rounds else []
        if summary.discounted:
            details.append(f"{number(_headline(summary.discounted, run.trade)[label])} discounted")
        if abs(total) >= _TOO_LONG_FOR_A_CARD:
            cards.append(Card(label, compact(float(f"{total:.5g}")), [f"{number(total)} in all", *details]))
        else:
            cards.append(Card(label, number(total), details))
    if summary.utilities is None:
        cards.append(Card("Welfare and utility", "Unknown", ["The log holds bids, not values."]))
    if summary.seconds and summary.rounds:
        compiling = [f"after {summary.compile_seconds:.1f} s compiling"] * (summary.compile_seconds >= 0.05)
        speed = pace(summary.rounds / summary.seconds)
        cards.append(Card("Rounds a second", speed, [f"{summary.seconds:,.2f} s in all", *compiling]))
    return cards


def _results(run: Run) -> Section:
    section, manifest = Section("Results"), run.manifest
    if not manifest["rounds"]:
        return section
    money, mean = run.trade.revenue.capitalize(), "The mean of all rounds so far."
    section.plot(money, mean, plots.revenue, run)
    if manifest["welfare"] is not None:
        section.plot("Welfare", mean, plots.welfare, run)
    if "balance" in manifest["logged"]:
        section.plot("Balance", "What a buyer has gained that later fees may draw on.", plots.balances, run)
    if not run.trade.shared:
        section.plot("Pricing", "The terms of each round.", plots.prices, run)
    series = run.table("series")
    moving = [name for name in manifest["logged"] if name not in _NOT_PLOTTED and series[name].nunique() > 1]
    for name in moving[:_MOST_EXTRA_PLOTS]:
        section.plot(brief(name, 60), "As it stood after the round.", plots.logged, run, name)
    if manifest["welfare"] is not None:
        section.notes.append(
            "One run gives no interval. For intervals and bands, compare over several seeds."
        )
    return section


def _learning(run: Run, plan: dict[str, Any]) -> Section:
    section, market = Section("Plans and learning"), described_market(run)
    if has_maps(plan):
        shares = "Rounds up to the last snapshot." if "episode" in plan else "The plan’s long-run shares."
        section.plot("Policy", "What the last plan does in each state.", plots.policy, run)
        section.plot("Occupancy", shares, plots.occupancy, run)
    if market.get("graph") and run.trade.shared:
        section.plot("Interference", "Linked stations cannot share the channel.", plots.interference, run)
    if "estimate" in plan and "preferences" in market:
        caption = "The distance from the preferences with which the market began."
        section.plot("Estimation error", caption, plots.estimation_error, run)
    counts = run.sql(
        "select kind, count(*) from updates where kind <> 'table' group by 1 order by min(event)"
    )
    if "install" in set(counts.kind):
        names = [
            name for name in learned_numbers(run) if name not in _NOT_PLOTTED and not name.startswith("max_")
        ]
        for name in names[:_MOST_EXTRA_PLOTS]:
            section.plot(brief(name, 60), "As of each installed update.", plots.learned, run, name)
    if len(counts):
        section.tables.append(_events(run, dict(counts.itertuples(index=False))))
    return section


def _events(run: Run, counts: dict[str, int]) -> Table:
    """List the first and last events. A snapshot has no detail, so it is counted but not listed."""
    listed = "from updates where kind not in ('table', 'snapshot')"
    events = run.sql(
        "select round, time, kind, detail from updates where event in "
        f"((select event {listed} order by event limit {_FIRST_EVENTS}) "
        f"union (select event {listed} order by event desc limit {_LAST_EVENTS})) order by event"
    )
    details = [
        {k: v for k, v in json.loads(each).items() if k not in _IN_HEAT_MAPS} for each in events.detail
    ]
    names = list(dict.fromkeys(name for detail in details for name in detail))[:_MOST_DETAILS]
    rows = [
        [f"{event.round:,}", f"{event.time:,.12g}", event.kind, *(_entry(detail.get(name)) for name in names)]
        for event, detail in zip(events.itertuples(), details, strict=True)
    ]
    note = f"The log has {', '.join(counted(count, kind) for kind, count in counts.items())}."
    if sum(counts.values()) - counts.get("snapshot", 0) > len(rows):
        rows.insert(_FIRST_EVENTS, [])
        note += " The first and last are shown; the table updates has them all."
    headings = {name: shorten(name, 40).replace("_", " ") for name in names}
    numeric = {
        headings[name] for name in names if all(type(each.get(name, 0)) in (int, float) for each in details)
    }
    return Table(
        ["Round", "Time", "Event", *headings.values()], rows, {"Round", "Time", *numeric}, note, "Events"
    )


def _entry(value: Any) -> str:
    if isinstance(value, list) and all(isinstance(each, float) for each in value):
        if len(value) > _MOST_LISTED:
            return f"{min(value):.3g} to {max(value):.3g}".replace("-", "−")
        return brief([f"{each:.3g}".replace("-", "−") for each in value], 80)
    if type(value) in (int, float):
        return f"{value:,}" if isinstance(value, int) else amount(value).replace("-", "−")
    return "" if value is None else brief(value, 120)


def _sellers(run: Run) -> Section:
    sellers, money = run.summary.sellers, run.trade.revenue.capitalize()
    if len(sellers) == 1:
        return Section("Sellers")
    rows = [
        [
            shorten(name, 80),
            f"{each.rounds:,}",
            number(each.revenue),
            "" if each.welfare is None else number(each.welfare),
        ]
        for name, each in list(sellers.items())[:_MOST_BIDDERS]
    ]
    note = "Totals over the run." + f" These are the first of {len(sellers):,}." * (len(sellers) > len(rows))
    return Section(
        "Sellers",
        tables=[Table(["Seller", "Rounds", money, "Welfare"], rows, {"Rounds", money, "Welfare"}, note)],
    )


def _bidders(run: Run) -> Section:
    everyone, valued = len(run.summary.names), run.summary.utilities is not None
    order = "bidder" if everyone <= _MOST_BIDDERS else "abs(payment) desc, bidder"
    bidders = run.sql(f"from bidders order by {order} limit {_MOST_BIDDERS}")
    figures = {"payment": "Was paid" if run.trade.pays_bidders else "Paid"}
    figures |= {"utility": "Utility"} if valued else {}
    # Nobody knows the strategy behind a recorded bid.
    words = {"name": "Bidder", "strategy": "Strategy"} if valued else {"name": "Bidder"}
    rows = [
        [*(shorten(bidder[name], 80) for name in words), *(number(bidder[name]) for name in figures)]
        for bidder in bidders.to_dict("records")
    ]
    note = "Totals over the run."
    if others := everyone - len(rows):
        rest = run.sql(
            "select fsum(payment) as payment, fsum(utility) as utility from bidders "
            "where not list_contains(?, bidder)",
            bidders.bidder.tolist(),
        )
        rows.append([f"{others:,} more", *[""] * valued, *(number(rest[name][0]) for name in figures)])
        note = (
            f"Totals over the run, for the {_MOST_BIDDERS} with the largest payments and then for the rest."
        )
    return Section(
        "Bidders", tables=[Table([*words.values(), *figures.values()], rows, {*figures.values()}, note)]
    )


def _one_round(run: Run) -> Section:
    section, kept = Section("One round"), detailed_rounds(run)
    if kept:
        # The last is the most typical: balances have grown, and learners have learned.
        section.plot(
            f"Round {kept[-1]:,}", "The last round that the log keeps in full.", plots.timeline, run, kept[-1]
        )
        _, *lines = run.story(kept[-1]).split("\n")
        if len(lines) > _MOST_STORY_LINES:
            half = _MOST_STORY_LINES // 2
            lines[half:-half] = [f"… {counted(len(lines) - 2 * half, 'more event')} …"]
        section.lines = [shorten(line.strip(), 300) for line in lines]
    return section


def _parameters(run: Run) -> Section:
    manifest = run.manifest
    level = manifest["log"]
    settings = {
        "seed": manifest["seed"],
        "rounds": f"{manifest['planned']:,}",
        "log": level if isinstance(level, str) else f"series, and range({level[0]}, {level[1]}) in full",
        "engine": f"{manifest['engine']}: {manifest['reason']}",
    }
    groups = [*scenario_groups(manifest["scenario"]), group("Run", settings)]
    if manifest["welfare"] is None:
        groups = [each for each in groups if each[0] != "Bidders"]
    if origin := manifest["origin"]:
        groups.append(group("Origin", origin))
    versions = {name: version for name, version in manifest["versions"].items() if version}
    return Section("Parameters", settings=[*groups, group("Versions", versions)])
