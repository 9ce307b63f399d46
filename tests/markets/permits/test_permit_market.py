import pytest
from helpers import assert_engines_agree

from gavelsim.agents import PermitAuction, Truthful
from gavelsim.markets import PermitMarket
from gavelsim.scenarios.gallery import permits
from gavelsim.simulator import InputError, Scenario


def rounds_of(market, auction, rounds=1, firms=1):
    return Scenario(market, auction, [Truthful()] * firms).run(rounds, seed=1).table("rounds")


def test_the_price_is_the_marginal_cost_of_meeting_the_cap():
    # At a price p the firms emit 100(1 − p/100) and 100(1 − p/50), which is 110 in all at p = 30.
    market = PermitMarket(100, abatement=[100, 50], penalty=200, tranches=1_000)
    row = rounds_of(market, PermitAuction(110), firms=2).iloc[0]
    assert row.price == pytest.approx(30, abs=0.1)
    assert (row.emitted, row.abated, row.short) == pytest.approx((110, 90, 0))
    assert row.welfare == pytest.approx((5_000 - 450) + (2_500 - 900))


def test_a_firm_that_is_short_pays_the_penalty_where_abating_costs_more():
    # Its four tranches of 10 tonnes cost 70, 50, 30 and 10 a tonne to abate.
    market = PermitMarket(40, abatement=80, penalty=45, tranches=4, damage=7)
    row = rounds_of(market, PermitAuction(5)).iloc[0]
    assert (row.price, row.emitted, row.abated, row.short, row.penalties) == (45, 20, 20, 15, 675)
    assert row.welfare == 0  # The permits only displace fines, which are transfers.
    assert rounds_of(market, PermitAuction(25)).welfare[0] == 5 * (30 - 7)


def test_a_firm_with_no_foresight_banks_cheap_permits_and_uses_them_when_the_cap_falls():
    market = PermitMarket(40, 80, 100, tranches=4, bank_limit=10, patience=0.9, memory=1, foresight=0)
    auction = PermitAuction(45, floor=20, decline=10)
    rounds = rounds_of(market, auction, rounds=4)
    assert rounds.sold.tolist() == [30, 35, 25, 15]
    assert rounds.banked.tolist() == [0, 5, 0, 0]
    assert rounds.emitted.tolist() == [30, 30, 30, 15]


def test_every_permit_and_tonne_is_accounted_for():
    rounds = assert_engines_agree(permits.scenario(), rounds=1_000).table("rounds")
    assert min(rounds.banked.max(), rounds.released.max(), rounds.unsold.max()) > 0
    surrendered = rounds.emitted - rounds.short
    assert (rounds.sold - surrendered).cumsum().to_numpy() == pytest.approx(rounds.banked, abs=1e-6)
    issued = (360 + rounds.released).cumsum()
    assert issued.to_numpy() == pytest.approx(rounds.sold.cumsum() + rounds.unsold)
    assert rounds.price.min() >= 30
    assert rounds.total_emitted.to_numpy() == pytest.approx(rounds.emitted.cumsum())


def test_two_designs_meet_the_same_firms_and_a_collar_steadies_the_price():
    collar, plain = (permits.scenario(name).run(600, 1).table("rounds") for name in ("collar", "plain-cap"))
    assert (collar.emitted + collar.abated).to_numpy() == pytest.approx(plain.emitted + plain.abated)
    assert collar.price.std() < plain.price.std()


def test_costs_must_be_given_for_every_firm():
    with pytest.raises(InputError, match="2 numbers for 3 firms"):
        rounds_of(PermitMarket(1, abatement=[1, 2], penalty=1), PermitAuction(1), firms=3)
