"""The `events` view: every message and update in clock order, rebuilt from the stored tables."""

_COLUMNS = {
    "time": "double",
    "kind": "varchar",
    "sender": "varchar",
    "receiver": "varchar",
    "round": "bigint",
    "sent": "double",
    "status": "varchar",
    "value": "double",
    "price": "double",
    "bid": "double",
    "allocation": "double",
    "payment": "double",
    "detail": "varchar",
}

# The order of a round's events at one instant. A clock auction repeats the call and the bid.
_UPDATE, _ANNOUNCE, _VALUE, _CALL, _BID = range(-1, 4)
_CLOSE, _OUTCOME, _AFTER = range(10**9, 10**9 + 3)


def _select(source: str, stage: object, place: str = "0", **given: str) -> str:
    given = {"time": "time", "round": "round", "sent": given.get("time", "time"), **given}
    columns = ", ".join(f'({given.get(name, "null")})::{kind} as "{name}"' for name, kind in _COLUMNS.items())
    return f"select {columns}, ({stage})::bigint as stage, {place} as place from {source}"


def _arrival(sent: str, arrived: str, status: str = "'on time'") -> dict[str, str]:
    """A lost message is placed at the time that it was sent."""
    return {
        "time": f"coalesce({arrived}, {sent})",
        "sent": sent,
        "status": f"case when {arrived} is null then 'lost' else {status} end",
    }


def _text(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def events_query(
    sellers: list[str], answer: str, talks: bool, clock: bool, delayed: bool, named: bool
) -> str:
    """Return the view's SQL.

    Args:
        sellers: The sellers' names.
        answer: What a bid is called.
        talks: Whether there is a table of messages, which then has every bid.
        clock: Whether there is a table of exchanges.
        delayed: Whether messages take time, so that the tables hold their times.
        named: Whether `bids.bidder` holds names instead of numbers.
    """
    name, join = ("b.bidder", "") if named else ("w.name", "join bidders w using (bidder)")
    place = "0" if named else "bidder"
    seller, market = _text(sellers[0]), "'market'"
    if len(sellers) > 1:
        seller, market = "seller::varchar", "seller::varchar || " + _text("'s market")
    times = "r.closed, b.called, b.received, b.notified, b.status::varchar as status"
    if not delayed:
        times = "r.time as closed, r.time as called, r.time as received, r.time as notified, "
        times += "case when b.bid is null then 'abstained' else 'on time' end as status"
    common = f"b.round, b.bidder, {name} as name, {seller} as seller"
    seats = asked = (
        f"(select {common}, b.value, b.bid, b.allocation, b.payment, r.time, r.time as sent, 0 as exchange, "
        f"null as price, {times} from bids b join rounds r using (round) {join})"
    )
    if clock:
        asked = (
            f"(select {common}, b.exchange, b.price, b.quantity as bid, b.sent, b.called, b.received, "
            f"b.status::varchar as status from exchanges b join rounds r using (round) {join} "
            f"union all by name from {seats} where round not in (select round from exchanges))"
        )
    said = {"kind": "kind", "sender": "sender", "receiver": "receiver", "detail": "detail"}
    told = {"sender": "seller", "receiver": "name"}
    if talks:
        stage = f"coalesce({_BID} + 2 * exchange, {_AFTER})"
        answers = _select("messages", stage, "event", sent="sent", status="status", bid="bid", **said)
    else:
        answers = _select(
            f"{asked} where called is not null", f"{_BID} + 2 * exchange", place, kind=_text(answer),
            sender="name", receiver="seller", price="price", bid="bid",
            **_arrival("called", "received", "status"),
        )  # fmt: skip
    back = {"sender": seller, "receiver": market}
    closed = "closed" if delayed else "time"
    selects = [
        _select("updates", _UPDATE, "event", **said),
        _select("rounds", _ANNOUNCE, kind="'announce'", sender=market, receiver=seller),
        _select(seats, _VALUE, place, kind="'value'", sender=market, receiver="name", value="value"),
        _select(
            asked, f"{_CALL} + 2 * exchange", place, kind="'call'", price="price", **told,
            **_arrival("sent", "called"),
        ),
        answers,
        _select("rounds", _CLOSE, time=closed, kind="'close'", payment="revenue", **back),
        _select(
            seats, _OUTCOME, place, kind="'outcome'", allocation="allocation", payment="payment", **told,
            **_arrival("closed", "notified"),
        ),
    ]  # fmt: skip
    # Users' processes act before all else at an instant.
    order = f"time, kind <> 'note' or stage <> {_UPDATE}, round, stage, place, sender, receiver"
    return f"select * exclude (stage, place) from ({' union all '.join(selects)}) order by {order}"
