"""Does `equilibrium` find the equilibria that theory knows?"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import stats

from gavelsim.agents import AllPay, CoreSelecting, FirstPrice, PackageVCG, RiskAverse, SecondPrice, Truthful
from gavelsim.markets import LLG, AffiliatedValues, CommonValues, PrivateValues
from gavelsim.scenarios import Equilibrium, audit, equilibrium
from gavelsim.simulator import Floats, Guarantees, Mechanism, Scenario, highest

from .claim import Claim

TITLE = "Equilibria"

UNIFORM = stats.uniform()
RUNS, ROUNDS = 10, 400_000
LLG_BIDS = (*[lambda v: np.maximum(0, v - (3 - math.sqrt(8)))] * 2, lambda v: v)


@dataclass
class SplitTheDifference(Mechanism):
    """The tutorial's rule."""

    reserve: float = 0.0

    guarantees = Guarantees(truthful=True, rational="round")

    def clear(self, item, bids, outcome):
        winner, best, second = highest(bids, self.random)
        if best >= self.reserve:
            outcome.allocation[winner] = 1.0
            outcome.payment[winner] = (best + max(second, self.reserve)) / 2


def claims() -> Iterator[Claim]:
    two, three, uniform = [Truthful()] * 2, [Truthful()] * 3, PrivateValues(UNIFORM)
    yield _known(
        "First price, U[0, 1] against U[0, 2]: bids v ÷ (1 + √(1 ∓ 0.75v²))",
        Scenario(PrivateValues([UNIFORM, stats.uniform(0, 2)]), FirstPrice(), two),
        0.459005,
        lambda v: v / (1 + np.sqrt(1 - 0.75 * v**2)),
        lambda v: v / (1 + np.sqrt(1 + 0.75 * v**2)),
    )
    yield _kaplan_and_zamir()
    for n, r in ((2, 0.5), (4, 0.3)):
        share = (n - 1) / (n - 1 + r)
        yield _known(
            f"First price, {n} uniform bidders with utility xʳ, r = {r}: bids v(n − 1)/(n − 1 + r)",
            Scenario(uniform, FirstPrice(), [RiskAverse(r)] * n),
            share * n / (n + 1),
            lambda v, share=share: share * v,
        )
    for n in (2, 5):
        yield _known(
            f"All-pay, {n} uniform bidders: bids (n − 1)vⁿ/n",
            Scenario(uniform, AllPay(), [Truthful()] * n),
            (n - 1) / (n + 1),
            lambda v, n=n: (n - 1) * v**n / n,
        )
    affiliated = AffiliatedValues(own=UNIFORM, shared=UNIFORM)
    yield _known(
        "Affiliated values, first price: bids 2x/3",
        Scenario(affiliated, FirstPrice(), two),
        7 / 9,
        lambda x: 2 * x / 3,
    )
    yield _known(
        "Affiliated values, second price: bids x",
        Scenario(affiliated, SecondPrice(), two),
        5 / 6,
        lambda x: x,
    )
    yield _known(
        "Mineral rights, three bidders at second price: bids 2x/(2 + x)",
        Scenario(CommonValues(UNIFORM, stats.uniform(0, 2), relative=True), SecondPrice(), three),
        0.36447,
        lambda x: 2 * x / (2 + x),
    )
    yield _known(
        "LLG under the core rule: locals bid max(0, v − (3 − √8)), and the global bidder its value",
        Scenario(LLG(), CoreSelecting(), three),
        0.5327,
        *LLG_BIDS,
    )
    yield _known("LLG under VCG: bids v", Scenario(LLG(), PackageVCG(), three), 7 / 12, lambda v: v)
    split = Scenario(uniform, SplitTheDifference(), three)
    yield _known("The tutorial's rule earns what second price does: bids 4v/5", split, 0.5, lambda v: 0.8 * v)
    yield _audited(equilibrium(split))


def bid_error(found: Equilibrium, *formulas: Callable[[Floats], Floats]) -> float:
    """Return the largest root mean square error of any bidder's bids in a run. The last formula repeats."""
    bids = found.scenario.run(20_000, seed=1, engine="eager").table("bids")
    errors = [
        math.sqrt(np.mean((own["bid"] - formulas[min(bidder, len(formulas) - 1)](own["value"])) ** 2))
        for bidder, own in bids.groupby("bidder")
    ]
    return max(errors)


def _revenues(found: Equilibrium) -> Floats:
    runs = (found.scenario.start(ROUNDS, seed, engine="compiled").finish() for seed in range(RUNS))
    return np.array([run.summary.revenue / ROUNDS for run in runs])


def _epsilon(found: Equilibrium) -> tuple[str, bool]:
    shares = found.bidders[["epsilon", "epsilon_high"]].div(found.bidders["utility"], axis=0).max()
    return f"ε {shares['epsilon']:.2%} of utility (at most {shares['epsilon_high']:.2%})", shares[
        "epsilon"
    ] < 0.005


def _known(
    statement: str, scenario: Scenario, revenue: float, *formulas: Callable[[Floats], Floats]
) -> Claim:
    found = equilibrium(scenario)
    revenues, error, (epsilon, is_small) = _revenues(found), bid_error(found, *formulas), _epsilon(found)
    return Claim(
        statement,
        "closed form",
        f"revenue {revenue:.5g}",
        f"revenue {revenues.mean():.5g}; bids off by {error:.4f} (root mean square); {epsilon}",
        f"{stats.sem(revenues):.2g}",
        bool(abs(revenues.mean() / revenue - 1) < 0.005 and error < 0.003 and is_small),
    )


def _kaplan_and_zamir() -> Claim:
    market = PrivateValues([stats.uniform(0, 5), stats.uniform(6, 1)])
    found = equilibrium(Scenario(market, FirstPrice(), [Truthful()] * 2))
    revenues, (epsilon, is_small) = _revenues(found), _epsilon(found)
    return Claim(
        "First price, U[0, 5] against U[6, 7]: no bidder gains much by deviating",
        "Kaplan and Zamir",
        "ε under 0.5%; one of several equilibria has revenue 3.991",
        f"{epsilon}; revenue {revenues.mean():.4g}",
        f"{stats.sem(revenues):.2g}",
        bool(is_small),
    )


def _audited(found: Equilibrium) -> Claim:
    lie = audit(found.scenario, rounds=20_000).best_lie
    return Claim(
        "An audit of that equilibrium finds no lie worth more than ε",
        "gavelsim",
        f"at most {found.epsilon:.2g}",
        f"the best lie gains {lie.gain:.2g} ({lie.ci_low:.2g} to {lie.ci_high:.2g})"
        if lie
        else "no lie gains",
        "as shown",
        not lie or lie.gain <= found.epsilon,
    )
