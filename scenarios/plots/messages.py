"""The timeline of one round's messages."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gavelsim.simulator import Run, check_count

from .canvas import COLOURS, INK, MUTED, add_legend, canvas, corner_note, figure_of, literal
from .sources import RunOrFolder, detailed_rounds, needs_detail, one_run

_MOST_BIDDERS = 10
_FIRST_EXCHANGES, _LAST_EXCHANGES = 2, 2
_MARKET, _SELLER, _FIRST_BIDDER = 0, 1, 2

# Each kind of message: its colour, and the lanes of its sender and receiver. None is the bidder's own.
_KINDS = {
    "announce": ("#9AA3AB", _MARKET, _SELLER),
    "value": (COLOURS[4], _MARKET, None),
    "call": (COLOURS[5], _SELLER, None),
    "bid": (COLOURS[0], None, _SELLER),
    "report": (COLOURS[0], None, _SELLER),
    "close": (INK, _SELLER, _MARKET),
    "outcome": (COLOURS[2], _SELLER, None),
}
_FAULT = COLOURS[1]


def timeline(run: RunOrFolder, round: int | None = None, *, ax: Axes | None = None) -> Figure:
    """Draw one round's messages as arrows between the market, the seller and the bidders.

    Messages that take no time are spread out in their order. Of more than ten bidders, it shows the winners
    and the best bids. Of a long clock auction, it shows the first and last exchanges.

    Args:
        run: A run or its folder.
        round: A round that the log keeps in full. By default, the first of those.
        ax: Where to draw. By default, on a new figure.
    """
    run = one_run(run)
    kept = detailed_rounds(run)
    round = (kept.start if kept else 0) if round is None else check_count("round", round)
    if round not in kept:
        raise needs_detail(run, f"the messages of round {round:,}", range(round, round + 1))
    seats, present = _seats(run, round)
    messages, skipped = _messages(run, round, seats.name.tolist())
    ax = canvas(ax, height=max(3.2, 1.9 + 0.36 * len(seats)), grid="y")
    if messages.time.max() > messages.sent.min():
        opened = messages.sent.min()
        messages = messages.assign(sent=messages.sent - opened, time=messages.time - opened)
        ax.set_xlabel(f"Time since round {round:,} opened")
    else:
        step = (messages.kind != messages.kind.shift()).cumsum()
        messages = messages.assign(sent=step, time=step + 0.8)
        ax.set_xticks([])
        ax.set_xlabel(f"Round {round:,}: one instant, in order")
    _draw_messages(ax, messages, {name: lane for lane, name in enumerate(seats.name, _FIRST_BIDDER)})
    _label_lanes(ax, seats, run.manifest["kind"])
    notes = [f"{len(seats)} of {present:,} bidders"] * (present > len(seats))
    corner_note(ax, "; ".join(notes + [f"{skipped:,} exchanges left out"] * (skipped > 0)))
    add_legend(ax)
    return figure_of(ax)


def _seats(run: Run, round: int) -> tuple[pd.DataFrame, int]:
    """Return the bidders to show, and how many took part."""
    best = "asc" if run.manifest["kind"] == "procurement" else "desc"
    seats = run.sql(
        "select bidder, bid, allocation, payment, count(*) over () as present from bids where round = ? "
        f"order by allocation desc, bid {best} nulls last, bidder limit {_MOST_BIDDERS}",
        round,
    ).sort_values("bidder")
    names = [each if isinstance(each, str) else run.summary.names[each] for each in seats.bidder]
    return seats.assign(name=names), int(seats.present.max()) if len(seats) else 0


def _messages(run: Run, round: int, names: list[str]) -> tuple[pd.DataFrame, int]:
    """Return the messages to draw, and how many of a clock's exchanges are not among them."""
    messages = run.sql(
        "select time, sent, kind, status, if(kind in ('bid', 'report'), sender, receiver) as party "
        "from events where round = ? and list_contains(?, kind) "
        "and (kind in ('announce', 'close') or list_contains(?::varchar[], party))",
        round,
        list(_KINDS),
        names,
    )
    exchange = messages.groupby(["kind", "party"]).cumcount()
    skipped = range(_FIRST_EXCHANGES, exchange.max() + 1 - _LAST_EXCHANGES)
    return messages[~exchange.between(skipped.start, skipped.stop - 1)], len(skipped)


def _draw_messages(ax: Axes, messages: pd.DataFrame, lanes: dict[str, int]) -> None:
    span = messages.time.max() - messages.sent.min()
    for message in messages.itertuples():
        colour, *ends = _KINDS[message.kind]
        start, end = (lanes[message.party] if lane is None else lane for lane in ends)
        if message.status == "lost":
            vanishes = message.sent + 0.03 * span, start + 0.5 * np.sign(end - start)
            ax.plot(*zip((message.sent, start), vanishes, strict=True), color=colour, linewidth=1.1)
            ax.plot(*vanishes, "x", color=_FAULT, markeredgewidth=1.6, zorder=4)
            continue
        late = message.status == "late"
        arrow: dict[str, Any] = {"arrowstyle": "-|>", "shrinkA": 0, "shrinkB": 0, "mutation_scale": 9}
        arrow |= {"color": _FAULT if late else colour, "linestyle": "--" if late else "-", "linewidth": 1.1}
        ax.annotate("", (message.time, end), (message.sent, start), arrowprops=arrow)
    for kind in (kind for kind in _KINDS if kind in set(messages.kind)):
        ax.plot([], [], color=_KINDS[kind][0], label=kind)
    for status, style in (("late", "--"), ("lost", "x")):
        if status in set(messages.status):
            ax.plot([], [], style, color=_FAULT, label=status)
    ax.set_xlim(messages.sent.min() - 0.03 * span, messages.time.max() + 0.05 * span)


def _label_lanes(ax: Axes, seats: pd.DataFrame, kind: str) -> None:
    names = ["market", "seller", *(literal(name, 18) for name in seats.name)]
    ax.set_yticks(range(len(names)), names)
    ax.set_ylim(len(names) - 0.6, -0.4)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    says, pays = "reports" if kind == "markov" else "bids", "is paid" if kind == "procurement" else "pays"
    for lane, seat in enumerate(seats.itertuples(), _FIRST_BIDDER):
        told = "no bid" if pd.isna(seat.bid) else f"{says} {_brief(seat.bid)}"
        wins = kind != "markov" and seat.allocation > 0
        if wins or seat.payment:
            told += f"\n{pays} {_brief(seat.payment)}"
        place = ax.get_yaxis_transform()
        ax.text(
            1.01, lane, told, transform=place, va="center", fontsize="small", color=INK if wins else MUTED
        )


def _brief(number: float) -> str:
    return f"{number:,.0f}" if abs(number) >= 1_000 else f"{number:.4g}"
