"""Closed forms and published results of auction theory."""

import math
from collections.abc import Iterator

import numpy as np
from scipy import stats

from gavelsim.agents import (
    GSP,
    FirstPrice,
    FirstPriceEquilibrium,
    Myerson,
    PositionVCG,
    SecondPrice,
    Truthful,
)
from gavelsim.markets import PositionValues, PrivateValues
from gavelsim.scenarios.gallery import cartel, pacing, q_learning, sniping
from gavelsim.simulator import Bidder, Floats, Mechanism, Scenario

from .claim import Claim

TITLE = "Known results of auction theory"

UNIFORM = stats.uniform()
RUNS = 40
MILLION = 1_000_000


def claims() -> Iterator[Claim]:
    """Measure each result afresh."""
    yield from _reserve_prices()
    yield from _revenue_equivalence()
    yield _one_more_bidder()
    yield from _positions()
    yield from _collusion()
    yield from _pacing()
    yield from _talk()


def final_bids(mechanism: str, runs: int) -> Floats:
    """Return the mean of two Q-learners' favourite bids after a million rounds, for each of some seeds."""
    bids = np.empty(runs)
    for seed in range(runs):
        sim = q_learning.scenario(mechanism).start(MILLION, seed, engine="compiled")
        sim.advance(MILLION)
        bids[seed] = np.mean([bidder.favourite for bidder in sim.bidders])
    return bids


def _revenues(mechanism: Mechanism, bidders: list[Bidder], rounds: int = 100_000) -> Floats:
    scenario = Scenario(PrivateValues(UNIFORM), mechanism, bidders)
    runs = (scenario.start(rounds, seed, engine="compiled").finish() for seed in range(RUNS))
    return np.array([run.summary.revenue / rounds for run in runs])


def estimate(statement: str, source: str, expected: float, samples: Floats, shown: str = "") -> Claim:
    """Hold the mean of independent runs to within four standard errors of an exact answer."""
    mean, error = samples.mean(), stats.sem(samples)
    holds = bool(abs(mean - expected) <= 4 * error)
    return Claim(statement, source, shown or f"{expected:.5f}", f"{mean:.5f}", f"{error:.5f}", holds)


def _reserve_prices() -> Iterator[Claim]:
    source = "Myerson (1981)"
    for reserve in 0.25, 0.5, 0.75:
        yield estimate(
            f"Second price with two uniform bidders earns 1/3 + r² − 4r³/3 at the reserve r = {reserve}",
            source,
            1 / 3 + reserve**2 - 4 * reserve**3 / 3,
            _revenues(SecondPrice(reserve), [Truthful()] * 2),
        )
    optimal = _revenues(Myerson(UNIFORM), [Truthful()] * 2)
    yield estimate("The optimal auction earns 5/12 from two uniform bidders", source, 5 / 12, optimal)


def _revenue_equivalence() -> Iterator[Claim]:
    formats = {
        "First price with equilibrium bids": (FirstPrice(), FirstPriceEquilibrium(UNIFORM)),
        "Second price": (SecondPrice(), Truthful()),
    }
    for bidders in 2, 5:
        for name, (mechanism, bidder) in formats.items():
            yield estimate(
                f"{name} earns (n − 1)/(n + 1) from n = {bidders} uniform bidders",
                "Revenue equivalence",
                (bidders - 1) / (bidders + 1),
                _revenues(mechanism, [bidder] * bidders),
            )


def _one_more_bidder() -> Claim:
    gains = _revenues(SecondPrice(), [Truthful()] * 3) - _revenues(Myerson(UNIFORM), [Truthful()] * 2)
    return estimate(
        "A third uniform bidder, with no reserve, earns more than the optimal auction for two",
        "Bulow and Klemperer (1996)",
        1 / 2 - 5 / 12,
        gains,
        shown="1/2 − 5/12 = 0.08333",
    )


def _positions() -> Iterator[Claim]:
    market = PositionValues([10, 4, 2], clicks=[200, 100])
    for name, mechanism, expected in ("GSP", GSP(), [800, 200, 0]), ("VCG", PositionVCG(), [600, 200, 0]):
        payments = list(Scenario(market, mechanism, [Truthful()] * 3).start(1, 1).finish().summary.payments)
        yield Claim(
            f"{name} payments for slots of 200 and 100 clicks, with bids of 10, 4 and 2",
            "Edelman, Ostrovsky and Schwarz (2007)",
            ", ".join(map(str, expected)),
            ", ".join(f"{payment:g}" for payment in payments),
            "exact",
            payments == expected,
        )


