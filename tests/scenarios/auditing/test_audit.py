import json
from dataclasses import dataclass, replace

import numpy as np
import pytest
from helpers import assert_engines_agree
from hypothesis import given
from hypothesis import strategies as st
from reproduce import audits
from scipy import stats

from gavelsim.agents import (
    BankAccount,
    DynamicVCG,
    FirstPrice,
    LearningVCG,
    PositionVCG,
    SecondPrice,
    Shading,
    Truthful,
    UniformPrice,
)
from gavelsim.markets import (
    AdMarket,
    ClickValues,
    MarkovMarket,
    PositionValues,
    PrivateValues,
    UnitValues,
    commons_market,
)
from gavelsim.scenarios import auditing, replay_scenario
from gavelsim.scenarios.auditing import Liar
from gavelsim.scenarios.auditing.evidence import detectable, limits
from gavelsim.scenarios.auditing.planted import OverdraftAccount, planted_faults
from gavelsim.scenarios.catalog import load_scenario
from gavelsim.simulator import Facts, Guarantees, InputError, Item, Scenario

UNIFORM = PrivateValues(stats.uniform())
TWO = Scenario(UNIFORM, SecondPrice(), [Truthful()] * 2)
BANK = Scenario(UNIFORM, BankAccount(stats.uniform()), [Truthful()])
COMMONS = Scenario(commons_market(), DynamicVCG(), [Truthful()] * 2)
WITHIN, ACROSS = "lies within rounds", "lies across rounds"
FIRST_PRICE, RATCHET, CLIPPED, OVERDRAFT = planted_faults().values()


def audit(*arguments, **settings):
    brief = {"rounds": 60, "lies": 3, "replicates": 10, "engine": "messages", "bidders": [0]}
    return auditing.audit(*arguments, **brief | settings)


def faults(result):
    return [check.name for check in result.faults]


def test_against_first_price_the_best_lie_is_half_the_value_and_gains_a_twelfth():
    result = audit(FIRST_PRICE, rounds=200, lies=5)
    lie = result.best_lie
    assert faults(result) == [WITHIN, ACROSS]
    assert lie.liar.factor == pytest.approx(0.5, abs=0.13)
    gain = lie.liar.factor * (1 - lie.liar.factor) / 3
    assert 0 < lie.ci_low < gain < lie.ci_high
    assert lie.scenario.run(2000, seed=1).summary.utilities[0] / 2000 == pytest.approx(gain, abs=0.015)


def test_a_lie_against_a_mechanism_that_never_claimed_truthfulness_is_no_fault():
    result = audit(TWO, FirstPrice())
    assert result.checks[WITHIN].verdict == "found, allowed" and not result.faults
    assert WITHIN in faults(audit(TWO, FirstPrice(), guarantees=Guarantees(truthful=True)))


def test_a_later_rent_that_depends_on_todays_bid_is_gamed_across_rounds():
    result = audit(RATCHET, rounds=100, lies=4, replicates=20)
    lie = result.checks[ACROSS].lie
    assert ACROSS in faults(result)
    assert lie.liar.every == 2 and lie.while_lying < lie.gain / 2


def test_clipping_vcg_payments_at_zero_rewards_overstating():
    assert WITHIN in faults(audit(CLIPPED, rounds=200, bidders=["light user"]))


def test_a_fee_above_the_balance_leaves_a_truthful_buyer_at_a_loss():
    assert "loss on a path" in faults(audit(OVERDRAFT))
    deep = OverdraftAccount(stats.uniform(), overdraft=0.3)
    assert faults(audit(OVERDRAFT, deep)) == ["loss on a path", "uncovered balance"]


@pytest.mark.parametrize(
    ("scenario", "allowed"),
    [
        (TWO, []),
        (BANK, ["loss in a round"]),
        (COMMONS, ["loss in a round", "loss on a path"]),
        (Scenario(ClickValues(stats.uniform(), 0.1), SecondPrice(), [Truthful()] * 2), []),
        (Scenario(PositionValues(stats.uniform(), [2, 1]), PositionVCG(), [Truthful()] * 3), []),
        (load_scenario("procurement"), []),
    ],
)
def test_a_sound_mechanism_is_not_accused_of_losses_that_it_never_ruled_out(scenario, allowed):
    result = audit(scenario)
    assert not result.faults
    assert [name for name, check in result.checks.items() if check.found] == allowed
    assert result.best_lie.detectable > 0
    assert "not a proof" in " ".join(repr(result).split())


