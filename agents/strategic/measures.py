"""What lying achieves, measured against the truth on the same values."""

import math
from dataclasses import dataclass, replace

from gavelsim.agents.basic import Truthful
from gavelsim.simulator import InputError, Scenario, check_count, check_number


@dataclass(frozen=True)
class Lies:
    """A strategic buyer's run beside a truthful one's. All but the largest misreport are means a round.

    Attributes:
        misreport: The distance from bid to value, with a bid counted from 0 to the bound, and silence as 0.
        largest_misreport: The greatest such distance.
        lies: The chance that a misreport flips the one bit that the learner keeps of a bid. It is NaN
            where values have no bound, since the bit is drawn up to one.
        buyer_gain: Her utility less the truthful buyer's, undiscounted.
        seller_loss: The revenue from the truthful buyer less that from her.
    """

    misreport: float
    largest_misreport: float
    lies: float
    buyer_gain: float
    seller_loss: float


def measure_lies(scenario: Scenario, rounds: int, seed: int) -> Lies:
    """Run a scenario with one buyer twice on the same seed: as it is, and with that buyer truthful."""
    rounds = check_count("rounds", rounds, low=1)
    if len(scenario.bidders) != 1:
        raise InputError(f"measure_lies needs one buyer, but the scenario has {len(scenario.bidders)}")
    strategic = scenario.run(rounds, seed)
    truthful = replace(scenario, bidders=[Truthful()]).run(rounds, seed, log="series").summary
    summary = strategic.summary
    if summary.utilities is None or truthful.utilities is None:
        raise InputError("measure_lies needs the buyer's values, but this market knows only recorded bids")
    had_a_say = "status != 'not called'" if "status" in strategic.sql("from bids limit 0") else "true"
    misreport, largest, lies = strategic.sql(
        f"""
        select avg(distance), max(distance), avg(if(bound = 0, 0, distance / bound)) from (
            select abs(least(greatest(coalesce(bid, 0), 0), bound) - greatest(value, 0)) as distance, bound
            from bids join rounds using (round) where {had_a_say}
        )
        """
    ).iloc[0]
    return Lies(
        float(misreport),
        float(largest),
        float(lies),
        buyer_gain=(summary.utilities[0] - truthful.utilities[0]) / summary.rounds,
        seller_loss=(truthful.revenue - summary.revenue) / summary.rounds,
    )


def misreport_bound(exploration: float, error: float, discount: float, bound: float = 1.0) -> float:
    """Return η, the paper's limit on a best response's misreport against `BankAccount`. It is loose.

    Args:
        exploration: λ.
        error: Δ, the most by which the seller's estimate of a value is off, as a share of the bound.
        discount: γ.
        bound: a, the same in every round.
    """
    exploration, discount = (
        check_number("exploration", exploration, 0, 1),
        check_number("discount", discount, 0, 1),
    )
    at_stake = 2 * check_number("error", error, low=0) * check_number("bound", bound, low=0) * discount
    if at_stake and (exploration == 0 or discount == 1):
        return math.inf
    return math.sqrt(2 * bound / exploration * at_stake / (1 - discount)) if at_stake else 0.0
