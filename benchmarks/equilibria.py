"""Equilibria: the whole search and the measurement of ε, compiling apart."""

from collections.abc import Iterator

from baselines import plain_simpy
from scipy import stats
from timing import Row, rates

from gavelsim.agents import FirstPrice, Truthful
from gavelsim.markets import PrivateValues
from gavelsim.scenarios import equilibrium
from gavelsim.simulator import Scenario

SIMPY_ROUNDS = 20_000


def first_price(work: str, tops: list[float], target: int, repeats: int) -> Row:
    """Time uniform bidders with these highest values, in rounds of the plain SimPy model."""
    market = PrivateValues([stats.uniform(0, top) for top in tops])
    scenario = Scenario(market, FirstPrice(), [Truthful()] * len(tops))
    found = equilibrium(scenario)
    ours, simpy = rates((lambda _: equilibrium(scenario), 1), (plain_simpy, SIMPY_ROUNDS), repeats=repeats)
    return Row(
        work,
        f"{1 / ours:.2f} s, or {round(simpy / ours, -2):,.0f} rounds of plain SimPy",
        f"{target:,} rounds",
        simpy / ours <= target,
        f"ε is {found.relative_epsilon:.2%} of utility",
    )


def measure() -> Iterator[Row]:
    yield first_price("Two unequal bidders at first price", [1, 2], 20_000, 5)
    yield first_price("Ten bidders of three kinds at first price", [1] * 4 + [1.5] * 3 + [2] * 3, 500_000, 2)
