"""What a log's bids say of its bidders' values."""

from dataclasses import replace

from gavelsim.simulator import Floats

from .history import History, Sales


class Fit:
    """Bids are values, as they are under second-price rules."""

    def revealing(self, history: History) -> History:
        """Return the auctions whose values can be inferred."""
        return history

    def values(self, history: History) -> Floats:
        """Return the value behind each bid of some `revealing` auctions."""
        return history.bids

    def misfit(self, history: History) -> str | None:
        """Say why the values inferred from some auctions cannot be trusted, if they cannot."""
        return None

    def responding(self, history: History) -> Sales:
        """Return the expected sales if bidders play the equilibrium for whatever reserve they face.

        By revenue equivalence those are the sales of a second-price auction among their values.
        """
        return replace(history, bids=self.values(history)).frozen("second-price")
