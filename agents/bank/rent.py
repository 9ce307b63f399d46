"""A bank account that leaves the buyer a constant rent. It is not in the paper."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from gavelsim.simulator import Facts, InputError, Item, check_number

from .accounts import AccountMechanism
from .bank_account import sale
from .phases import DECAYING, check_exploration


@dataclass
class RentAccount(AccountMechanism):
    """Leave the buyer the same expected utility each round, and collect the rest.

    Truthful because a bid cannot change later rents; individually rational because the fee never exceeds
    what the buyer has already gained. Several buyers meet in a second-price auction with personal reserves.

    Args:
        prior: A SciPy distribution, a sample of past bids, a list with one for each buyer, or a `Prior`.
            By default, a `PreferenceLearner()`.
        rent: κ, the rent as a share of the mean value. A small one earns more over a long horizon, and can
            earn less over a short one. By default the rent is what the monopoly price would leave. With
            a right prior and no exploration, the account then never earns less than that price on average.
        exploration: λ, the weight of a uniformly random price that makes lies costly. By default
            "decaying" with a learner, and 0 without.
        warm_up: No fee is charged in the first `warm_up`·ℓ^(5/6) rounds of a phase of ℓ rounds. By default
            0.1 with a learner, and 0 without.
        delay: The simulated time that a learner takes to fit.
    """

    prior: Any = None
    rent: float | None = None
    _: KW_ONLY
    exploration: float | str | None = None
    warm_up: float | None = None
    delay: float = 0.0

    def __post_init__(self) -> None:
        if self.rent is not None:
            self.rent = check_number("rent", self.rent, 0, 1)
        if self.rent == 0:
            raise InputError("rent is 0: the balance would never grow, so give a share of the mean above 0")
        if self.exploration is not None:
            self.exploration = check_exploration(self.exploration)
        if self.warm_up is not None:
            self.warm_up = check_number("warm_up", self.warm_up, low=0)
        self.read_prior()

    def start(self, facts: Facts) -> None:
        exploration, warm_up = (DECAYING, 0.1) if self.learns else (0.0, 0.0)
        self.start_accounts(facts, exploration if self.exploration is None else self.exploration)
        self._warm_up = warm_up if self.warm_up is None else self.warm_up
        self.steady &= self._warm_up == 0
        self._rent_share = self.rent or 0.0
        self._warm_round, self._warming = 0.0, False

    def prepare(self, item: Item) -> None:
        if self.phases.begins(item.own_round):
            self._warm_round = self.phases.length - 1 + self._warm_up * self.phases.length ** (5 / 6)
        self._warming = item.own_round < self._warm_round

    def offer(self, balance: float) -> tuple[float, float, float]:
        mean = self.belief.mean
        rent = self._rent_share * mean if self._rent_share else min(self.belief.monopoly_surplus(), mean)
        credit = 0.0 if self._warming else balance
        if self._explores and self.phases.exploration < 1.0:
            # Gains and fees both carry the weight 1 − λ of their own round, which rises from phase to phase.
            credit /= 1.0 - self.phases.exploration
        return min(mean - rent, credit), self.belief.price_leaving(credit + rent), 0.0

    def trade(
        self, bid: float, to_beat: float, fee: float, price: float, monopoly_price: float
    ) -> tuple[float, float, float]:
        price = max(price, to_beat)
        sold, payment = sale(bid, price)
        allocation, payment = self.blend(bid, to_beat, sold, fee + payment)
        deposit = max(bid - price, 0.0) - fee
        return allocation, payment, (1.0 - self.phases.exploration) * deposit if self._explores else deposit

    def long_run_revenue(self, mean: Any, monopoly_revenue: Any, monopoly_surplus: Any) -> Any:
        """Return what a round earns from a lone buyer in the end, at λ = 0, given her μ, M and G(r*)."""
        return mean - (self.rent * mean if self.rent else monopoly_surplus)
