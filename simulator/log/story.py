"""The story of one round, in words."""

import json
import re
from collections import Counter
from typing import TYPE_CHECKING, Any

import pandas as pd

from ..model.errors import InputError, check_count
from ..model.text import printable
from .summary import amount

if TYPE_CHECKING:
    from .run import Run

_LONGEST_DETAIL, _MOST_PACKAGES, _MOST_GOODS = 200, 3, 12
_FATES = {
    "late": " (late: it does not count)",
    "lost": " (lost on the way)",
    "overtaken": " (a bid sent after it arrived first)",
}
_BLANK = re.compile(r"\{(\w+)\}")
_TOLD_ELSEWHERE = {
    "round",
    "seller",
    "time",
    "closed",
    "revenue",
    "welfare",
    "reserve",
    "rival",
    "price",
    "allocation",
    "seller_reward",
}


def tell(run: "Run", round: int) -> str:
    """Return the events of a round, a line each."""
    round = check_count("round", round)
    if "rounds" not in run.tables or (rounds := run.sql("from rounds where round = ?", round)).empty:
        raise InputError(_absence(run, round))
    facts = rounds.to_dict("records")[0]
    events = run.sql("from events where round = ?", round).to_dict("records")
    lines = _Narrator(run, facts, events).lines(events)
    width = max(len(time) for time, _ in lines)
    return "\n".join(
        [f"Round {round:,}", *(f"  at {time:<{width}}  {printable(line)}" for time, line in lines)]
    )


def gives_shares(run: "Run") -> bool:
    """Return whether a run's market lists no allocations, so that `bids` has each bidder's share instead."""
    if not run.trade.shared or "bids" not in run.tables:
        return False
    # A user's logged attribute of that name would be a float.
    columns = run.sql("from bids limit 0")
    return "share" in columns and pd.api.types.is_integer_dtype(columns.share)


def _absence(run: "Run", round: int) -> str:
    if round >= run.summary.rounds:
        return f"the run has no round {round:,}: it has {run.summary.rounds:,} rounds, counted from 0"
    return (
        f"round {round:,} is not in the log, which keeps only the series there: "
        f"run again with the same seed and a full log, or log=range({round}, {round + 1})"
    )


def _known(value: Any) -> bool:
    return not pd.api.types.is_scalar(value) or not pd.isna(value)


def _the(name: str) -> str:
    return f"the {name}" if name in ("market", "seller") else name


def _worded(field: Any) -> str:
    if field in (None, "inf", "-inf"):
        return "none"
    return amount(field) if isinstance(field, float) else str(field)[:_LONGEST_DETAIL]


def _listed(facts: dict[str, Any]) -> str:
    def shown(value: Any) -> str:
        if not pd.api.types.is_scalar(value):
            return f"({', '.join(map(shown, value))})"
        return amount(value) if isinstance(value, float) else str(value)

    return ", ".join(
        f"{name.replace('_', ' ')} {shown(value)}" for name, value in facts.items() if _known(value)
    )


def _steps(steps: pd.DataFrame) -> str:
    return ", ".join(f"{amount(abs(step.quantity))} at {amount(step.price)}" for step in steps.itertuples())


def _by_bidder(run: "Run", table: str, round: int) -> dict[str, pd.DataFrame]:
    """Return a round's rows in one of a format's tables, by the bidder's name."""
    if table not in run.manifest["format_tables"]:
        return {}
    groups = run.sql(f"from {table} where round = ?", round).groupby("bidder")
    return {who if isinstance(who, str) else run.summary.names[who]: rows for who, rows in groups}


def bundle_in_words(goods: Any) -> str:
    """Return the names of a bundle's goods, or the first of many."""
    more = [f"and {len(goods) - _MOST_GOODS:,} more"] * (len(goods) > _MOST_GOODS)
    return f"{{{', '.join([*goods[:_MOST_GOODS], *more])}}}"


def _packages(packages: pd.DataFrame) -> str:
    best = packages.nlargest(_MOST_PACKAGES, "price")
    told = [f"{amount(each.price)} for {bundle_in_words(each.goods)}" for each in best.itertuples()]
    more = len(packages) - len(best)
    return ", or ".join(told + [f"less for {more:,} more" if more > 1 else "less for one more"] * (more > 0))


