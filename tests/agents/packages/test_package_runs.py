from dataclasses import dataclass

import numpy as np
import pytest
from bundle_cases import assert_least_core_point_nearest_vcg
from helpers import assert_engines_agree, assert_same_log
from scipy import stats

from gavelsim.agents import CoreSelecting, PackagePayAsBid, PackageVCG, Truthful
from gavelsim.agents.packages import highs, program
from gavelsim.agents.packages.winners import HIGHS, LISTING, TABLES
from gavelsim.markets import GSVM, LLG, SingleMinded
from gavelsim.scenarios import replay
from gavelsim.scenarios.catalog import load_scenario
from gavelsim.simulator import AgentError, PackageFacts, PackageMarket, Scenario


@dataclass
class Jumble(PackageMarket):
    """Rounds from empty to crowded, with whole prices that often tie, and seats that vary."""

    goods: int = 40

    def start(self, bidders):
        names = tuple(map(str, range(self.goods)))
        return PackageFacts(bidders=bidders, goods=names, packages=12 * bidders, crowd=7)

    def invite(self, item):
        item.seats = 7 if item.round % 16 == 15 else 7 - item.round % 7
        for seat in range(item.seats):
            item.bidders[seat] = seat + item.round % 3

    def list_packages(self, item, book):
        random = self.random
        goods, most = (self.goods, 12) if item.round % 16 == 15 else (4 + item.round % 9, 1 + item.round % 5)
        for seat in range(item.seats):
            for _ in range(random.integer(most + 1)):
                bundle = [random.integer(goods) for _ in range(1 + random.integer(3 if most < 12 else 9))]
                book.add(seat, float(random.integer(4 * len(bundle))), bundle)


class LoggedCore(CoreSelecting):
    logged = ("_winners.method",)


def test_the_engines_agree_on_the_core_whichever_method_finds_the_winners():
    run = assert_engines_agree(Scenario(Jumble(), LoggedCore(), [Truthful()] * 9), 96)
    assert set(run.table("rounds").iloc[:, -1]) == {LISTING, TABLES, HIGHS}
    packages, bids = run.table("packages"), run.table("bids").set_index(["round", "bidder"])
    for round, rows in packages.groupby("round"):
        if len(rows) <= 16:
            seats = [each for _, each in rows.groupby("bidder", observed=True)]
            bidders = [list(zip(each.price, each.goods, strict=True)) for each in seats]
            won = [
                own[each.won.argmax()] if each.won.any() else None
                for own, each in zip(bidders, seats, strict=True)
            ]
            payments = np.array([bids.payment[round, each.bidder.iloc[0]] for each in seats])
            assert_least_core_point_nearest_vcg(bidders, won, payments)


def run_compiled(**settings):
    Scenario(Jumble(), LoggedCore(**settings), [Truthful()] * 9).run(96, 1, engine="compiled")


def test_a_compiled_run_stops_unless_highs_proves_an_allocation_best(monkeypatch):
    with pytest.raises(AgentError, match="ran out of time"):
        run_compiled(time_limit=1e-6)
    monkeypatch.setitem(program._RELAXED, "simplex_iteration_limit", 0)
    with pytest.raises(AgentError, match="HiGHS failed"):
        run_compiled()


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_compiled_run_stops_if_ctrl_c_keeps_highs_from_answering(monkeypatch):
    def interrupt(request):
        raise KeyboardInterrupt

    monkeypatch.setattr(highs, "_serve", interrupt)
    with pytest.raises(KeyboardInterrupt):
        run_compiled()


@pytest.mark.parametrize("mechanism", [PackagePayAsBid(0.1), PackageVCG()], ids=["pay-as-bid", "vcg"])
def test_the_engines_agree_on_the_other_rules(mechanism):
    assert_engines_agree(Scenario(LLG(), mechanism, [Truthful()] * 3), 300)


def test_vcg_earns_seven_twelfths_in_llg():
    run = Scenario(LLG(), PackageVCG(), [Truthful()] * 3).run(200_000, 1, engine="compiled")
    revenue = run.table("rounds").revenue
    assert revenue.mean() == pytest.approx(7 / 12, abs=4 * revenue.sem())


def test_the_core_rule_earns_its_known_revenue_in_llg_when_the_locals_shade():
    revenue = load_scenario("llg", {"shade": 3 - 8**0.5}).run(2_500, 1).table("rounds").revenue
    assert revenue.mean() == pytest.approx(0.5327, abs=4 * revenue.sem())


def test_highs_and_the_tables_agree_on_gsvm():
    runs = [
        Scenario(GSVM(), PackageVCG(solver=solver), [Truthful()] * 7).run(2, 1)
        for solver in ("auto", "highs")
    ]
    assert_same_log(*runs)


@pytest.mark.parametrize("solver", ["auto", "highs"])
@pytest.mark.parametrize(
    ("file", "welfare", "vcg", "core"),
    [("day_cramton_2012", 48, 26, 32), ("gsvm_seed1", 437.892, 283.322, 326.044)],
)
def test_the_reference_files_have_their_known_answers(shared, solver, file, welfare, vcg, core):
    for mechanism, revenue in ((PackagePayAsBid, welfare), (PackageVCG, vcg), (CoreSelecting, core)):
        rounds = replay(shared(f"data/{file}.cats"), mechanism=mechanism(solver=solver)).table("rounds")
        assert rounds.revenue.tolist() == pytest.approx([revenue], abs=5e-4)


def test_a_process_can_change_the_reserve():
    def raise_the_reserve(simulation):
        yield simulation.env.timeout(4.5)
        simulation.mechanism.reserve = [0.25, 0.5]

    market = SingleMinded([["A", "B"]], stats.uniform(1, 1))
    run = Scenario(market, PackageVCG(0.1), [Truthful()], processes=[raise_the_reserve]).run(10, 1)
    assert run.table("rounds").revenue.tolist() == [0.2] * 5 + [0.75] * 5
