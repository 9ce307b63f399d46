"""Agents with memories of their own come back from a checkpoint, and take changes in mid-run."""

from dataclasses import replace

import pytest
from helpers import assert_same_log
from scipy import stats

from gavelsim.agents import EXP3, AscendingClock, Entrant, FirstPrice, Hedge, Pacing, QLearner, Truthful
from gavelsim.markets import ClickValues, CorrelatedValues
from gavelsim.scenarios.gallery import permit_trading, permits
from gavelsim.simulator import Link, Scenario

GRID = [0.2, 0.5, 0.8]
SLOW = Link(latency=1.25)
DRIFTING = CorrelatedValues(stats.uniform(), correlation=0.3, persistence=0.95)
LEARNERS = [Entrant(Pacing(5, 100), leaves=0.1, returns=0.2), QLearner(GRID), EXP3(GRID), Hedge(GRID)]
SCENARIOS = {
    "permits": permits.scenario(),
    "permit trading": permit_trading.scenario(decline=1.0),
    "overlapping clocks": Scenario(DRIFTING, AscendingClock(0.25), [Truthful()] * 2, network=SLOW),
    "learners": Scenario(ClickValues(1, stats.uniform()), FirstPrice(), LEARNERS, network=SLOW),
}


@pytest.mark.parametrize("first", [256, 300])
@pytest.mark.parametrize("name", SCENARIOS)
def test_an_extended_run_equals_an_unbroken_one(name, first, tmp_path):
    scenario = SCENARIOS[name]
    scenario.run(first, seed=1, out=tmp_path / "run")
    assert_same_log(scenario.resume(tmp_path / "run", 530), scenario.run(530, seed=1))


def test_a_shock_to_the_firms_holds_from_the_next_round():
    def shock(sim):
        yield sim.env.timeout(9.5)
        sim.market.distribution, sim.market.abatement = 200, 10

    calm, shocked = (
        replace(permits.scenario(), processes=processes).run(20, seed=1).table("rounds")
        for processes in ([], [shock])
    )
    assert shocked[:10].equals(calm[:10])
    assert (shocked.emitted + shocked.abated)[10:].tolist() == pytest.approx([1_200] * 10)
    assert shocked.short[10:].sum() == 0
