"""What every mechanism that works from a prior shares: reading it, and passing on what it learns."""

import copy
from dataclasses import replace
from typing import Any

from gavelsim.markets.ads import AdFacts, AdMarket
from gavelsim.simulator import Facts, Floats, InputError, Mechanism, Update, check_number

from .ads import AdLearner
from .known import GivenPrior
from .learner import PreferenceLearner
from .prior import Prior
from .staged import given_prior, read_stages


class PriorMechanism(Mechanism):
    """A mechanism with a field `prior`, from which it gets `belief`, the `Prior` that it asks each round.

    The field may hold a SciPy distribution, a sample of past bids, a list with one of those for each
    bidder, `Stages` of those, a `Prior`, or None for a learner: an `AdLearner` in an ad market, and
    otherwise a `PreferenceLearner`.
    """

    prior: Any
    belief: Prior

    @property
    def learns(self) -> bool:
        """Whether the prior is learned from the bids."""
        return self.prior is None or isinstance(self.prior, PreferenceLearner | AdLearner)

    @property
    def cautious(self) -> bool:
        """Whether samples are read so as to understate each buyer's surplus."""
        return False

    def read_prior(self) -> None:
        """Check the prior and tabulate it, once for all runs."""
        self.delay = check_number("delay", self.delay, low=0)
        if isinstance(self.prior, AdMarket):
            raise InputError("prior is a market: give AdPrior(market)")
        given = self.prior is not None and not isinstance(self.prior, Prior)
        self._laws = read_stages("prior", self.prior) if given else []
        self._prior_read = self.prior
        # Today's bid moves a learner's later prices, so a patient buyer gains by lying to it.
        truthful = type(self).guarantees.truthful and not self.learns
        self.guarantees = replace(self.guarantees, truthful=truthful)

    def start_prior(self, facts: Facts) -> None:
        """Get the prior ready for a market."""
        if self.prior is not self._prior_read:
            self.read_prior()
        if self._laws:
            self.belief = given_prior(self.prior, self._laws, facts, self.cautious)
        elif self.prior is None:
            self.belief = AdLearner() if isinstance(facts, AdFacts) else PreferenceLearner()
        else:
            self.belief = copy.copy(self.prior)
        if isinstance(self.belief, GivenPrior | PreferenceLearner):
            self.belief.cautious = self.cautious
        self.belief.random = self.random
        self.belief.start(facts)
        self.next_update = self.belief.next_update

    def learn(self) -> Update:
        update = self.belief.learn()
        self.next_update = self.belief.next_update
        return update

    def install(self, policy: Floats) -> None:
        self.belief.install(policy)
