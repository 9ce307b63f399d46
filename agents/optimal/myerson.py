"""The auction that earns most from one round (Myerson 1981)."""

import math
from dataclasses import KW_ONLY, dataclass
from itertools import chain
from typing import Any

import numpy as np

from gavelsim.agents.basic.personal_reserves import sell_after_ranking
from gavelsim.agents.priors import PreferenceLearner, Prior, PriorMechanism
from gavelsim.agents.priors.contextual import ContextualEstimate
from gavelsim.agents.priors.law import Law, check_law_count, read_laws
from gavelsim.agents.priors.scaled import ScaledEstimate
from gavelsim.markets.stages import Stages, as_stages
from gavelsim.simulator import Bids, Constant, Facts, Guarantees, InputError, Item, Outcome, meets

from .virtual import ChangingVirtualValue, VirtualValue

# Taking a share off a bid, or off a virtual value, must not move it across a step by rounding.
_ROUNDING = 1e-12


@dataclass
class Myerson(PriorMechanism):
    """Sell to the highest ironed virtual value, if it is not negative, at the least bid that would win.

    Ties break by a random order of the bidders, drawn apart from the bids, so truth is best on every draw.

    A learner of shared preferences ranks by the bids themselves, and then applies personal reserves. Its
    estimates of a buyer's rivals come from her bids, so they must not decide whether she wins.

    Args:
        prior: A SciPy distribution, continuous or discrete; a sample of past bids; a list with one of
            those for each bidder; `Stages` of those; a `ContextualPrior`; or an `AdPrior`. By default, a
            `PreferenceLearner()`, or in an ad market an `AdLearner()`.
        delay: The simulated time that a learner takes to fit.
    """

    prior: Any = None
    _: KW_ONLY
    delay: float = 0.0

    guarantees = Guarantees(truthful=True, rational="round")

    def __post_init__(self) -> None:
        if isinstance(self.prior, Prior) and not isinstance(self.prior, ContextualEstimate | ScaledEstimate):
            raise InputError(
                f"Myerson cannot rank bids by a {type(self.prior).__name__}: give it a distribution, "
                "or use SecondPrice(reserve=prior)"
            )
        self.read_prior()

    def start(self, facts: Facts) -> None:
        if self.prior is not self._prior_read:
            self.__post_init__()
        self._ranking: KnownRanking | ContextualRanking | ScaledRanking
        self._contextual = Constant(not self._laws)
        self._by_bids = Constant(False)
        if self._laws:
            self._ranking = KnownRanking(as_stages(self.prior), self._laws, facts)
            return
        self.start_prior(facts)
        if isinstance(self.belief, ScaledEstimate):
            self._ranking = ScaledRanking(self.belief, facts)
            return
        assert isinstance(self.belief, ContextualEstimate)
        self._ranking = ContextualRanking(self.belief, facts)
        self._by_bids = Constant(isinstance(self.belief, PreferenceLearner) and self.belief.from_others)

    def install(self, policy: Any) -> None:
        super().install(policy)
        if isinstance(self._ranking, ScaledRanking):
            self._ranking.read_factors()

    def open(self, item: Item) -> None:
        item.reserve = self._ranking.least_reserve(item)
        if self._contextual:
            item.price = item.reserve

    def clear(self, item: Item, bids: Bids, outcome: Outcome) -> None:
        if self._contextual:
            self.belief.observe_all(item, bids)
        ranking = self._ranking
        ranking.prepare(item)
        if self._by_bids:
            sell_after_ranking(bids, ranking.reserves, outcome, self.random)
            return
        winner, best, best_luck, second, second_luck = -1, -math.inf, 0.0, -math.inf, 0.0
        for seat in range(len(bids)):
            luck = self.random.uniform() if len(bids) > 1 else 0.5
            reserve = ranking.reserves[seat]
            if meets(bids[seat], reserve):
                virtual = ranking.virtual(item, seat, max(bids[seat], reserve))
                if virtual > best or (virtual == best and luck > best_luck):
                    winner, best, best_luck, second, second_luck = seat, virtual, luck, best, best_luck
                elif virtual > second or (virtual == second and luck > second_luck):
                    second, second_luck = virtual, luck
        for seat in range(len(bids)):
            rival = second if seat == winner else best
            to_beat = ranking.least_bid(item, seat, rival, seat == winner and best_luck > second_luck)
            outcome.feedback[seat] = max(to_beat, ranking.reserves[seat])
        if winner >= 0:
            outcome.allocation[winner] = 1.0
            outcome.payment[winner] = min(outcome.feedback[winner], bids[winner])


