import json

import pandas as pd
import pytest
from package_cases import Greedy, synergy

from gavelsim.agents import Budgeted, CallMarket, Entrant, Hedge, Shading, Truthful
from gavelsim.markets import LLG, BundleValues, SingleMinded, TwoSidedValues
from gavelsim.scenarios import arm_totals, export, report, split
from gavelsim.scenarios.environment import SeatEnv
from gavelsim.simulator import InputError, Scenario


class HalfPrice(Greedy):
    def clear_packages(self, item, bids, outcome):
        super().clear_packages(item, bids, outcome)
        outcome.payment[:] /= 2


def packages(mechanism=Greedy, first=None):
    market = SingleMinded([["=A", "Ö"], ["Ö"], ["<b>"]], [8, 4, 2])
    return Scenario(market, mechanism(), [first or Truthful(), Truthful(), Truthful()])


def two_sides(buyer=None, seller=None):
    market = TwoSidedValues(10, 4, quantities=2)
    return Scenario(market, CallMarket(), [buyer or Truthful(), seller or Truthful()])


def test_a_split_sells_each_round_of_packages_by_its_arm():
    arms = {"full": packages(), "half": packages(HalfPrice), "shy": packages(first=Shading(0.25))}
    revenues = split(arms).run(60, seed=1).table("rounds").groupby("arm").revenue.unique()
    assert revenues.map(list).to_dict() == {"full": [10], "half": [5], "shy": [6]}
    with pytest.raises(InputError, match="differ in their goods"):
        split({"one": packages(), "other": Scenario(LLG(), Greedy(), [Truthful()] * 3)}).run(1, seed=1)


def test_a_split_with_two_sides_counts_each_unit_traded_once():
    totals = arm_totals(split({"a": two_sides(), "b": two_sides(Shading(0.1))}).run(40, seed=1))
    assert (totals.allocation / totals.rounds).tolist() == [2, 0]
    assert (totals.welfare / totals.rounds).tolist() == [12, 0]


def test_a_budget_limits_purchases_and_not_sales():
    run = two_sides(Budgeted(Truthful(), 10, period=1), Budgeted(Truthful(), 0)).run(1, seed=1)
    assert run.table("steps").quantity.tolist() == [1, -2]


def test_an_offer_to_sell_frees_no_money_for_a_bid():
    class Dealer(Truthful):
        def bid_steps(self, item, values, bids):
            bids.add(50, -1)
            bids.add(10, 2)

    class Roomy(TwoSidedValues):
        def start(self, bidders):
            return type(facts := super().start(bidders))(**vars(facts) | {"steps": 2})

    run = Scenario(Roomy(10, 4, quantities=2), CallMarket(), [Budgeted(Dealer(), 5), Truthful()]).run(
        1, seed=1
    )
    assert run.table("steps").quantity.tolist() == [-1, 0.5, -2]


def test_a_seller_enters_late_and_hedge_is_refused():
    assert two_sides(seller=Entrant(Truthful(), enters=3)).run(5, seed=1).summary.welfare == 24
    for scenario in (two_sides(Hedge([1, 2])), packages(first=Hedge([1, 2]))):
        with pytest.raises(InputError, match="Hedge cannot tell"):
            scenario.run(1, seed=1)


def test_a_story_calls_a_sellers_number_its_cost():
    story = two_sides().run(1, seed=1).story(0)
    assert "bidder 0 alone learns its value, 10" in story and "bidder 1 alone learns its cost, 4" in story


def reward_of(env, action):
    env.reset(seed=1)
    return env.step([action])[1]


def test_a_learner_bids_for_one_bundle_by_rounds_and_for_many_by_blocks():
    assert reward_of(SeatEnv(packages(), rounds=3, seat=0, bid_range=(0, 20)), 5.0) == 3
    many = Scenario(BundleValues(2, synergy), Greedy(), [Truthful()])
    assert reward_of(SeatEnv(many, rounds=4, seat=0, block=2, engine="messages"), 0.5) == 3
    with pytest.raises(InputError, match="values 3 packages.*give block"):
        reward_of(SeatEnv(many, rounds=4, seat=0, bid_range=(0, 20)), 0.5)


def test_a_learner_sells_by_rounds_only():
    scenario = two_sides()
    assert reward_of(SeatEnv(scenario, rounds=3, seat=1, bid_range=(0, 20)), 6.0) == 2 * (8 - 4)
    with pytest.raises(InputError, match="with two sides, leave out block"):
        SeatEnv(scenario, rounds=4, seat=1, block=2)


def test_goods_stay_text_in_an_export_and_a_report(tmp_path):
    run = packages().run(3, seed=1)
    export(run, "packages", tmp_path / "packages.csv")
    goods = pd.read_csv(tmp_path / "packages.csv").goods
    assert goods[0] == '["=A", "Ö"]' and json.loads(goods[2]) == ["<b>"]
    report(run, tmp_path / "run.html")
    page = (tmp_path / "run.html").read_text("utf-8")
    assert "What won, in 3 rounds" in page and "=A, Ö" in page and "&lt;b&gt;" in page and "<b>}" not in page
