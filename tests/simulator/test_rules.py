import math
from dataclasses import dataclass

import pytest
from helpers import uniform_auction

from gavelsim.agents import SecondPrice, Truthful
from gavelsim.simulator import AgentError, Bidder, InputError, Mechanism, open_run


@dataclass
class Glitch(Bidder):
    bad: float

    def bid(self, item, value):
        return self.bad if item.round == 700 else value


@dataclass
class Generous(Mechanism):
    share: float = 0.5
    charge: float = 0.0

    def clear(self, item, bids, outcome):
        outcome.allocation[0], outcome.payment[0] = 0.5, 1.0
        if item.round == 700:
            item.supply = 99.0
            outcome.allocation[1], outcome.payment[1] = self.share, self.charge


@pytest.mark.parametrize("engine", ["messages", "compiled"])
@pytest.mark.parametrize(
    ("mechanism", "bid", "message"),
    [
        (Generous(), math.nan, r"bob \(Glitch\) bid nan in round 700"),
        (Generous(), math.inf, r"bob \(Glitch\) bid inf in round 700"),
        (Generous(share=0.6), 0, "Generous allocated 1.1 in round 700, more than the supply of 1"),
        (Generous(share=-0.1), 0, "Generous allocated -0.1 to bob in round 700"),
        (Generous(share=math.nan), 0, "Generous allocated nan to bob in round 700"),
        (Generous(charge=math.nan), 0, "Generous charged nan to bob in round 700"),
    ],
)
def test_a_foul_stops_the_run_and_leaves_the_log_readable(tmp_path, engine, mechanism, bid, message):
    with pytest.raises(AgentError, match=message):
        uniform_auction(mechanism, {"ann": Truthful(), "bob": Glitch(bid)}).run(
            900, 1, tmp_path, engine=engine
        )
    run = open_run(tmp_path)
    assert (run.summary.rounds, run.summary.revenue, run.summary.finished) == (700, 700, False)
    assert len(run.table("bids")) == 1_400
    assert "round 700" in run.summary.error


def test_the_log_of_a_stopped_run_without_a_folder_comes_with_the_error():
    with pytest.raises(AgentError) as stopped:
        uniform_auction(bidders=[Glitch(None)]).run(900, seed=1)
    assert len(stopped.value.run.table("rounds")) == 700


class SellsUnits(SecondPrice):
    sells = ("units",)


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        (lambda: uniform_auction(SecondPrice), "make one, as in SecondPrice()"),
        (lambda: uniform_auction(Truthful()), "must derive from Mechanism"),
        (lambda: uniform_auction(Mechanism()), "has no method clear"),
        (lambda: uniform_auction(bidders=[]), "0 bidders"),
        (lambda: uniform_auction(bidders=1_000_001), "needs 1 to 1,000,000"),
        (lambda: uniform_auction(bidders=10_001).run(1, 1), "10,000 if all take part"),
        (lambda: uniform_auction(bidders=Truthful()), "must be a list"),
        (lambda: uniform_auction(discount=1.5), "discount is 1.5"),
        (lambda: uniform_auction(SellsUnits()).run(5, 1), "SellsUnits does not fit PrivateValues"),
        (lambda: uniform_auction().run(0, 1), "rounds is 0"),
        (lambda: uniform_auction().run(2.5, 1), "rounds is 2.5"),
        (lambda: uniform_auction().run(5, None), "seed is None"),
        (lambda: uniform_auction().run(5, 1, log="all"), "log is 'all'"),
        (lambda: uniform_auction().run(5, 1, engine="fast"), "engine is 'fast'"),
        (lambda: uniform_auction().run(1e14, 1), r"needs about [\d,.]+ GB"),
    ],
)
def test_bad_input_is_refused_with_its_cause(attempt, cause):
    with pytest.raises(InputError, match=cause):
        attempt()
