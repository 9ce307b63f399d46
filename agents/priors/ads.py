"""The seller's estimate in an ad market: told by the market, or learned from the bids."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gavelsim.markets.ads import AdFacts, AdMarket, DrawnTraffic
from gavelsim.markets.ads.quantiles import QUANTILES, factors
from gavelsim.simulator import Bids, Facts, Floats, InputError, Item, Random, Update

from .scaled import ABSENT, ScaledEstimate

_FIRST_FIT, _GROWTH = 200, 1.25
_MOST_ROUNDS, _MOST_NUMBERS = 20_000, 4_000_000
_LEAST_BIDS, _LEAST_BIDS_PER_FEATURE = 20, 4
_MOST_CAPPED = 0.01


@dataclass
class AdPrior(ScaledEstimate):
    """What a platform knows of an `AdMarket`: each advertiser's usual value for each kind of request.

    It knows too how values vary around that, but not how they do on any one request.

    Args:
        market: The market, whose traffic must be drawn.
    """

    market: Any

    transient = ("market", "_starts", "_by_pair")

    def __post_init__(self) -> None:
        market = self.market
        if not isinstance(market, AdMarket):
            raise InputError(f"market is a {type(market).__name__}: AdPrior needs an AdMarket")
        if market.learned or not isinstance(market.traffic, DrawnTraffic):
            raise InputError(
                "AdPrior needs drawn traffic and predictions that are not learned, or values have no known "
                "distribution: leave the prior out, or give AdLearner(), to learn one from the bids"
            )

    def start(self, facts: Facts) -> None:
        market, table = self.market, self.market.advertisers
        if not isinstance(facts, AdFacts) or list(facts.names) != market.names() or facts.qualities:
            raise InputError("AdPrior was given another market than the scenario's, or one that sells clicks")
        requests, spread = market.traffic.requests(table), factors("spread", market.traffic.spread)
        if market.error:
            draws = np.random.default_rng(0).choice
            errors = draws(factors("error", market.error / 2**0.5), (2, 256 * QUANTILES)).prod(axis=0)
            spread = _quantiles(np.tile(spread, 256) * errors)
        bias = np.resize(table.get("bias", 1.0), len(table)).astype(float)
        chances = requests.chances * market.lift * bias[requests.bidders]
        if np.mean(chances * np.quantile(spread, 1 - _MOST_CAPPED) > 1) > _MOST_CAPPED:
            raise InputError("AdPrior needs chances that seldom reach 1: lower them, or the traffic's spread")
        scales = chances * table["value"].to_numpy()[requests.bidders]
        self._starts, self._by_pair = (
            requests.starts,
            np.log(scales, out=np.full(len(scales), ABSENT), where=scales > 0),
        )
        self.seat_buyers(facts)
        self.use_factors(spread)

    def read_scales(self, item: Item) -> None:
        first = self._starts[item.state]
        self.scales[: item.seats] = self._by_pair[first : first + item.seats]


@dataclass
class AdLearner(ScaledEstimate):
    """Learn from the bids how each buyer's values depend on the item's features. An `AdMarket`'s default.

    It regresses the logarithm of each buyer's bids on the features, and takes what is left as a factor that
    all draw alike. It fits a uniform sample of all rounds so far: after 200, and each time that they have
    grown by a quarter. A buyer has no reserve and no fee until it has made enough bids.
    """

    def start(self, facts: Facts) -> None:
        rounds = min(_MOST_ROUNDS, _MOST_NUMBERS // (facts.features + 2 * facts.seats))
        self._least_bids = _LEAST_BIDS + _LEAST_BIDS_PER_FEATURE * facts.features
        if facts.anonymous or rounds < 2 * self._least_bids:
            raise InputError(
                "AdLearner needs a bidder named on every bid, and fewer features or bidders in a round: "
                "give the mechanism a prior"
            )
        self._features, self._bids = np.zeros((rounds, facts.features)), np.zeros((rounds, facts.seats))
        self._bidders, self._seen = np.zeros((rounds, facts.seats), np.int64), 0
        # Tied bids use up the mechanism's random numbers, which would let a bid change the sample.
        self._random, self.next_update = Random.named(self.random.key, "learner"), _FIRST_FIT
        self._buyers = facts.bidders
        self.seat_buyers(facts)
        self.install(self._fit())

    def read_scales(self, item: Item) -> None:
        for seat in range(item.seats):
            buyer = item.bidders[seat]
            scale = self._weights[buyer, 0]
            for feature in range(len(item.features)):
                scale += self._weights[buyer, 1 + feature] * item.features[feature]
            self.scales[seat] = min(max(scale, self._limits[buyer, 0]), self._limits[buyer, 1])

    def observe(self, item: Item, bid: float) -> None:
        self.observe_all(item, np.full(1, bid))

    def observe_all(self, item: Item, bids: Bids) -> None:
        self._seen += 1
        row = self._seen - 1 if self._seen <= len(self._bids) else self._random.integer(self._seen)
        if row < len(self._bids):
            self._features[row], self._bidders[row] = item.features, -1
            for seat in range(len(bids)):
                self._bids[row, seat], self._bidders[row, seat] = bids[seat], item.bidders[seat]

    def learn(self) -> Update:
        self.next_update = int(self.next_update * _GROWTH)
        weights, limits, fitted = self._fit()
        detail = {"auctions": min(self._seen, len(self._bids)), "buyers": int(np.sum(limits[:, 1] > ABSENT))}
        return Update((weights, limits, fitted), detail | {"spread": float(np.log(fitted[fitted > 0]).std())})

    def install(self, estimate: Any) -> None:
        self._weights, self._limits, fitted = estimate
        self.use_factors(fitted)

    def _fit(self) -> tuple[Floats, Floats, Floats]:
        """Return each buyer's weights, the least and the most that they gave, and the factors."""
        weights, limits = (
            np.zeros((self._buyers, 1 + self._features.shape[1])),
            np.full((self._buyers, 2), ABSENT),
        )
        rows, seats = np.nonzero(self._bidders[: self._seen] >= 0)
        order = np.argsort(buyers := self._bidders[rows, seats], kind="stable")
        present, firsts = np.unique(buyers[order], return_index=True)
        left = [np.zeros(0)]
        for buyer, own in zip(present, np.split(order, firsts[1:]), strict=False):
            bids = self._bids[rows[own], seats[own]]
            if np.count_nonzero(positive := bids > 0) >= self._least_bids:
                weights[buyer], fitted, residuals = _regress(
                    self._features[rows[own][positive]], np.log(bids[positive])
                )
                limits[buyer] = fitted.min(), fitted.max()
                left += [np.exp(residuals), np.zeros(len(bids) - len(fitted))]
        return weights, limits, _quantiles(np.concatenate(left)) if len(left) > 1 else np.ones(1)


def _regress(features: Floats, target: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the weights with the constant first, the fit, and residuals as large as new errors would be."""
    spread = np.where(np.ptp(features, axis=0) > 0, features.std(axis=0), np.inf)
    scores, rows = (features - features.mean(axis=0)) / spread, len(target)
    slopes = (
        np.linalg.solve(scores.T @ scores + 1e-6 * rows * np.eye(len(spread)), scores.T @ target) / spread
    )
    constant = target.mean() - features.mean(axis=0) @ slopes
    fitted = constant + features @ slopes
    return np.r_[constant, slopes], fitted, (target - fitted) * np.sqrt(rows / (rows - len(slopes) - 1))


def _quantiles(sample: Floats) -> Floats:
    return np.sort(sample)[((np.arange(QUANTILES) + 0.5) * len(sample) / QUANTILES).astype(np.int64)]
