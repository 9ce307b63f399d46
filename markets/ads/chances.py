"""An advertiser's true chances on one request, and what it predicts them to be."""

import math
from typing import Any

import numpy as np

from gavelsim.simulator import Constant, Floats, Ints, Random
from gavelsim.simulator.model.markers import unsigned
from gavelsim.simulator.model.randomness import keyed_bits, uniform_of

from .learning import ChanceLearner, scores_of
from .quantiles import QUANTILES, factors
from .traffic import Requests

# One keyed number is cut into three places among the quantiles.
_PLACES, _BITS, _LAST = float(QUANTILES**3), QUANTILES.bit_length() - 1, QUANTILES - 1


class Chances:
    """Each is a function of the seed, the advertiser and the round, so no mechanism can disturb it.

    A chance stops at 1, and a click is always at least as likely as a conversion.
    """

    transient = ("_requests", "_chances", "_clicks")

    def __init__(self, requests: Requests, spread: Any, bias: Floats, error: float, learned: bool) -> None:
        self._requests, self._chances, self._clicks = requests, requests.chances, requests.clicks
        self._spread, self._bias, self._random = factors("spread", spread), bias, Random()
        # The click's prediction and the conversion's each have half of the error's variance.
        self._errors = factors("error", error / math.sqrt(2))
        self._errs, self._learned = Constant(error > 0 or bool((bias != 1).any())), Constant(learned)
        self.learner: Any = _new_learner(requests, bias) if learned else None

    def reseed(self, seed: int) -> None:
        """Take the run's seed."""
        self._random.key = Random.named(seed, "chances").key

    def draw(self, bidder: int, round: int) -> float:
        """Return the number from which an advertiser's chances on a request follow."""
        return self._random.at(bidder, round)

    def true(self, pair: int, drawn: float, lift: float) -> float:
        """Return the chance that a full exposure brings a conversion."""
        factor = self._spread[unsigned(int(drawn * QUANTILES))]
        return min(self._chances[unsigned(pair)] * factor * lift, 1.0)

    def click(self, pair: int, chance: float) -> float:
        """Return the chance of a click, given that of a conversion."""
        return max(self._clicks[unsigned(pair if len(self._clicks) > 1 else 0)], chance)

    def predicted(self, kind: int, pair: int, bidder: int, drawn: float, lift: float) -> float:
        """Return the predicted chance of a conversion."""
        if self._learned:
            return self.learner.predict(1, kind, bidder)
        chance = self.true(pair, drawn, lift)
        if self._errs:
            places = int(drawn * _PLACES)
            error = self._errors[unsigned((places >> _BITS) & _LAST)] * self._errors[unsigned(places & _LAST)]
            return min(chance * self._bias[unsigned(bidder)] * error, 1.0)
        return chance

    def predicted_click(self, kind: int, pair: int, bidder: int, drawn: float, lift: float) -> float:
        """Return the predicted chance of a click. One that is certain is known."""
        click = self.click(pair, 0.0)
        if self._learned and 0.0 < click < 1.0:
            click = self.learner.predict(0, kind, bidder)
        elif self._errs and click < 1.0:
            click = min(click * self._errors[unsigned(int(drawn * _PLACES) & _LAST)], 1.0)
        return max(click, self.predicted(kind, pair, bidder, drawn, lift))

    def of_many(self, kinds: Ints, rounds: Ints, lift: float, predicted: bool) -> tuple[Ints, Ints, Floats]:
        """Return `true` or `predicted` for every seat of some rounds, after its row and its advertiser."""
        starts = self._requests.starts
        seats = starts[kinds + 1] - starts[kinds]
        rows = np.arange(len(kinds)).repeat(seats)
        pairs = np.arange(len(rows)) + (starts[kinds] - (seats.cumsum() - seats))[rows]
        bidders = self._requests.bidders[pairs].astype(np.int64)
        numbers = uniform_of(keyed_bits(np.array([self._random.key]), bidders, rounds[rows]))
        places = (numbers * _PLACES).astype(np.int64)
        chances = np.minimum(self._chances[pairs] * self._spread[places >> 2 * _BITS] * lift, 1.0)
        if predicted:
            errors = self._errors[(places >> _BITS) & _LAST] * self._errors[places & _LAST]
            chances = np.minimum(chances * self._bias[bidders] * errors, 1.0)
        return rows, bidders, chances


def _new_learner(requests: Requests, bias: Floats) -> ChanceLearner:
    """Start each advertiser at its mean chances over the requests, as history would tell it."""
    shares = np.ones(len(requests.features)) if requests.shares is None else requests.shares
    shares = shares.repeat(np.diff(requests.starts))
    targeted = np.maximum(np.bincount(requests.bidders, shares, len(bias)), 1e-300)
    clicks, chances = (
        np.bincount(requests.bidders, shares * each, len(bias)) / targeted
        for each in (np.maximum(requests.clicks, requests.chances), requests.chances)
    )
    return ChanceLearner(scores_of(requests.features), clicks, np.minimum(chances * bias, 1.0))
