"""The best static price for one buyer."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from gavelsim.agents.priors import PriorMechanism
from gavelsim.simulator import Bids, Facts, Guarantees, InputError, Item, Outcome, meets


@dataclass
class MonopolyPrice(PriorMechanism):
    """Post the price that maximises price × P(value ≥ price). No static mechanism earns more from one buyer.

    Args:
        prior: A SciPy distribution, a sample of past bids or a `Prior`. By default, a `PreferenceLearner()`.
        delay: The simulated time that a learner takes to fit.
    """

    prior: Any = None
    _: KW_ONLY
    delay: float = 0.0

    guarantees = Guarantees(truthful=True, rational="round")

    def __post_init__(self) -> None:
        self.read_prior()

    def start(self, facts: Facts) -> None:
        if facts.bidders != 1:
            raise InputError(
                f"MonopolyPrice sells to one buyer, but there are {facts.bidders:,}: "
                "Myerson is the best static auction for several"
            )
        self.start_prior(facts)

    def open(self, item: Item) -> None:
        item.price = item.reserve = self.belief.reserve(item, 0, max(item.reserve, 0.0))

    def clear(self, item: Item, bids: Bids, outcome: Outcome) -> None:
        if item.seats:
            price = max(item.price, item.reserve)
            sold = meets(bids[0], price)
            outcome.allocation[0] = 1.0 if sold else 0.0
            outcome.payment[0] = price if sold else 0.0
            outcome.feedback[0] = price
            self.belief.observe(item, bids[0])

    def long_run_revenue(self, mean: Any, monopoly_revenue: Any, monopoly_surplus: Any) -> Any:
        """Return what a round earns from a buyer, given her μ, M and G(r*)."""
        return monopoly_revenue
