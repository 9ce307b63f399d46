"""Does `audit` catch planted faults, and leave sound mechanisms alone?"""

from collections.abc import Iterator

from scipy import stats

from gavelsim.agents import BankAccount, DynamicVCG, SecondPrice, Truthful
from gavelsim.markets import PrivateValues, commons_market
from gavelsim.simulator import Scenario

from ..auditing import audit
from ..auditing.planted import planted_faults
from .claim import Claim

TITLE = "Audits"

SEEDS, ERROR_RATE = 100, 0.01


def caught() -> Iterator[Claim]:
    """Audit each planted fault, at the default settings."""
    for fault, scenario in planted_faults().items():
        faults = audit(scenario).faults
        found = f"{faults[0].name}: {faults[0].detail}" if faults else "no fault"
        yield Claim(f"The audit catches {fault}", "gavelsim", "a fault", found, "as shown", bool(faults))


def spared() -> Iterator[Claim]:
    """Audit sound mechanisms on many seeds.

    The search is cut short to save time. That doesn't bear on the error rate, since whatever lie it
    picks is tested on fresh seeds. The fewest replicates allowed are the hardest case for that test.
    """
    market = PrivateValues(stats.uniform())
    for scenario in (
        Scenario(market, SecondPrice(), [Truthful()] * 2),
        Scenario(market, BankAccount(stats.uniform()), [Truthful()]),
        Scenario(commons_market(), DynamicVCG(), [Truthful()] * 2),
    ):
        audits = [
            audit(
                scenario,
                seed=seed,
                error_rate=ERROR_RATE,
                bidders=[seed % len(scenario.bidders)],
                lies=2,
                replicates=10,
            )
            for seed in range(SEEDS)
        ]
        accused = sum(bool(each.faults) for each in audits)
        yield Claim(
            f"Audits on {SEEDS} seeds accuse {audits[0].mechanism} no more often than their error rate",
            "gavelsim",
            f"at most {ERROR_RATE:.0%}",
            f"{accused} of {SEEDS}",
            "a count",
            accused <= ERROR_RATE * SEEDS,
        )


def claims() -> Iterator[Claim]:
    yield from caught()
    yield from spared()
