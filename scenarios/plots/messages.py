"""The timeline of one round's messages."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gavelsim.simulator import Run, Trade
from gavelsim.simulator.log.story import gives_shares

from .canvas import COLOURS, INK, MUTED, add_legend, brief, canvas, corner_note, figure_of, literal
from .crossing import has_two_sides, trades_continuously
from .sources import RunOrFolder, detailed_round, one_run

_FIRST_BIDDER = 2
_MOST_BIDDERS, _MOST_OTHERS, _MOST_MESSAGES = 10, 4, 400
_FIRST_EXCHANGES, _LAST_EXCHANGES = 2, 2
_MOST_INSTANTS, _LONGEST_GOODS, _AXIS_CHARACTERS = 60, 10, 40

_STEPS = {"announce": "#9AA3AB", "value": COLOURS[4], "call": COLOURS[5], "close": INK, "outcome": COLOURS[2]}
_BID, _FAULT = COLOURS[0], COLOURS[1]
_OTHER_COLOURS = (COLOURS[3], "#7B3294", "#8C6D31", "#637939")


def timeline(run: RunOrFolder, round: int | None = None, *, ax: Axes | None = None) -> Figure:
    """Draw one round's messages as arrows between the market, the seller and the bidders.

    Messages that take little or no time are spread out in their order. Of more than ten bidders, it shows
    the winners and the best bids of each side. Of a long clock auction, or more than 400 messages, it shows
    the first and the last.

    Args:
        run: A run or its folder.
        round: A round that the log keeps in full. By default, the first of those.
        ax: Where to draw. By default, on a new figure.
    """
    run = one_run(run)
    round = detailed_round(run, round, "messages")
    seats, present = _seats(run, round)
    messages, lanes, left_out = _messages(run, round, seats.name.tolist())
    ax = canvas(ax, height=max(3.2, 1.2 + 0.36 * len(lanes)), grid="y")
    messages = _placed(ax, messages, round)
    _draw_messages(ax, messages, lanes, run.trade)
    _label_lanes(ax, lanes, seats, run.trade)
    notes = [f"{len(seats)} of {present:,} bidders"] * (present > len(seats))
    corner_note(ax, "; ".join(notes + left_out))
    add_legend(ax)
    return figure_of(ax)


def _seats(run: Run, round: int) -> tuple[pd.DataFrame, int]:
    """Return the bidders to show, and how many took part."""
    best = "asc" if run.trade.pays_bidders else "desc"
    share = "share" if gives_shares(run) else "0"
    sells = "false"
    if (
        has_two_sides(run)
        and (orders := "limits" if trades_continuously(run, round) else "steps") in run.tables
    ):
        sells = (
            f"bidder in (select bidder from {orders} where round = $1 group by 1 having max(quantity) < 0)"
        )
    # Where there are two sides, they take turns.
    seats = run.sql(
        f"select bidder, bid, allocation, payment, {share} as share, sells, count(*) over () as present "
        f"from (select *, {sells} as sells from bids where round = $1) order by row_number() over ("
        f"partition by sells order by abs(allocation) desc, {share} > 0 desc, "
        f"if(sells, -bid, bid) {best} nulls last, bidder), sells limit {_MOST_BIDDERS}",
        round,
    ).sort_values("bidder")
    names = [each if isinstance(each, str) else run.summary.names[each] for each in seats.bidder]
    seats = seats.assign(name=names, goods="")
    if "packages" in run.manifest["format_tables"]:
        seats = _with_packages(run, round, seats)
    return seats, int(seats.present.max()) if len(seats) else 0


def _with_packages(run: Run, round: int, seats: pd.DataFrame) -> pd.DataFrame:
    """Show the package that each bidder won, or else the one that it bid most for."""
    shown = run.sql(
        "select distinct on (bidder) bidder, price, goods from packages where round = ? "
        "order by bidder, won desc, price desc, len(goods)",
        round,
    ).set_index("bidder")
    words = shown.goods.map(_for_goods)
    return seats.assign(bid=seats.bidder.map(shown.price), goods=seats.bidder.map(words).fillna(""))


def _for_goods(goods: Sequence[str]) -> str:
    listed = ", ".join(goods)
    if len(goods) > 1 and len(listed) > _LONGEST_GOODS:
        listed = f"{len(goods):,} goods"
    elif listed[:1].isdigit():
        return f" for good{'s' * (len(goods) > 1)} {literal(listed, _LONGEST_GOODS)}"
    return f" for {literal(listed, _LONGEST_GOODS)}"


def _messages(run: Run, round: int, bidders: list[str]) -> tuple[pd.DataFrame, list[str], list[str]]:
    """Return the messages to draw, the agents to give a lane, and notes of what is left out."""
    messages = run.sql(
        "select time, sent, kind, status, sender, receiver from events "
        "where round = ? and (detail is null or status is not null)",
        round,
    )
    opening = messages[messages.kind == "announce"].iloc[0]
    lanes = [opening.sender, opening.receiver, *bidders]
    seated = set(messages.receiver[messages.kind == "value"])
    others = [
        name for name in pd.unique(messages[["sender", "receiver"]].values.ravel()) if name not in seated
    ]
    lanes += [name for name in others if name not in lanes][:_MOST_OTHERS]
    messages, notes = messages[messages.sender.isin(lanes) & messages.receiver.isin(lanes)], []
    if "exchanges" in run.tables:
        exchange = messages.groupby(["kind", "sender", "receiver"]).cumcount()
        if skipped := range(_FIRST_EXCHANGES, exchange.max() + 1 - _LAST_EXCHANGES):
            messages = messages[~exchange.between(skipped.start, skipped.stop - 1)]
            notes.append(f"{len(skipped):,} exchanges left out")
    if (more := len(messages) - _MOST_MESSAGES) > 0:
        messages = pd.concat([messages.head(_MOST_MESSAGES // 2), messages.tail(_MOST_MESSAGES // 2)])
        notes.append(f"{more:,} messages left out")
    return messages, lanes, notes


def _placed(ax: Axes, messages: pd.DataFrame, round: int) -> pd.DataFrame:
    """Return where each message starts and ends: at its times, or in order where those would pile up."""
    sent, arrived = messages.sent - messages.sent.min(), messages.time - messages.sent.min()
    longest, label = (arrived - sent).max(), f"Time since round {round:,} opened"
    times = np.unique(np.r_[sent, arrived].round(12))
    is_spread = len(times) > _MOST_INSTANTS and np.diff(times).max() < arrived.max() / 3
    if is_spread or longest > arrived.max() / 20:
        ax.set_xlabel(label)
        return messages.assign(sent=sent, time=arrived)
    if longest:
        starts, ends = (np.searchsorted(times, each.round(12)) for each in (sent, arrived))
        ticks = pd.Series(times)
    else:
        starts = ((messages.kind != messages.kind.shift()) | (arrived != arrived.shift())).cumsum().to_numpy()
        ends, ticks = starts + 0.8, pd.Series(arrived.to_numpy(), starts).drop_duplicates()
    labels = _spaced(ticks, max(ends)) if len(ticks) > 1 else {}
    ax.set_xticks(list(labels), list(labels.values()))
    ax.set_xlabel(f"{label}, not to scale" if labels else f"Round {round:,}: one instant, in order")
    return messages.assign(sent=starts, time=ends)


def _spaced(times: pd.Series, width: float) -> dict[float, str]:
    """Return the labels, by place on an axis, of as many times as fit side by side."""
    labels: dict[float, str] = {}
    free = -np.inf
    for place, time in zip(times.index, times, strict=True):
        text = f"{time:.4g}"
        reach = width * (len(text) + 1) / _AXIS_CHARACTERS / 2
        if place - reach >= free:
            labels[place], free = text, place + reach
    return labels


def _draw_messages(ax: Axes, messages: pd.DataFrame, lanes: list[str], trade: Trade) -> None:
    span = messages.time.max() - messages.sent.min()
    usual, spare = _STEPS | {trade.bid: _BID}, itertools.cycle(_OTHER_COLOURS)
    colours = {kind: usual.get(kind) or next(spare) for kind in messages.kind.unique()}
    for message in messages.itertuples():
        colour, start, end = colours[message.kind], lanes.index(message.sender), lanes.index(message.receiver)
        if message.status == "lost":
            vanishes = message.sent + 0.03 * span, start + 0.5 * np.sign(end - start)
            ax.plot(*zip((message.sent, start), vanishes, strict=True), color=colour, linewidth=1.1)
            ax.plot(*vanishes, "x", color=_FAULT, markeredgewidth=1.6, zorder=4)
            continue
        late = message.status == "late"
        arrow: dict[str, Any] = {"arrowstyle": "-|>", "shrinkA": 0, "shrinkB": 0, "mutation_scale": 9}
        arrow |= {"color": _FAULT if late else colour, "linestyle": "--" if late else "-", "linewidth": 1.1}
        ax.annotate("", (message.time, end), (message.sent, start), arrowprops=arrow)
    for kind, colour in colours.items():
        ax.plot([], [], color=colour, label=literal(kind, 18))
    for status, style in (("late", "--"), ("lost", "x")):
        if status in set(messages.status):
            ax.plot([], [], style, color=_FAULT, label=status)
    ax.set_xlim(messages.sent.min() - 0.03 * span, messages.time.max() + 0.05 * span)


def _label_lanes(ax: Axes, lanes: list[str], seats: pd.DataFrame, trade: Trade) -> None:
    names = [literal(name, 18) for name in lanes]
    ax.set_yticks(range(len(names)), names)
    ax.set_ylim(len(names) - 0.6, -0.4)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    for lane, seat in enumerate(seats.itertuples(), _FIRST_BIDDER):
        verb = "ask" if seat.sells else trade.bid
        told = "no bid" if pd.isna(seat.bid) else f"{verb}s {brief(seat.bid)}{seat.goods}"
        wins = not trade.shared and seat.allocation != 0
        if seat.share:
            told = f"share {seat.share}, {told}"
        if wins and seat.allocation < 0:
            told += f"\nis paid {brief(0.0 - seat.payment)}"
        elif wins or seat.payment:
            told += f"\n{trade.pays} {brief(seat.payment)}"
        place = ax.get_yaxis_transform()
        ax.text(
            1.01, lane, told, transform=place, va="center", fontsize="small", color=INK if wins else MUTED
        )