class KnownRanking:
    """Reserves and virtual values from a given distribution for each stage and bidder.

    Attributes:
        reserves: Each seat's, after `prepare`.
    """

    def __init__(self, stages: Stages, laws: list[list[Law]], facts: Facts) -> None:
        for each in laws:
            check_law_count(each, facts.bidders)
        places = {law: place for place, law in enumerate(dict.fromkeys(chain(*laws)))}
        self._stages, self._staged, self._stage = stages, Constant(len(laws) > 1), 0
        self._virtuals = [VirtualValue(law) for law in places]
        kinds = np.array([np.resize([places[law] for law in each], max(map(len, laws))) for each in laws])
        self._kinds, self._last_column = kinds, kinds.shape[1] - 1
        self._best_prices = [law.best_prices for law in places]
        self._least_reserves = np.array([min(law.monopoly_price for law in each) for each in laws])
        self.reserves = np.zeros(facts.seats)

    def least_reserve(self, item: Item) -> float:
        """Return a price under which nobody buys, from the market's reserve up."""
        stage = self._stages.stage_of(item.own_round) if self._staged else 0
        return max(item.reserve, self._least_reserves[stage])

    def prepare(self, item: Item) -> None:
        """Set `reserves` for an item."""
        if self._staged:
            self._stage = self._stages.stage_of(item.own_round)
        for seat in range(item.seats):
            self.reserves[seat] = self._best_prices[self._kind(item, seat)].at_least(item.reserve)

    def virtual(self, item: Item, seat: int, bid: float) -> float:
        """Return the virtual value of a bid that reaches its seat's reserve."""
        return self._virtuals[self._kind(item, seat)].at(bid)

    def least_bid(self, item: Item, seat: int, virtual: float, wins_ties: bool) -> float:
        """Return the least bid that beats a rival's virtual value."""
        return self._virtuals[self._kind(item, seat)].least_bid(virtual, wins_ties)

    def _kind(self, item: Item, seat: int) -> int:
        return self._kinds[self._stage, min(item.bidders[seat], self._last_column)]


class ContextualRanking:
    """The same from features. A virtual value is ⟨σ, ζ⟩ plus that of the noise, and at the bound it is 1."""

    def __init__(self, belief: ContextualEstimate, facts: Facts) -> None:
        self._belief = belief
        self._noises = [VirtualValue(law, of_noise=True) for law in belief.laws]
        self.reserves, self._shares = np.zeros(facts.seats), np.zeros(facts.seats)

    def least_reserve(self, item: Item) -> float:
        least = math.inf if item.seats else item.reserve
        for seat in range(item.seats):
            least = min(least, self._belief.reserve(item, seat, item.reserve))
        return least

    def prepare(self, item: Item) -> None:
        for seat in range(item.seats):
            self.reserves[seat] = self._belief.reserve(item, seat, item.reserve)
            self._shares[seat] = self._belief.share_of(item, seat, True)

    def virtual(self, item: Item, seat: int, bid: float) -> float:
        if bid >= item.bound:
            return 1.0
        share = self._shares[seat]
        return min(share + self._noises[item.state].at(bid / item.bound - share + _ROUNDING), 1.0)

    def least_bid(self, item: Item, seat: int, virtual: float, wins_ties: bool) -> float:
        share, noise = self._shares[seat], self._noises[item.state]
        needed = virtual - share + (-_ROUNDING if wins_ties else _ROUNDING)
        # Below the start of its line, the noise's virtual value is flat.
        if needed <= noise.at(-math.inf):
            return 0.0
        return item.bound * min(share + noise.least_bid(needed, wins_ties), 1.0)


class ScaledRanking:
    """The same where each value is a known scale times a factor, and so is its virtual value."""

    def __init__(self, belief: ScaledEstimate, facts: Facts) -> None:
        self._belief = belief
        self.reserves, self._scales = np.zeros(facts.seats), np.zeros(facts.seats)
        self.read_factors()

    def read_factors(self) -> None:
        """Take in the belief's distribution of factors, as it now stands."""
        self._line = ChangingVirtualValue(read_laws("prior", self._belief.factors)[0])

    def least_reserve(self, item: Item) -> float:
        self.prepare(item)
        return self.reserves[: item.seats].min() if item.seats else item.reserve

    def prepare(self, item: Item) -> None:
        self._belief.read_scales(item)
        for seat in range(item.seats):
            self.reserves[seat] = self._belief.reserve_of(seat, max(item.reserve, 0.0))
            self._scales[seat] = math.exp(self._belief.scales[seat])

    def virtual(self, item: Item, seat: int, bid: float) -> float:
        scale = self._scales[seat]
        return scale * self._line.at(bid / scale * (1.0 + _ROUNDING)) if scale > 0.0 else bid

    def least_bid(self, item: Item, seat: int, virtual: float, wins_ties: bool) -> float:
        scale = self._scales[seat]
        if scale <= 0.0 or virtual < 0.0:
            return virtual
        needed = virtual / scale * (1.0 - _ROUNDING if wins_ties else 1.0 + _ROUNDING)
        return scale * self._line.least_bid(needed, wins_ties)
