"""The learner of Deng, Lahaie and Mirrokni (2019), which fits a buyer's preferences once a phase."""

import math
from dataclasses import dataclass

import numpy as np

from gavelsim.simulator import NO_BID, Facts, Floats, InputError, Item, Update, check_count, check_number

from .contextual import ContextualEstimate
from .likelihood import Sample, fit_preferences

MOST_SAMPLE_NUMBERS = 2**24
"""The most features, summed over rounds, that a phase's sample holds: 128 MiB."""

_LEAST_SAMPLES = 20
_LEAST_SAMPLES_PER_FEATURE = 4


@dataclass
class PreferenceLearner(ContextualEstimate):
    """Learn a buyer's preferences in a `ContextualValues` market. Give it to a mechanism as its prior.

    Counting rounds from 1, phase k covers rounds ℓ = 2^(k−1) to 2ℓ − 1. Of each bid the learner keeps one
    bit: whether it reached a uniformly random share of the bound. As a phase starts, it fits the last
    phase's bits by maximum likelihood. It starts from an estimate of 0.

    Args:
        discount: The buyer's discount γ, as the seller supposes it. The last 5·ln ℓ / ln(1/γ) rounds of a
            phase are left out, so that a lie pays off too late to be worth much.
        sample_size: The most rounds kept from a phase. A longer phase is sampled uniformly.
    """

    discount: float = 0.9
    sample_size: int = 2**20

    def __post_init__(self) -> None:
        self.discount = check_number("discount", self.discount, 0, 1)
        if self.discount == 1:
            raise InputError("discount is 1: the learner needs a buyer who is impatient, with one below 1")
        self.sample_size = check_count("sample_size", self.sample_size, low=_LEAST_SAMPLES)

    def start(self, facts: Facts) -> None:
        self._radius = self.read_market(facts).preference_bound
        self.estimate = np.zeros(facts.features)
        self._latest = self.estimate.copy()
        self._begin_phase(1)

    def observe(self, item: Item, bid: float) -> None:
        if not self._first_round <= item.own_round < self._stop_round or bid == NO_BID:
            return
        # Knuth's selection sampling: every round has the same chance, and the sample never overflows.
        room, rounds_left = len(self._thresholds) - self._count, self._stop_round - item.own_round
        if item.bound > 0.0 and self.random.uniform() * rounds_left < room:
            threshold = self.random.uniform()
            for feature in range(len(item.features)):
                self._features[self._count, feature] = item.features[feature]
            self._thresholds[self._count] = threshold
            self._reached[self._count] = bid >= item.bound * threshold
            self._states[self._count] = item.state
            self._count += 1

    def learn(self) -> Update:
        sample = Sample(self._features, self._thresholds, self._reached, self._states)[: self._count]
        if len(sample) < max(_LEAST_SAMPLES, _LEAST_SAMPLES_PER_FEATURE * len(self.estimate)):
            status = "too few samples: kept the last estimate"
        elif sample.reached.all() or not sample.reached.any():
            status = "one-sided samples: kept the last estimate"
        else:
            status = "fitted"
            medians = np.array([noise.median for noise in self._noises])
            self._latest = fit_preferences(sample, self._laws, medians, self._radius)
        self._begin_phase(self.phase + 1)
        detail = {"phase": self.phase, "samples": len(sample), "status": status, "estimate": self._latest}
        return Update(self._latest.copy(), detail)

    def install(self, estimate: Floats) -> None:
        self.estimate = np.array(estimate, dtype=float)

    def _begin_phase(self, phase: int) -> None:
        length = 2 ** (phase - 1)
        left_out = 5 * math.log(length) / -math.log(self.discount) if self.discount else 0.0
        usable = max(length - math.ceil(left_out), 0)
        self.phase, self._count = phase, 0
        self._first_round, self._stop_round = length - 1, length - 1 + usable
        self.next_update = 2 * length - 1
        size = min(usable, self.sample_size, MOST_SAMPLE_NUMBERS // len(self.estimate))
        self._features = np.zeros((size, len(self.estimate)))
        self._thresholds = np.zeros(size)
        self._reached = np.zeros(size, dtype=np.bool_)
        self._states = np.zeros(size, dtype=np.int16)