def _renamed(event: dict[str, Any], names: set[str], name: str) -> dict[str, Any]:
    return event | {end: name for end in ("sender", "receiver") if event[end] in names}


class _Narrator:
    def __init__(self, run: "Run", facts: dict[str, Any], events: list[dict[str, Any]]) -> None:
        self.facts, self.format_tables = facts, run.manifest["format_tables"]
        self.steps, self.packages = (_by_bidder(run, name, facts["round"]) for name in ("steps", "packages"))
        self.limits = _by_bidder(run, "limits", facts["round"]) if run.manifest["kind"] == "two-sided" else {}
        self.trade, seller = run.trade, facts.get("seller", run.manifest["sellers"][0])
        self.phrases = run.manifest.get("phrases", {}).get(seller, {})
        self.state = {name: facts[name] for name in run.manifest["logged"]}
        self.seats: dict[str, dict[str, Any]] = {}
        self.qualities: dict[str, float] = {}
        bids = run.sql("from bids where round = ?", facts["round"])
        names = [run.summary.names[at] if isinstance(at, int) else at for at in bids.bidder]
        if "quality" in bids:
            self.qualities = dict(zip(names, bids.quality, strict=True))
        # The log lists the steps or packages of one bid a seat. A process may send several, and anonymous
        # seats share a name.
        sent = Counter((each["sender"], each["bid"]) for each in events if each["kind"] == self.trade.bid)
        seated = Counter(names)
        self.listed = {key for key in zip(names, bids.bid, strict=True) if sent[key] == seated[key[0]] == 1}
        if gives_shares(run):
            seats = run.sql("from bids where round = ? order by bidder", facts["round"]).to_dict("records")
            self.seats = dict(zip(run.summary.names, seats, strict=True))

    def lines(self, events: list[dict[str, Any]]) -> list[tuple[str, str]]:
        """Return each event's time and words. What happens alike to bidders with no share is told once."""
        idle = {name for name, seat in self.seats.items() if not seat["share"]}
        alike: dict[object, list[dict[str, Any]]] = {}
        for place, event in enumerate(events):
            is_idle = not idle.isdisjoint((event["sender"], event["receiver"]))
            key = (event["time"], self.line(_renamed(event, idle, ""))) if is_idle else place
            alike.setdefault(key, []).append(event)
        return [
            (
                f"{first['time']:.12g}",
                self.line(
                    _renamed(first, idle, f"each of {len(rest) + 1:,} bidders with no share")
                    if rest
                    else first
                ),
            )
            for first, *rest in alike.values()
        ]

    def line(self, event: dict[str, Any]) -> str:
        kind = "bid" if event["kind"] == self.trade.bid else event["kind"]
        if not (told := self._phrased(event)):
            told = self._other(event) if _known(event["detail"]) else getattr(self, f"_{kind}")(event)
        return str(told) + _FATES.get(event["status"], "")

    def _phrased(self, event: dict[str, Any]) -> str | None:
        """Return an event in its format's words, if those fit it."""
        if not (phrase := self.phrases.get(event["kind"])):
            return None
        fields = json.loads(event["detail"]) if _known(event["detail"]) else {}
        fields |= {end: _the(event[end]) for end in ("sender", "receiver")}
        if not fields.keys() >= set(_BLANK.findall(phrase)):
            return None
        return _BLANK.sub(lambda blank: _worded(fields[blank[1]]), phrase)

    def _announce(self, event: dict[str, Any]) -> str:
        public = {k: v for k, v in self.facts.items() if k not in _TOLD_ELSEWHERE and k not in self.state}
        if not self.trade.shared:
            public["state"] = public["state"] or None
            return f"{_the(event['sender'])} announces: {_listed(public)}"
        public["state"] = public.pop("state_name", public["state"])
        choice = f"chooses allocation {public.pop('allocation_name', self.facts['allocation'])}"
        if seats := self.seats.values():
            choice = (
                f"gives a share to {sum(seat['share'] > 0 for seat in seats):,} of {len(seats):,} bidders"
            )
            if any("own_state" in seat for seat in seats):
                del public["state"]
        market, seller = _the(event["sender"]), _the(event["receiver"])
        return f"{market} announces: {_listed(public)}; {seller} {choice}"

    def _value(self, event: dict[str, Any]) -> str:
        if not _known(event["value"]):
            return f"{event['receiver']} takes part; its value is unknown"
        what = f"feels a {self.trade.value} of" if self.trade.shared else f"learns its {self.trade.value},"
        if len(self.packages.get(event["receiver"], ())) > 1:
            what = "learns its values, of which the highest is"
        if self._only_sells(event["receiver"]):
            what = "learns its cost,"
        seat = self.seats.get(event["receiver"], {})
        own = _listed({name: seat[name] for name in ("own_state", "share") if name in seat})
        who = f"{event['receiver']}, with {own.replace(', ', ' and ')}," if own else event["receiver"]
        return f"{who} alone {what} {amount(event['value'])}"

    def _only_sells(self, name: str) -> bool:
        steps = self.limits.get(name, self.steps.get(name))
        return steps is not None and bool((steps.quantity < 0).all())

    def _call(self, event: dict[str, Any]) -> str:
        terms = {"reserve": self.facts["reserve"] or None, "price": event["price"]}
        told = _listed(terms | {"quality": self.qualities.get(event["receiver"])})
        asks = f"{_the(event['sender'])} asks {event['receiver']} for a {self.trade.bid}"
        return f"{asks}: {told}" if told else asks

    def _bid(self, event: dict[str, Any]) -> str:
        name = event["sender"]
        if not _known(event["bid"]):
            return f"{name} abstains"
        if _known(event["price"]):
            return f"{name} wants {amount(event['bid'])} at {amount(event['price'])}"
        is_listed, top = (name, event["bid"]) in self.listed, amount(event["bid"])
        if "packages" in self.format_tables:
            return f"{name} bids {_packages(self.packages[name]) if is_listed else f'up to {top}'}"
        if (own := self.steps.get(name)) is not None:
            if not is_listed:
                return f"{name} bids in steps, starting at {top}"
            sides = {"bids for": own[own.quantity > 0], "offers": own[own.quantity < 0]}
            told = (f"{verb} {_steps(steps)}" for verb, steps in sides.items() if len(steps))
            return f"{name} {', and '.join(told)}"
        return f"{name} {'ask' if self._only_sells(name) else event['kind']}s {top}"

    def _close(self, event: dict[str, Any]) -> str:
        totals = {name: self.facts[name] for name in ("revenue", "welfare")}
        others = {name: self.facts[name] or None for name in ("price", "seller_reward")}
        others["hidden_rival"] = self.facts.get("rival")
        return f"{_the(event['sender'])} clears: {_listed(totals | others | self.state)}"

    def _outcome(self, event: dict[str, Any]) -> str:
        if not self.trade.shared and event["allocation"] < 0:
            sold, paid = amount(-event["allocation"]), amount(0.0 - event["payment"])
            return f"{event['receiver']} is told that it sells {sold} and is paid {paid}"
        money = f"{self.trade.pays} {amount(event['payment'])}"
        gets = "" if self.trade.shared else f"gets {amount(event['allocation'])} and "
        if "packages" in self.format_tables:
            gets = f"wins {self._prize(event['receiver']) if event['allocation'] else 'nothing'} and "
        return f"{event['receiver']} is told that it {gets}{money}"

    def _prize(self, winner: str) -> str:
        won = self.packages[winner].query("won").goods
        return bundle_in_words(won.iloc[0]) if len(won) == 1 else "a package"

    def _other(self, event: dict[str, Any]) -> str:
        fields = json.loads(event["detail"], parse_float=lambda text: float(f"{float(text):.6g}"))
        detail = json.dumps(
            {key: each for key, each in fields.items() if (key, each) != ("round", event["round"])},
            ensure_ascii=False,
        )[1:-1]
        if len(detail) > _LONGEST_DETAIL:
            detail = detail[:_LONGEST_DETAIL] + "…"
        return f"{event['kind']} from {event['sender']} to {event['receiver']}" + (
            f": {detail}" if detail else ""
        )
