"""The seller's estimate in an ad market: told by the market, or learned from the bids."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gavelsim.markets.ads import AdFacts, AdMarket, DrawnTraffic
from gavelsim.markets.ads.quantiles import QUANTILES, factors
from gavelsim.simulator import Bids, Facts, Floats, InputError, Ints, Item, Random, Update

from .scaled import ABSENT, ScaledEstimate

_FIRST_FIT, _GROWTH = 200, 1.25
_MOST_ROUNDS, _MOST_NUMBERS = 20_000, 4_000_000
_LEAST_BIDS, _LEAST_BIDS_PER_FEATURE = 20, 4
_BORROWED_WINS = 10
_MOST_CAPPED = 0.01


@dataclass
class AdPrior(ScaledEstimate):
    """What a platform knows of an `AdMarket`: each advertiser's usual value for each kind of request.

    It knows too how values vary around that, but not how they do on any one request.

    Args:
        market: The market, whose traffic must be drawn.
    """

    market: Any

    transient = ("_starts", "_by_pair")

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
        self.seat_buyers(facts)
        self.use_factors(spread)
        # With a heavy tail, the best price is that of a very rare value.
        if np.mean(chances * max(np.quantile(spread, 1 - _MOST_CAPPED), self._best) > 1) > _MOST_CAPPED:
            raise InputError("AdPrior needs chances that seldom reach 1: lower them, or the traffic's spread")
        scales = chances * table["value"].to_numpy()[requests.bidders]
        self._starts, self._by_pair = (
            requests.starts,
            np.log(scales, out=np.full(len(scales), ABSENT), where=scales > 0),
        )

    def read_scales(self, item: Item) -> None:
        kind, starts = item.state, self._starts
        if kind + 1 >= len(starts) or starts[kind + 1] - starts[kind] != item.seats:
            raise InputError("AdPrior was given another market than the scenario's: its requests differ")
        first = starts[kind]
        self.scales[: item.seats] = self._by_pair[first : first + item.seats]


@dataclass
class AdLearner(ScaledEstimate):
    """Learn from the bids how each buyer's values depend on the item's features. An `AdMarket`'s default.

    It regresses the logarithm of each buyer's bids on the features, and takes what is left as a factor that
    all draw alike. Where buyers gain less than that implies, as when their values move together, it lowers
    the surplus that it expects to match. It fits a uniform sample of all rounds so far: after 200, and each
    time that they have grown by a quarter. A buyer has no reserve or fee until it has made enough bids.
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
        _, limits, fitted, kept = estimate = self._fit()
        detail = {"auctions": min(self._seen, len(self._bids)), "buyers": int(np.sum(limits[:, 1] > ABSENT))}
        return Update(estimate, detail | {"spread": np.log(fitted[fitted > 0]).std(), "kept": kept.mean()})

    def install(self, estimate: Any) -> None:
        self._weights, self._limits, fitted, self.kept = estimate
        self.use_factors(fitted)

    def _fit(self) -> tuple[Floats, Floats, Floats, Floats]:
        """Return each buyer's weights, the least and the most that they gave, the factors, and `kept`."""
        weights = np.zeros((self._buyers, 1 + self._features.shape[1]))
        limits, bidders = np.full((self._buyers, 2), ABSENT), self._bidders[: self._seen]
        bids, scales = np.where(bidders >= 0, self._bids[: self._seen].clip(0), 0), np.zeros(bidders.shape)
        rows, seats = np.nonzero(bidders >= 0)
        order = np.argsort(buyers := bidders[rows, seats], kind="stable")
        present, firsts = np.unique(buyers[order], return_index=True)
        left = []
        for buyer, own in zip(present, np.split(order, firsts[1:]), strict=False):
            features, theirs = self._features[rows[own]], bids[rows[own], seats[own]]
            if (count := np.count_nonzero(made := theirs > 0)) >= self._least_bids:
                weights[buyer] = _regress(features[made], np.log(theirs[made]))
                logs = weights[buyer, 0] + features @ weights[buyer, 1:]
                limits[buyer] = logs[made].min(), logs[made].max()
                scales[rows[own], seats[own]] = fitted = np.exp(logs.clip(*limits[buyer]))
                # New errors will be larger than those of the bids that were fitted.
                left.append((theirs / fitted) ** np.sqrt(count / (count - weights.shape[1])))
        if not left:
            return weights, limits, np.ones(1), np.ones(self._buyers)
        factors = _quantiles(np.concatenate(left))
        supposed = scales * np.random.default_rng(self._seen).choice(factors, scales.shape)
        return weights, limits, factors, _kept(bids, supposed, bidders, self._buyers)


def _kept(bids: Floats, supposed: Floats, bidders: Ints, buyers: int) -> Floats:
    """Return each buyer's surplus in these auctions, as a share of what independent values would leave her.

    A buyer who seldom wins is taken to be like the others.
    """

    def surpluses(values: Floats) -> Floats:
        winners = np.take_along_axis(bidders, values.argmax(axis=1)[:, None], 1)[:, 0]
        second, best = np.partition(np.pad(values, ((0, 0), (1, 0))), -2)[:, -2:].T
        return np.bincount(winners.clip(0), best - second, buyers).astype(float)

    real, expected = surpluses(bids), surpluses(supposed)
    borrowed = _BORROWED_WINS / len(bids)
    real, expected = real + borrowed * real.sum(), expected + borrowed * expected.sum()
    kept = np.ones(buyers)
    np.divide(real, expected, out=kept, where=real < expected)
    return kept


def _regress(features: Floats, target: Floats) -> Floats:
    """Return the weights of a least-squares fit, with the constant first."""
    spread = np.where(np.ptp(features, axis=0) > 0, features.std(axis=0), np.inf)
    scores = (features - features.mean(axis=0)) / spread
    ridge = 1e-6 * len(target) * np.eye(len(spread))
    slopes = np.linalg.solve(scores.T @ scores + ridge, scores.T @ target) / spread
    return np.r_[target.mean() - features.mean(axis=0) @ slopes, slopes]


def _quantiles(sample: Floats) -> Floats:
    return np.sort(sample)[((np.arange(QUANTILES) + 0.5) * len(sample) / QUANTILES).astype(np.int64)]
