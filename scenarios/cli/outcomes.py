"""What the commands print of a replay whose revenue does not tell its result."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gavelsim.simulator import Run


def outcome_of(run: "Run") -> tuple[dict[str, Any], str]:
    """Return entries for the JSON object, and the same in words."""
    is_replay = (run.manifest.get("origin") or {}).get("kind") == "bids"
    if is_replay and run.summary.rounds and run.manifest["log"] == "full":
        if run.manifest["kind"] == "two-sided":
            return _trades(run)
    return {}, ""


def _trades(run: "Run") -> tuple[dict[str, Any], str]:
    if "volume" not in run.manifest["logged"]:
        return {}, ""
    auctions = run.summary.rounds
    mean = "case min({0}) when max({0}) then min({0}) else sum({0} * volume) / sum(volume) end".format
    figures = {"volume": "coalesce(sum(volume), 0)", "price": mean("price")}
    if "seller_price" in run.manifest["logged"]:
        figures["seller_price"] = mean("seller_price")
    entries = _row(run, figures, "rounds where volume > 0")
    spread = _row(
        run, {"traded": "count(*)", "low": "min(price)", "high": "max(price)"}, "rounds where volume > 0"
    )
    if not spread["traded"]:
        why = "the curves do not cross"
        if "seller_price" in entries:
            why += ", or cross only for the one trade that is given up"
        return entries, f"No trade{' in any auction' * (auctions > 1)}: {why}."
    rows = {name.replace("_", " "): _figure(figure) for name, figure in entries.items()}
    if auctions > 1:
        rows["volume"] += f"  ({spread['traded']:,} of {auctions:,} auctions trade)"
        rows["price"] += f"  (the mean by volume; from {_figure(spread['low'])} to {_figure(spread['high'])})"
    return entries, _aligned(list(rows.items()))


def _row(run: "Run", figures: dict[str, str], source: str) -> dict[str, Any]:
    with run.connect(source) as connection:
        (row,) = connection.execute(f"select {', '.join(figures.values())} from {source}").fetchall()
    return dict(zip(figures, row, strict=True))


def _figure(number: float | None) -> str:
    """Keep every digit that a file is likely to have, since a price is held against the books."""
    return "unknown" if number is None else f"{number:,.12g}"


def _aligned(rows: list[tuple[str, ...]]) -> str:
    from gavelsim.simulator.model.text import printable

    cells = [list(map(printable, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
