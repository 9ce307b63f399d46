"""Mechanism 1 of Deng, Lahaie and Mirrokni (2019), and its variant for goods that cannot be divided."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from gavelsim.simulator import Facts, Item, meets

from .accounts import AccountMechanism
from .phases import check_exploration


@dataclass
class BankAccount(AccountMechanism):
    """Blend a gift, a posted price with an entry fee, and the monopoly price, a third of each.

    The gift fills the buyer's balance, and the balance pays the fee. The price leaves the buyer an expected
    surplus equal to the fee, so a balance is worth nothing to her and she has no reason to lie. In the long
    run it earns (μ + M)/3 a round, which **beats the monopoly price's M only if the mean value μ exceeds
    2M**. Several buyers meet in a second-price auction, with weights 2/5, 2/5 and 1/5.

    Args:
        prior: A SciPy distribution, a sample of past bids, a list with one for each buyer, or a `Prior`
            such as `PreferenceLearner()`.
        exploration: λ, the weight of a uniformly random price that makes lies costly; or "decaying".
        delay: The simulated time that a learner takes to fit.
    """

    prior: Any
    exploration: float | str = 0.0
    _: KW_ONLY
    delay: float = 0.0

    def __post_init__(self) -> None:
        self.exploration = check_exploration(self.exploration)
        self.read_prior()

    def start(self, facts: Facts) -> None:
        self.start_accounts(facts, self.exploration)
        self._share, self._fee_per_balance = (1 / 3, 3.0) if self.lone else (2 / 5, 2.5)

    def offer(self, balance: float) -> tuple[float, float, float]:
        fee = min(self._fee_per_balance * balance, self.belief.mean)
        return fee, self.belief.price_leaving(fee), self.belief.monopoly_price()

    def trade(
        self, bid: float, to_beat: float, fee: float, price: float, monopoly_price: float
    ) -> tuple[float, float, float]:
        share, rest = self._share, 1.0 - 2.0 * self._share
        allocation, payment, deposit = 0.0, share * fee, -share * fee
        if meets(bid, to_beat):
            posted, posted_payment = sale(bid, max(price, to_beat))
            monopoly, monopoly_payment = sale(bid, max(monopoly_price, to_beat))
            allocation = share * (1.0 + posted) + rest * monopoly
            payment += share * (to_beat + posted_payment) + rest * monopoly_payment
            deposit += share * (bid - to_beat)
        allocation, payment = self.blend(bid, to_beat, allocation, payment)
        return allocation, payment, (1.0 - self.phases.exploration) * deposit

    def long_run_revenue(self, mean: Any, monopoly_revenue: Any, monopoly_surplus: Any) -> Any:
        """Return what a round earns from a lone buyer in the end, at λ = 0, given her μ, M and G(r*)."""
        return (mean + monopoly_revenue) / 3


@dataclass
class DrawnBankAccount(BankAccount):
    """`BankAccount` for goods that cannot be divided: each round runs one part, drawn in secret.

    A gift is deposited whole, and the fee is at most the balance itself, so a truthful buyer is still never
    at a loss. The fee is charged only when its part is drawn. This variant is not in the paper.
    """

    def start(self, facts: Facts) -> None:
        super().start(facts)
        self._fee_per_balance = 1.0
        self.steady = False
        self._exploring, self._draw = False, 0.0

    def prepare(self, item: Item) -> None:
        self.phases.begins(item.own_round)
        self._exploring = self.random.uniform() < self.phases.exploration
        self._draw = self.random.uniform()

    def trade(
        self, bid: float, to_beat: float, fee: float, price: float, monopoly_price: float
    ) -> tuple[float, float, float]:
        if self._exploring:
            sold, payment = sale(bid, max(self._draw * self._ceiling, to_beat))
            return sold, payment, 0.0
        if self._draw < self._share:
            sold, payment = sale(bid, to_beat)
            return sold, payment, max(bid - to_beat, 0.0)
        if self._draw < 2.0 * self._share:
            sold, payment = sale(bid, max(price, to_beat))
            return sold, fee + payment, -fee
        sold, payment = sale(bid, max(monopoly_price, to_beat))
        return sold, payment, 0.0


def sale(bid: float, price: float) -> tuple[float, float]:
    """Return the allocation and the payment at a posted price."""
    sold = 1.0 * meets(bid, price)
    # A product, since random bids would mispredict a branch. The limits keep infinities out of it.
    return sold, sold * max(min(price, bid), 0.0)