def test_a_gain_on_the_way_to_the_long_run_is_no_fault_of_dynamic_vcg():
    # The first state is never seen again, and there a lie wins an item whose price ignores it.
    transitions = np.zeros((3, 2, 3))
    transitions[0, :, 1] = transitions[1, :, 2] = transitions[2, :, 1] = 1
    rewards = np.array([[[0.9, 0], [0.8, 0], [0.1, 0]], [[0, 0.1], [0, 0.3], [0, 0.6]]])
    scenario = Scenario(MarkovMarket(transitions, rewards, noise=None), DynamicVCG(), [Truthful()] * 2)
    assert not audit(scenario, rounds=41, lies=2, bidders=[1]).faults


def test_a_learner_is_not_held_to_its_limit():
    scenario = Scenario(commons_market(), LearningVCG(), [Truthful()] * 2)
    result = audit(scenario, lies=1, guarantees=Guarantees(truthful=True, rational="long run"))
    assert not result.checks[WITHIN].promised and not result.checks["loss on average"].promised
    assert "concern a limit" in result.notes[0]


def test_demand_reduction_pays_under_a_uniform_price():
    market = UnitValues(stats.uniform(1, 0.1), supply=2, quantities=[1, 1], factors=[1, 0.99])
    result = audit(Scenario(market, UniformPrice(), [Truthful()] * 2), lies=5, keep=[])
    assert result.checks[WITHIN].found and not result.faults


@dataclass
class Taxing(SecondPrice):
    def clear(self, item, bids, outcome):
        self.sell(item, bids, outcome)
        outcome.payment[1] += 0.5


def test_an_entry_fee_is_a_loss_over_every_span_but_a_fault_only_where_promised():
    losses = ["loss in a round", "loss on a path", "loss on average"]
    assert faults(audit(TWO, Taxing())) == losses
    assert faults(audit(TWO, Taxing(), guarantees=Guarantees(rational="long run"))) == losses[2:]
    assert faults(audit(TWO, Taxing(), keep=[1])) == []


def test_rivals_are_truthful_unless_kept():
    scenario = replace(TWO, bidders={"<a>": Shading(9.0), "b": Shading(0.0)})
    assert not audit(scenario).faults
    kept = audit(scenario, keep="b")
    assert "the seller takes 0 a round" in kept.checks["unbalanced books"].detail
    assert "<a>" not in kept._repr_html_() and "&lt;a&gt;" in kept._repr_html_()
    assert json.loads(json.dumps(kept.to_dict(), allow_nan=False))["best_lie"]["bidder"] == "<a>"
    assert kept.table().verdict.unique().tolist() == ["none found"]


@dataclass
class Overselling(SecondPrice):
    """Gives everyone the item when some bid is at least `at`."""

    at: float = 1.0

    def clear(self, item, bids, outcome):
        self.sell(item, bids, outcome)
        if bids.max() >= self.at:
            outcome.allocation[:] = 1.0


@dataclass
class Stacking(PositionVCG):
    def clear(self, item, bids, outcome):
        outcome.allocation[0] = 3.0


def test_an_infeasible_outcome_is_a_fault_even_if_only_a_lie_brings_it_about():
    (honest,), (provoked,) = (audit(TWO, Overselling(at=at)).faults for at in (0.5, 1.0))
    assert "more than the supply" in honest.detail
    assert provoked.name == honest.name and provoked.detail.startswith("when bidder 0 bids")
    (stacked,) = audit(Scenario(PositionValues(stats.uniform(), [2, 1]), Stacking(), [Truthful()] * 2)).faults
    assert "got 3 clicks, and as many slots bring 2" in stacked.detail


class Skimming(PrivateValues):
    def annotate(self, name, table):
        if name != "rounds":
            return table
        return table.set_column(
            table.column_names.index("revenue"), "revenue", [0.99 * table["revenue"].to_numpy()]
        )


def test_books_that_do_not_balance_are_a_fault():
    (fault,) = audit(replace(TWO, market=Skimming(stats.uniform()))).faults
    assert "payments of round 0 are not its revenue" in fault.detail


