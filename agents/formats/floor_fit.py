"""Fit floors to past auctions: predict the highest bid, group by the prediction, and price each group."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gavelsim.simulator import NO_BID, Floats, Ints, meets

KINDS, HOURS = 1024, 24
"""How many kinds of request, and parts of a day, have an effect of their own."""

MULTIPLES = (0.0, 0.5, 0.7, 1.0, 1.4, 2.0, 2.8, 4.0)
"""Those of the usual highest bid that are tried at first price."""

_GROUPS = (1, 2, 4, 8, 16, 32, 64)
_LEAST_IN_A_GROUP, _USUAL_IN_A_GROUP, _LEAST_TRIALS, _LEAST_GAINS = 10, 200, 10, 5
_RIDGE = 2.0


@dataclass
class Floors:
    """A floor for each group of requests.

    Attributes:
        weights: Those of the prediction: for each number, then each kind, then each hour.
        edges: The predictions at which one group ends and the next starts.
    """

    weights: Floats
    edges: Floats
    by_group: Floats

    @classmethod
    def flat(cls, numbers: int, floor: float) -> "Floors":
        """Return one floor for all."""
        return cls(np.zeros(numbers + KINDS + HOURS), np.zeros(0), np.full(1, floor))


@dataclass
class Past:
    """Auctions that had no learned floor, a row each.

    Attributes:
        numbers: The features, and the logarithm of the bound.
        labels: The kind and the hour.
        bids: The best few, in order of bid × quality.
        qualities: Theirs.
        reserves: What held in any case.
    """

    numbers: Floats
    labels: Ints
    bids: Floats
    qualities: Floats
    reserves: Floats

    def with_bids(self) -> "Past":
        """Return those in which a floor could have mattered."""
        return Past(*(each[self.bids[:, 0] > 0] for each in vars(self).values()))

    def fit(self, rows: slice) -> Floats:
        """Return the weights of a ridge regression of the highest bid's logarithm, on some of the rows."""
        from scipy import sparse
        from scipy.sparse.linalg import lsqr

        numbers, target = self.numbers[rows], np.log(self.bids[rows, 0])
        target = target.clip(*np.quantile(target, [0.02, 0.999]))
        spread = np.where(np.ptp(numbers, axis=0) > 0, numbers.std(axis=0), np.inf)
        places = (self.labels[rows] + [0, KINDS]).ravel()
        effects = sparse.csr_array(
            (np.ones(len(places)), places, np.arange(0, len(places) + 1, 2)), (len(target), KINDS + HOURS)
        )
        design = sparse.hstack([sparse.csr_array((numbers - numbers.mean(axis=0)) / spread), effects], "csr")
        weights = lsqr(design, target - target.mean(), damp=_RIDGE, atol=1e-4, btol=1e-4)[0]
        weights[: len(spread)] /= spread
        return weights

    def predict(self, weights: Floats) -> Floats:
        """Return each row's prediction, up to a constant."""
        count = self.numbers.shape[1]
        effects = weights[self.labels + [count, count + KINDS]].sum(axis=1)
        return (self.numbers * weights[:count]).sum(axis=1) + effects

    def revenue(self, floor: float, slots: int, charge: Any) -> Floats:
        """Return what each auction would have earned under a floor."""
        floors, count = np.maximum(self.reserves, floor), len(self.bids)
        # The last row takes the bids that play no part.
        top, qualities = np.full((slots + 2, count), NO_BID), np.ones((slots + 2, count))
        placed, each = np.zeros(count, np.int64), np.arange(count)
        for bid, quality in zip(self.bids.T, self.qualities.T, strict=True):
            takes_part = meets(bid, floors) & (placed <= slots)
            place = np.where(takes_part, placed, slots + 1)
            top[place, each], qualities[place, each] = bid * quality, quality
            placed += takes_part
        charges = (
            np.where(placed > slot, charge(slot, top, floors * qualities[slot]), 0.0) for slot in range(slots)
        )
        return sum(charges, np.zeros(count))


