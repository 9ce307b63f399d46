"""Do package auctions give the known payments, revenues and welfare?"""

import math
from collections.abc import Iterator

import numpy as np

from gavelsim.agents import CoreSelecting, PackagePayAsBid, PackageVCG, Tabulated, Truthful
from gavelsim.markets import GSVM, LLG, SingleMinded
from gavelsim.simulator import Scenario

from .claim import Claim

TITLE = "Packages"

SHADE = 3 - math.sqrt(8)


def claims() -> Iterator[Claim]:
    yield from _day_and_cramton()
    llg = "LLG, with local values U[0, 1] and a global value U[0, 2]"
    truthful, local = [Truthful()] * 3, Tabulated([SHADE, 1], [0, 1 - SHADE])
    yield _mean(
        f"{llg}: VCG's revenue", "Closed form", Scenario(LLG(), PackageVCG(), truthful), "revenue", 7 / 12
    )
    yield _mean(
        f"{llg}: the core rule's revenue, when locals bid max(0, v − (3 − √8))",
        "Ausubel and Baranov's equilibrium",
        Scenario(LLG(), CoreSelecting(), [local, local, Truthful()]),
        "revenue",
        0.5327,
        known_to=0.00005,
    )
    yield _mean(
        "GSVM: mean optimal welfare",
        "An independent simulation",
        Scenario(GSVM(), PackagePayAsBid(), [Truthful()] * 7),
        "welfare",
        441.5,
        known_to=1.7,
        rounds=10_000,
    )


def _day_and_cramton() -> Iterator[Claim]:
    market = SingleMinded([["A"], ["B"], ["A", "B"], ["A"], ["B"]], [28, 20, 32, 14, 12])
    for name, mechanism, paid in (("VCG", PackageVCG(), [14, 12]), ("core", CoreSelecting(), [17, 15])):
        run = Scenario(market, mechanism, [Truthful()] * 5).run(1, 1)
        welfare, payments = run.table("rounds").welfare[0], run.table("bids").payment.to_numpy()
        yield Claim(
            f"Bids of 28 and 14 for A, 20 and 12 for B, and 32 for both: welfare, and {name} payments",
            "After Day and Cramton (2012)",
            f"48; {paid[0]} and {paid[1]}",
            f"{welfare:g}; {payments[0]:g} and {payments[1]:g}",
            "exact",
            bool(welfare == 48 and np.allclose(payments, [*paid, 0, 0, 0])),
        )


def _mean(
    statement: str,
    source: str,
    scenario: Scenario,
    column: str,
    expected: float,
    known_to: float = 0.0,
    rounds: int = 4_000_000,
) -> Claim:
    """Measure a mean from runs that keep only totals. `known_to` is the error of the expected figure."""
    runs = [scenario.run(rounds // 40, seed, log="series", engine="compiled") for seed in range(40)]
    means = np.array([getattr(run.summary, column) / run.summary.rounds for run in runs])
    mean, error = means.mean(), means.std(ddof=1) / math.sqrt(len(means))
    shown = f"{expected:.4g} ± {known_to:g}" if known_to > error else f"{expected:.4g}"
    holds = abs(mean - expected) <= 3 * math.hypot(error, known_to)
    return Claim(statement, source, shown, f"{mean:.4g}", f"{error:.2g}", bool(holds))
