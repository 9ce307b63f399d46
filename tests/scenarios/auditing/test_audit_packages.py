from dataclasses import dataclass

import numpy as np
import pytest
from helpers import assert_engines_agree
from hypothesis import given
from hypothesis import strategies as st
from package_cases import subsets, synergy
from scipy import integrate, stats

from gavelsim.agents import CoreSelecting, PackagePayAsBid, PackageVCG, Shading, Truthful
from gavelsim.markets import GSVM, LLG, BundleValues, SingleMinded
from gavelsim.scenarios import auditing
from gavelsim.scenarios.auditing import PackageLiar, cost
from gavelsim.scenarios.auditing.wording import in_words
from gavelsim.simulator import (
    Guarantees,
    InputError,
    Item,
    PackageFacts,
    PackageMechanism,
    Packages,
    Scenario,
)

UNIFORM, THREE, WITHIN = stats.uniform(), [Truthful()] * 3, "lies within rounds"
FACTS = PackageFacts(bidders=1, goods=tuple("ABC"), packages=7)


def audit(market, mechanism, strategies=THREE, **settings):
    brief = {"rounds": 30, "lies": 1, "replicates": 10, "engine": "messages", "bidders": [0]}
    return auditing.audit(Scenario(market, mechanism, strategies), **brief | settings)


def test_a_local_bidder_rides_free_under_the_core_rule():
    # It pays min(g, its bid)/2, where g is the global bid, and wins whatever it bids.
    lie = audit(LLG(1.0, UNIFORM), CoreSelecting()).checks[WITHIN].lie
    assert lie.description == "local A bids 0.5 × its value"
    assert 0 < lie.ci_low < 1 / 16 < lie.ci_high


def test_shading_pays_where_winners_pay_their_bids():
    # Against U[0, 2], and beside a local bid of 1/2 on average, v/2 wins with chance (v + 1)/4.
    lie = audit(LLG(), PackagePayAsBid()).checks[WITHIN].lie
    assert 0 < lie.ci_low < integrate.quad(lambda v: v / 2 * (v + 1) / 4, 0, 1)[0] < lie.ci_high


@pytest.mark.parametrize("market", [LLG(), BundleValues(2, synergy, UNIFORM)], ids=["LLG", "two goods"])
def test_no_lie_pays_under_vcg(market):
    result = audit(market, PackageVCG(), rounds=5, lies=4)
    assert all(check.found is False for check in result.checks.values())
    assert result.best_lie.gain <= 1e-12


class BulkFirst(PackageMechanism):
    """One bid wins, by its price times its size, and pays the least that would have won."""

    guarantees = Guarantees(truthful=True, rational="round")

    def clear_packages(self, item, bids, outcome):
        sizes = np.array([len(bids.goods_in(row)) for row in range(bids.count)])
        scores = bids.prices[: bids.count] * sizes
        seat = bids.seats[row := scores.argmax()]
        outcome.won[seat], outcome.payment[seat] = row, np.delete(scores, row).max(initial=0) / sizes[row]


@dataclass
class OwnBidsCount(PackageMechanism):
    """The highest bid wins, and pays the next highest, even if that is the winner's own."""

    guarantees = Guarantees(truthful=True, rational="round")

    def clear_packages(self, item, bids, outcome):
        prices = bids.prices[: bids.count]
        seat = bids.seats[row := prices.argmax()]
        outcome.won[seat], outcome.payment[seat] = row, np.delete(prices, row).max(initial=0)


def test_a_flaw_that_only_a_larger_bundle_exposes():
    market = SingleMinded([["A"], ["A", "B"]], UNIFORM)
    lie = audit(market, BulkFirst(), THREE[:2], lies=2, rounds=60).faults[0].lie
    assert lie.description == "bidder 0 bids its value, but adds {B} to each bid"
    # Its utility in a second-price auction is 1/6, and 1/12 against bids that count double.
    assert lie.ci_low < 1 / 6 - 1 / 12 < lie.ci_high
    utilities = [
        Scenario(market, BulkFirst(), [Shading(factor), Truthful()]).run(200, seed=1).summary.utilities[0]
        for factor in (1, 0.5, 0.9, 1.1, 2)
    ]
    assert utilities[0] == max(utilities)


