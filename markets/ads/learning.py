"""Learn each advertiser's chances from its own clicks and conversions."""

import math
from typing import Any

import numpy as np

from gavelsim.simulator import Floats, Ints

from .traffic import standardised

_KIND, _BIDDER, _EXPOSURE, _KNOWN, _CLICKED, _CONVERTED = range(6)
_LEVEL_DEVIATION, _TASTE_DEVIATION = 0.5, 0.7
_MOST_STEPS, _LONGEST_STEP = 50, 1.0
_FARTHEST_SCORE = 5.0


def scores_of(features: Floats) -> Floats:
    """Return standard scores. A feature with outliers goes by its ranks, or they would decide its weight."""
    from scipy import special, stats

    scores = standardised(features)
    for column in np.flatnonzero(np.abs(scores).max(axis=0) > _FARTHEST_SCORE):
        normal = special.ndtri((stats.rankdata(features[:, column]) - 0.5) / len(features))
        scores[:, column] = standardised(normal).clip(-_FARTHEST_SCORE, _FARTHEST_SCORE)
    return scores


class Regression:
    """A Poisson regression on the features for each advertiser, with a normal belief about its weights.

    Each batch moves the belief to the posterior's mode and curvature: Laplace's approximation.
    """

    def __init__(self, first: Floats, features: int) -> None:
        self.mean = np.c_[np.log(np.maximum(first, 1e-300)), np.zeros((len(first), features))]
        variances = np.r_[_LEVEL_DEVIATION**2, np.full(features, _TASTE_DEVIATION**2 / max(features, 1))]
        self.precision = np.tile(np.diag(1 / variances), (len(first), 1, 1))
        # Where an advertiser always converts or never does, there is nothing to learn.
        self.is_fixed = (first <= 0) | (first >= 1)

    def update(self, bidders: Ints, design: Floats, exposure: Floats, events: Floats) -> None:
        """Take in impressions, each with a 1 and then its features in `design`."""
        order = np.argsort(bidders, kind="stable")
        present, firsts = np.unique(bidders[order], return_index=True)
        for bidder, own in zip(present, np.split(order, firsts[1:]), strict=False):
            if not self.is_fixed[bidder]:
                self._update_one(bidder, design[own], exposure[own], events[own])

    def _update_one(self, bidder: int, design: Floats, exposure: Floats, events: Floats) -> None:
        prior, precision = self.mean[bidder], self.precision[bidder]
        weights, curvature = prior.copy(), precision
        for _ in range(_MOST_STEPS):
            expected = exposure * np.exp(np.minimum(design @ weights, 10.0))
            curvature = precision + (design.T * expected) @ design
            step = np.linalg.solve(curvature, design.T @ (events - expected) - precision @ (weights - prior))
            weights += step * (_LONGEST_STEP / max(longest := np.abs(design @ step).max(), _LONGEST_STEP))
            if longest < 1e-3:
                break
        self.mean[bidder], self.precision[bidder] = weights, curvature


class ChanceLearner:
    """Predicts from the features alone. An impression teaches once its conversion would have been known.

    Attributes:
        weights: The click's model and the conversion's, by advertiser, as they were last installed.
    """

    transient, growing = ("design",), ("shown",)

    def __init__(self, scores: Floats, clicks: Floats, chances: Floats) -> None:
        self.design = np.c_[np.ones(len(scores)), scores]
        self.models = Regression(clicks, scores.shape[1]), Regression(chances, scores.shape[1])
        self.weights = np.array([model.mean for model in self.models])
        self.shown, self.count = np.zeros(6 * 1_024), 0
        self.waiting = np.zeros((0, 6))

    def predict(self, model: int, kind: int, bidder: int) -> float:
        """Return the chance of a click (model 0) or of a conversion (model 1)."""
        exponent = 0.0
        for feature in range(self.design.shape[1]):
            exponent += self.weights[model, bidder, feature] * self.design[kind, feature]
        return math.exp(min(exponent, 0.0))

    def note(
        self, kind: int, bidder: int, exposure: float, known: float, clicked: bool, converted: bool
    ) -> None:
        """Keep an impression, and the time from which its conversion or the lack of one is `known`."""
        if 6 * self.count == len(self.shown):
            self.shown = np.append(self.shown, self.shown)
        row, self.count = self.shown[6 * self.count : 6 * self.count + 6], self.count + 1
        row[_KIND], row[_BIDDER], row[_EXPOSURE], row[_KNOWN] = kind, bidder, exposure, known
        row[_CLICKED], row[_CONVERTED] = 1.0 if clicked else 0.0, 1.0 if converted else 0.0

    def fit(self, now: float) -> tuple[Floats, dict[str, Any]]:
        """Learn from the impressions since the last fit. Return new weights, and what to log."""
        new, self.count = self.shown[: 6 * self.count].reshape(-1, 6), 0
        waiting = np.r_[self.waiting, new]
        known, self.waiting = waiting[waiting[:, _KNOWN] <= now], waiting[waiting[:, _KNOWN] > now]
        for model, rows, event in zip(self.models, (new, known), (_CLICKED, _CONVERTED), strict=True):
            kinds, bidders = rows[:, _KIND].astype(np.int64), rows[:, _BIDDER].astype(np.int64)
            model.update(bidders, self.design[kinds], rows[:, _EXPOSURE], rows[:, event])
        detail = {"impressions": len(new), "conversions": int(known[:, _CONVERTED].sum())}
        return np.array([model.mean for model in self.models]), detail | {"awaited": len(self.waiting)}