def _collusion() -> Iterator[Claim]:
    first, second = final_bids("first-price", 300), final_bids("second-price", 100)
    yield Claim(
        "Two Q-learners who value an item at 1 collude at first price: their final bid",
        "Banchio and Skrzypacz (2022)",
        "below 0.90, the lowest equilibrium bid",
        f"{first.mean():.3f}",
        f"{stats.sem(first):.3f}",
        bool(first.mean() + 4 * stats.sem(first) < 0.9),
    )
    # The published means come to us with no error, so we state the gap and test against a figure with one.
    for name, bids, published, recomputed, error in (
        ("first", first, 0.24, 0.232, 0.006),
        ("second", second, 0.95, 0.946, 0.004),
    ):
        yield Claim(
            f"Their final bid at {name} price, over {len(bids)} runs. Ours less the published {published} "
            f"is {round(bids.mean() - published, 3) + 0:+.3f}, a gap that this row does not test",
            "An independent simulation of the published setting",
            f"{recomputed} ± {error}",
            f"{bids.mean():.3f}",
            f"{stats.sem(bids):.3f}",
            bool(abs(bids.mean() - recomputed) <= 4 * math.hypot(error, stats.sem(bids))),
        )


def _paced(rounds: int, seed: int) -> tuple[float, float, float]:
    """Return the multiplier in mid-run, and utility a round over the middle half and over the whole."""
    sim = pacing.scenario(period=rounds).start(rounds, seed, engine="compiled")
    sim.advance(rounds // 2)
    multiplier = sim.bidders[0].multiplier
    series = sim.finish().table("series").set_index("rounds")
    early, late, whole = (series.utilities[rounds * quarters // 4][0] for quarters in (1, 3, 4))
    return multiplier, (late - early) / (rounds / 2), whole / rounds


def _pacing() -> Iterator[Claim]:
    multipliers, middle, whole = np.transpose([_paced(MILLION, seed) for seed in range(RUNS)])
    source, setting = "Balseiro and Gur (2019)", "Pacing a budget of 1/24 a round against a uniform rival"
    yield estimate(f"{setting}: the multiplier in mid-run", source, 1, multipliers)
    yield estimate(f"{setting}: utility a round in the middle half of 10⁶ rounds", source, 1 / 8, middle)
    # While it finds its multiplier the pacer overspends, so it runs out about √T rounds early.
    short = np.array([_paced(MILLION // 100, RUNS + seed)[2] for seed in range(RUNS)])
    losses = 1 / 8 - whole, (1 / 8 - short) / 10
    (loss, foretold), errors = np.mean(losses, axis=1), stats.sem(losses, axis=1)
    yield Claim(
        f"{setting}: a whole run of T rounds falls short of 1/8 a round, as 1/√T. The shortfall at T = 10⁶",
        source,
        f"a tenth of ours at T = 10⁴: {foretold:.5f} ± {errors[1]:.5f}",
        f"{loss:.5f}",
        f"{errors[0]:.5f}",
        bool(abs(loss - foretold) <= 4 * math.hypot(*errors)),
    )


def _talk() -> Iterator[Claim]:
    def totals(scenario: Scenario) -> Floats:
        """Return each run's revenue, and its first bidder's gain, a round."""
        summaries = (scenario.run(2_000, seed, log="series").summary for seed in range(RUNS))
        return np.array([(each.revenue, each.utilities[0]) for each in summaries]).T / 2_000

    ring = "Two of three uniform bidders who tell each other their values cut second-price revenue from 1/2"
    yield estimate(ring, "Closed form", 5 / 12, totals(cartel.scenario())[0], "5/12")
    source, hard = "After Roth and Ockenfels (2002)", totals(sniping.scenario())[1]
    yield Claim(
        "Against a rival who raises only when outbid, a last-moment bid pays under a hard close",
        source,
        "above the 1/6 of an early bid",
        f"{hard.mean():.5f}",
        f"{stats.sem(hard):.5f}",
        bool(hard.mean() - 1 / 6 > 4 * stats.sem(hard)),
    )
    soft = totals(sniping.scenario(extension=0.05))[1]
    yield estimate("It gains nothing if each bid extends the close", source, 1 / 6, soft, "1/6")
