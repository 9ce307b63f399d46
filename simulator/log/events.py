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
_UPDATE, _ANNOUNCE, _VALUE, _CALL, _BID, _CLOSE, _OUTCOME = -1, 0, 1, 2, 3, 10**9, 10**9 + 1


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


def events_query(delayed: bool, clock: bool, reports: bool, named: bool) -> str:
    """Return the view's SQL.

    Args:
        delayed: Whether messages take time, so that the tables hold their times.
        clock: Whether there is a table of exchanges.
        reports: Whether bids are reports of rewards.
        named: Whether `bids.bidder` holds names instead of numbers.
    """
    name, join = ("b.bidder", "") if named else ("w.name", "join bidders w using (bidder)")
    place = "0" if named else "bidder"
    closed = "closed" if delayed else "time"
    times = "r.closed, b.called, b.received, b.notified, b.status::varchar as status"
    if not delayed:
        times = "r.time as closed, r.time as called, r.time as received, r.time as notified, "
        times += "case when b.bid is null then 'abstained' else 'on time' end as status"
    seats = (
        f"(select b.round, b.bidder, {name} as name, b.value, b.bid, b.allocation, b.payment, r.time, "
        f"r.time as sent, 0 as exchange, null as price, {times} "
        f"from bids b join rounds r using (round) {join})"
    )
    asked = seats
    if clock:
        answers = "b.* replace (b.status::varchar as status), b.quantity as bid"
        asked = f"(select {answers}, {name} as name from exchanges b {join})"
    seller, market = "'seller'", "'market'"
    selects = [
        _select(
            "updates", _UPDATE, "event", kind="kind", sender="sender", receiver="receiver", detail="detail"
        ),
        _select("rounds", _ANNOUNCE, kind="'announce'", sender=market, receiver=seller),
        _select(seats, _VALUE, place, kind="'value'", sender=market, receiver="name", value="value"),
        _select(
            asked,
            f"{_CALL} + 2 * exchange",
            place,
            kind="'call'",
            sender=seller,
            receiver="name",
            price="price",
            **_arrival("sent", "called"),
        ),
        _select(
            f"{asked} where called is not null",
            f"{_BID} + 2 * exchange",
            place,
            kind="'report'" if reports else "'bid'",
            sender="name",
            receiver=seller,
            price="price",
            bid="bid",
            **_arrival("called", "received", "status"),
        ),
        _select(
            "rounds", _CLOSE, time=closed, kind="'close'", sender=seller, receiver=market, payment="revenue"
        ),
        _select(
            seats,
            _OUTCOME,
            place,
            kind="'outcome'",
            sender=seller,
            receiver="name",
            allocation="allocation",
            payment="payment",
            **_arrival("closed", "notified"),
        ),
    ]
    # Users' processes act before all else at an instant.
    order = "time, kind <> 'note', round, stage, place, sender, receiver"
    return f"select * exclude (stage, place) from ({' union all '.join(selects)}) order by {order}"
