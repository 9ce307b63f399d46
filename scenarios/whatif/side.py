"""Selling and buying as one problem: a buyer's offers, negated, are a seller's bids."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Side:
    """The sign that turns money into the auctioneer's takings, and its word for each of a seller's."""

    sign: float
    floor: str
    above: str
    below: str
    lower: str
    lowest: str
    revenue: str
    sold: str

    def shown(self, amount: float) -> str:
        """Write a signed amount as the money that it is."""
        return f"{self.sign * amount:z,.12g}"


SELLING = Side(1.0, "floor", "above", "below", "lower", "lowest", "revenue", "sold")
BUYING = Side(-1.0, "ceiling", "below", "above", "higher", "highest", "cost", "awarded")