@pytest.mark.parametrize("truthful", [False, True])
@pytest.mark.parametrize("bidder", [None, "who"])
def test_a_replay_is_checked_as_far_as_its_bids_allow(tmp_path, truthful, bidder):
    (file := tmp_path / "bids.csv").write_text("lot,who,bid\n1,ann,3\n1,bo,2\n2,,5\n2,,1\n3,bo,4\n3,cy,6\n")
    scenario = replay_scenario(file, auction="lot", bid="bid", bidder=bidder, truthful=truthful)
    checks = audit(scenario, rounds=None, bidders=None).checks
    assert checks[WITHIN].verdict == "not checked"
    assert checks["loss in a round"].verdict == ("none found" if truthful else "not checked")
    assert checks["unbalanced books"].detail.startswith("every sum agrees")


def test_the_same_seed_gives_the_same_audit_and_another_seed_another():
    first, again, other = (audit(TWO, lies=1, seed=seed).to_dict()["checks"] for seed in (1, 1, 2))
    assert first == again != other


def test_limits_keep_their_risk_for_a_lie_that_usually_gains_and_rarely_loses_much():
    gains = 1 - np.random.default_rng(0).exponential(size=(40, 20_000))
    students = stats.ttest_1samp(gains, 0, alternative="greater").pvalue < 0.01
    assert students.mean() > 0.025
    assert (limits(gains, 0.01)[0] > 0).mean() == pytest.approx(0.01, abs=3 * (0.01 / 20_000) ** 0.5)


def test_a_detectable_gain_is_confirmed_about_four_times_in_five():
    gains = np.random.default_rng(0).normal(detectable(2.0, 40, 0.003), 2.0, size=(40, 5_000))
    assert (limits(gains, 0.003)[0] > 0).mean() == pytest.approx(0.8, abs=0.04)


@given(st.floats(0, 3), st.floats(-2, 2), st.floats(0, 1))
def test_a_false_bid_stays_between_zero_and_the_bound(factor, shift, value):
    liar = Liar(factor=factor, shift=shift)
    liar.start(Facts(bidders=1), 0)
    assert 0 <= liar.bid(Item(0, 0.0, 0, 1, np.arange(1), np.zeros(0), bound=1.0), value) <= 1


def test_liars_bid_alike_on_both_engines():
    liars = [
        Liar(factor=0.5, low=0.3, every=2, stop=900),
        Liar(quantity=0.5, first=7),
        Liar(silent=True, high=0.5),
    ]
    market = UnitValues(stats.uniform(), supply=3, quantities=[1, 2])
    assert_engines_agree(Scenario(market, UniformPrice(), liars), rounds=1000)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"bidders": ["carol"]}, "the bidders are bidder 0, bidder 1"),
        ({"bidders": [2]}, "from 0 to 1"),
        ({"keep": [0]}, "keeps its strategy"),
        ({"guarantees": Guarantees(rational="always")}, "where rational is"),
        ({"engine": "fast"}, "engine is 'fast'"),
        ({"error_rate": 5}, "error_rate is 5"),
        ({"replicates": 2}, "replicates is 2"),
        ({"rounds": 10**9}, "the most is 50,000,000"),
    ],
)
def test_a_mistake_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        audit(TWO, **settings)


@pytest.mark.slow
def test_default_audits_catch_every_planted_fault():
    assert [claim for claim in audits.claims() if not claim.holds] == []


@pytest.mark.slow
@pytest.mark.parametrize(
    "scenario", [TWO, BANK, COMMONS], ids=["second price", "bank account", "dynamic VCG"]
)
def test_audits_on_100_seeds_accuse_a_sound_mechanism_no_more_often_than_their_error_rate(scenario):
    # A short search saves time. The bound doesn't depend on it, since its pick is tested on fresh seeds.
    results = [
        auditing.audit(scenario, seed=seed, bidders=[seed % len(scenario.bidders)], lies=2, replicates=10)
        for seed in range(100)
    ]
    assert sum(bool(each.faults) for each in results) <= 100 * results[0].error_rate


def test_no_note_says_that_lies_were_tried_where_none_were():
    market = AdMarket({"advertiser": list("abc"), "conversion": 0.1, "reach": 0.5})
    result = audit(Scenario(market, SecondPrice(), [Truthful()]), rounds=10, replicates=10, engine="messages")
    assert result.checks[WITHIN].found is None and "Lies were tried" not in str(result)
    assert "Lies were tried by bidder 0," in str(audit(TWO))