def best_floors(past: Past, slots: int, charge: Any) -> Floors:
    """Return the floors that earn most, in as many groups as did best on auctions held out of the fit."""
    past = past.with_bids()
    if len(past.bids) < 2 * _LEAST_IN_A_GROUP:
        return Floors.flat(past.numbers.shape[1], 0.0)
    candidates = _candidates(past.bids[:, :slots])
    gains = np.column_stack([past.revenue(floor, slots, charge) for floor in candidates])
    gains -= gains[:, :1].copy()
    options = [groups for groups in _GROUPS if 2 * groups * _LEAST_IN_A_GROUP <= len(gains)]
    earned, halves = np.zeros(len(options)), (slice(0, None, 2), slice(1, None, 2))
    for fitted, held_out in halves, halves[::-1]:
        predictions = past.predict(past.fit(fitted))
        for option, groups in enumerate(options):
            edges, choices = _choose(predictions[fitted], gains[fitted], groups)
            chosen = choices[np.searchsorted(edges, predictions[held_out])]
            earned[option] += np.take_along_axis(gains[held_out], chosen[:, None], 1).sum()
    if earned.max() <= 0:
        return Floors.flat(past.numbers.shape[1], 0.0)
    weights = past.fit(slice(None))
    edges, choices = _choose(past.predict(weights), gains, options[int(earned.argmax())])
    return Floors(weights, edges, candidates[choices])


def usual_bids(past: Past) -> Floors:
    """Return each group's median highest bid."""
    past = past.with_bids()
    if not len(past.bids):
        return Floors.flat(past.numbers.shape[1], 0.0)
    predictions = past.predict(weights := past.fit(slice(None)))
    edges = _edges(predictions, min(len(predictions) // _USUAL_IN_A_GROUP, 16))
    groups = np.searchsorted(edges, predictions)
    medians = [np.median(past.bids[groups == group, 0]) for group in range(len(edges) + 1)]
    return Floors(weights, edges, np.array(medians))


def best_multiple(tried: Floats, earned: Floats) -> float:
    """Return the multiple that earned most, among those that beat no floor by two standard errors."""
    samples = [earned[tried == place] for place in range(len(MULTIPLES))]
    if min(map(len, samples)) < _LEAST_TRIALS:
        return 0.0
    means, variances = np.array([(each.mean(), each.var(ddof=1) / len(each)) for each in samples]).T
    gains = means - means[0]
    return MULTIPLES[int(np.argmax(gains * (gains > 2 * np.sqrt(variances + variances[0]))))]


def _candidates(bids: Floats) -> Floats:
    """Return floors from 0 up: quantiles of the winning bids, and even steps through their upper tail."""
    bids = np.sort(bids[bids > 0])
    tail = np.searchsorted(bids, np.geomspace(bids[len(bids) // 2], bids[-1], 24))
    places = np.r_[np.linspace(0, len(bids), 48, endpoint=False), tail].astype(np.int64)
    return np.unique(np.r_[0.0, bids.take(places, mode="clip")])


def _edges(predictions: Floats, groups: int) -> Floats:
    """Return the edges of about equal groups. They fall between predictions, so rounding moves none."""
    ordered = np.sort(predictions)
    after = np.searchsorted(
        ordered, ordered[np.arange(1, groups) * len(ordered) // max(groups, 1) - 1], "right"
    )
    after = np.unique(after[after < len(ordered)])
    edges = (ordered[after - 1] + ordered[after]) / 2
    return edges[edges < ordered[after]]


def _choose(predictions: Floats, gains: Floats, groups: int) -> tuple[Floats, Ints]:
    """Return the groups' edges, and the candidate for each."""
    edges, order = _edges(predictions, groups), np.argsort(predictions, kind="stable")
    parts = np.split(gains[order], np.searchsorted(predictions[order], edges, "right"))
    return edges, np.array(list(map(_surest, parts)))


def _surest(gains: Floats) -> int:
    """Return the candidate with the best gain less a standard error. A few huge bids must not choose it."""
    margins = gains.mean(axis=0) - gains.std(axis=0) / np.sqrt(len(gains))
    return int(np.argmax(margins * (np.count_nonzero(gains > 0, axis=0) >= _LEAST_GAINS)))
