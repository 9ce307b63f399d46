"""Why a bank account that draws one of its parts must not keep the published fee."""

from collections.abc import Iterator

import numpy as np
from scipy import stats

from gavelsim.agents import DrawnBankAccount
from gavelsim.agents.optimal.expected import lone_item, started_alone
from gavelsim.simulator import Outcome

from .bank_figures import OURS, agrees
from .claim import Claim

# A first loss after round 30 is too rare to show in these figures.
_PATHS, _ROUNDS = 4_000, 30


class PublishedFee(DrawnBankAccount):
    """Charges min(3·balance, μ), and deposits a gift whole."""

    def offer(self, balance: float) -> tuple[float, float, float]:
        return super().offer(3.0 * balance)


class PublishedFeeAndBalance(PublishedFee):
    """Also moves the balance by (bid − fee)/3, whichever part was drawn."""

    def credit(self, deposit: float, bid: float) -> None:
        super().credit((bid - self.fee) / 3.0, bid)


def drawn_claims() -> Iterator[Claim]:
    """Yield the share of paths on which a truthful buyer's total is ever negative, for each rule."""
    statement = "One part drawn, uniform values: share of paths on which a truthful buyer is ever at a loss"
    yield agrees(f"{statement}, with the published fee and balance", "0.20", _losses(PublishedFeeAndBalance))
    yield agrees("The same, with the published fee and whole deposits", "0.05", _losses(PublishedFee))
    lost = sum(_losses(DrawnBankAccount))
    statement = "The same, with `DrawnBankAccount`'s fee"
    yield Claim(statement, OURS, f"0 of {_PATHS:,}", f"{lost} of {_PATHS:,}", "exact", lost == 0)


def _losses(kind: type[DrawnBankAccount]) -> list[bool]:
    """Play the rounds directly, since setting up so many short runs would take minutes."""
    seller, item = started_alone(kind(stats.uniform())), lone_item(0, 1.0)
    outcome = Outcome(np.zeros(1), np.zeros(1), np.zeros(1))
    values = np.random.default_rng(1).random((_PATHS, _ROUNDS))
    gains = np.empty_like(values)
    for (path, round), value in np.ndenumerate(values):
        if round == 0:
            seller.balance = 0.0
        seller.open(item)
        seller.clear(item, np.array([value]), outcome)
        gains[path, round] = value * outcome.allocation[0] - outcome.payment[0]
    return (gains.cumsum(axis=1).min(axis=1) < -1e-12).tolist()
