"""What each slot would have cost each bidder, given its rivals' bids in the log."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gavelsim.simulator import InputError, Run

_PAY_NEXT = ("SecondPrice", "SecondPriceWithFloors", "GSP")
_PAY_BID = ("FirstPrice", "FirstPriceWithFloors", "PositionFirstPrice")
_VCG = "PositionVCG"
_BIDS_A_BATCH = 250_000


@dataclass(frozen=True)
class Offers:
    """Some rounds' bids, one entry each.

    Attributes:
        worth: The value of a full exposure, as the bidder was told it.
        gained: The value of what it won, likewise.
        costs: Shaped (slots, bids): the least that it could have paid for each slot; inf if no bid gets it.
    """

    round: np.ndarray
    bidder: np.ndarray
    worth: np.ndarray
    gained: np.ndarray
    payment: np.ndarray
    costs: np.ndarray


class Prices:
    """The rules of a run's auction, read from its manifest."""

    def __init__(self, run: Run) -> None:
        self._run, scenario = run, run.manifest["scenario"]
        if "mechanism" not in scenario or scenario.get("sellers"):
            raise InputError("hindsight needs a run with one seller, and the usual protocol")
        mechanism, market = scenario["mechanism"], scenario["market"]
        self._rule = mechanism["type"]
        if self._rule not in (known := (*_PAY_NEXT, *_PAY_BID, _VCG)):
            named = ", ".join(each for each in known if "With" not in each)
            raise InputError(f"hindsight knows the prices of {named}, but not those of {self._rule}")
        exposures = [1.0] if run.manifest["kind"] == "item" else market.get("slots", market.get("clicks"))
        if not isinstance(exposures, list):
            raise InputError(
                f"hindsight cannot tell the slots' exposures from the settings of {market['type']}"
            )
        self.exposures = np.array(exposures, float)
        self._floors = _personal_floors(mechanism.get("reserve"), run.summary.names)

    def offers(self, rounds: range) -> Iterator[Offers]:
        """Yield the bids of some rounds in order, a few whole rounds at a time."""
        with self._run.connect("bids rounds") as connection:
            of_bids, of_rounds = (connection.table(name).columns for name in ("bids", "rounds"))
            quality = "quality" if "quality" in of_bids else "1"
            counted = "if(status = 'on time', bid, null)" if "status" in of_bids else "bid"
            rival = "rival" if "rival" in of_rounds else "0"
            query = f"""
                select round, bidder, value, allocation, payment, {quality}::double as quality,
                       coalesce({counted}, '-inf'::double) as bid, floor
                from (from bids where round >= $1 and round < $2)
                join (select round, greatest(reserve, {rival}, 0) as floor
                      from rounds where round >= $1 and round < $2) using (round)
            """
            first, width = rounds.start, max(_BIDS_A_BATCH // len(self._floors), 1)
            while first < rounds.stop:
                bids = connection.execute(query, [first, min(first + width, rounds.stop)]).fetchnumpy()
                if count := len(bids["round"]):
                    yield self._priced({name: np.asarray(each) for name, each in bids.items()})
                # Where few bidders take part in a round, more rounds fit.
                first, width = first + width, width * (2 if 2 * count < _BIDS_A_BATCH else 1)

    def _priced(self, bids: dict[str, np.ndarray]) -> Offers:
        floor = np.maximum(bids["floor"], self._floors[bids["bidder"]])
        takes_part = (bids["bid"] >= floor * (1 - 1e-12)) & (bids["quality"] > 0)
        scores = np.where(takes_part, np.maximum(bids["bid"], 0.0) * bids["quality"], -np.inf)
        rivals, least = _best_rivals(bids["round"], scores, len(self.exposures)), floor * bids["quality"]
        to_beat, exposures = np.maximum(rivals, least), self.exposures[:, None]
        costs = exposures * to_beat
        if self._rule == _VCG:
            costs = (-np.diff(exposures, axis=0, append=0.0) * to_beat)[::-1].cumsum(axis=0)[::-1]
        # A lower slot needs a bid that reaches the floor, yet stays under a rival's.
        costs[1:][rivals[:-1] < least * (1 - 1e-12)] = np.inf
        self._check(bids, costs, scores > to_beat[-1] * (1 + 1e-9))
        worth, gained = bids["value"] * bids["quality"], bids["value"] * bids["allocation"]
        return Offers(bids["round"], bids["bidder"], worth, gained, bids["payment"], costs)

    def _check(self, bids: dict[str, np.ndarray], costs: np.ndarray, should_win: np.ndarray) -> None:
        """Refuse a log whose outcomes these prices do not explain."""
        won = bids["allocation"] > 0
        paid, cost, full = bids["payment"][won], costs[:, won], self.exposures[:, None] * bids["quality"][won]
        fits = paid >= cost * (1 - 1e-9) if self._rule in _PAY_BID else np.isclose(paid, cost, 1e-9, 0.0)
        odd = should_win & ~won
        odd[won] = ~(fits & np.isclose(bids["allocation"][won], full, 1e-9, 0.0)).any(axis=0)
        if odd.any():
            raise InputError(
                f"the bids and floors in the log do not explain round {bids['round'][odd].min():,} under "
                f"{self._rule}: hindsight cannot follow a hidden rival, or rules that changed during the run"
            )


def _best_rivals(rounds: np.ndarray, scores: np.ndarray, slots: int) -> np.ndarray:
    """Return the best scores of the others in each bid's round, shaped (slots, bids)."""
    row = rounds - rounds.min()
    left, top = scores.copy(), np.full((slots + 1, row.max() + 1), -np.inf)
    for best in top:
        np.maximum.at(best, row, left)
        holders = np.zeros(len(best), int) - 1
        leading = np.flatnonzero(left == best[row])
        holders[row[leading]] = leading
        left[holders[holders >= 0]] = -np.inf
    above, below = top[:-1, row], top[1:, row]
    return np.where(scores >= above, below, above)


def _personal_floors(reserve: object, names: list[str]) -> np.ndarray:
    """Return each bidder's own floor. The log has any floor that is common to a round."""
    if isinstance(reserve, list):
        return np.resize(np.array(reserve, float), len(names))
    if isinstance(reserve, dict) and not isinstance(reserve.get("type"), str):
        return np.array([reserve.get(name, 0.0) for name in names])
    return np.zeros(len(names))