def test_a_flaw_that_dropping_bundles_exposes():
    market = BundleValues(["A", "B"], lambda bidder, goods, draws: (1 + len(goods)) / (1 + 9 * bidder))
    lie = audit(market, OwnBidsCount(), THREE[:2], lies=4, rounds=2).faults[0].lie
    assert lie.description in ("bidder 0 does not bid on bundles of 1 good", "bidder 0 bids only on {A, B}")
    assert lie.gain == pytest.approx(2 - 0.3)


class Generous(PackageMechanism):
    def clear_packages(self, item, bids, outcome):
        outcome.won[:] = bids.first


def test_a_good_sold_twice_is_a_fault():
    (fault,) = audit(LLG(), Generous()).faults
    assert fault.name == "infeasible outcome" and "another bidder also won" in fault.detail


GOODS = st.sampled_from([(), *subsets(range(3))])


@given(GOODS, st.booleans(), st.integers(0, 3), st.integers(1, 3), GOODS)
def test_a_lie_changes_just_the_bundles_that_it_names(bundle, others, smallest, largest, extra):
    liar = PackageLiar(
        factor=2.0, bundle=bundle, others=others, smallest=smallest, largest=largest, extra=extra
    )
    liar.start(FACTS, 0)
    values, bids = Packages(3), Packages(3)
    for goods in subsets(range(3)):
        values.add(1.0, goods)
    liar.bid_packages(Item(0, 0.0, 0, 1, np.arange(1), np.zeros(0)), values, bids)
    for row, goods in enumerate(subsets(range(3))):
        lies = smallest <= len(goods) <= largest and (not bundle or (goods == bundle) != others)
        expected = (2.0, {*goods, *extra}) if lies else (1.0, set(goods))
        assert (bids.prices[row], set(bids.goods_in(row))) == expected


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"silent": True, "bundle": (0, 2)}, "does not bid on {A, C}"),
        ({"factor": 0.7, "bundle": (1,), "others": True}, "bids 0.7 × its value on every bundle but {B}"),
        ({"factor": 1.4, "smallest": 2}, "bids 1.4 × its value on bundles of at least 2 goods"),
        ({"extra": (0, 1, 2)}, "bids its value, but asks for all the goods"),
    ],
)
def test_a_lie_is_told_with_its_goods(settings, words):
    assert in_words(PackageLiar(**settings), FACTS, 10) == words


def test_a_slow_audit_warns_and_ends_as_a_quick_one_does_and_says_that_its_runs_were_cut(monkeypatch):
    monkeypatch.setattr(cost, "_BIDS_A_RUN", 36)
    quick = audit(LLG(), BulkFirst(), rounds=None)
    assert quick.rounds == 12 and "up to 3 bids, so runs were cut from 200 rounds to 12" in quick.notes[0]
    monkeypatch.setattr(cost, "_LONG_MINUTES", 0)
    with pytest.warns(UserWarning, match="runs of 12 rounds will take about"):
        assert audit(LLG(), BulkFirst(), rounds=None).to_dict() == quick.to_dict()


def test_each_package_counts_towards_the_limit_on_memory():
    with pytest.raises(InputError, match="the audit would hold 88,620,000 bids"):
        audit(GSVM(), BulkFirst(), [Truthful()] * 7, rounds=2_000)


@pytest.mark.slow
def test_the_best_lie_in_llg_gains_what_the_core_rule_gives_it():
    lie = auditing.audit("llg", bidders=["local A"]).checks[WITHIN].lie
    value, other, whole = np.random.default_rng(0).random((3, 2_000_000)) * [[1], [1], [2]]

    def utility(bid):
        own_vcg, others_vcg = np.maximum(whole - other, 0), np.maximum(whole - bid, 0)
        return np.mean((bid + other > whole) * (value - (whole + own_vcg - others_vcg) / 2))

    told = np.maximum(lie.liar.factor * value + lie.liar.shift, 0)
    bids = np.where((lie.liar.low <= value) & (value <= lie.liar.high), told, value)
    assert 0 < lie.ci_low < utility(bids) - utility(value) < lie.ci_high


@pytest.mark.slow
def test_liars_bid_on_bundles_alike_on_both_engines():
    liars = [PackageLiar(extra=(2,), largest=1), PackageLiar(silent=True, bundle=(0, 1), others=True)]
    assert_engines_agree(Scenario(BundleValues(3, synergy, UNIFORM), PackageVCG(), liars), rounds=300)
