import json

import numpy as np
import pytest
from scipy import stats

from gavelsim.agents import FirstPrice, OpenAuction, SecondPrice, Truthful
from gavelsim.markets import Fixed, PrivateValues
from gavelsim.scenarios import load_scenario
from gavelsim.simulator import Bid, Bidder, Call, InputError, Link, Scenario


def gains(**settings):
    bids = load_scenario("sniping", settings).run(1_500, seed=1).sql("from bids where bidder = 0")
    return bids.value * bids.allocation - bids.payment


def test_sniping_pays_under_a_hard_close_and_not_under_one_that_bids_extend():
    early, hard, soft = gains(snipes=False), gains(), gains(extension=0.05)
    assert early.mean() == pytest.approx(1 / 6, abs=4 * early.sem())
    # The rival's bid stays at r = min(its value, 0.1), and the sniper gains E(1 − r)²/2.
    assert hard.mean() == pytest.approx((1 - 0.9**3) / 6 + 0.9 * 0.9**2 / 2, abs=4 * hard.sem())
    assert soft.values == pytest.approx(early.values)


def test_proxy_bids_earn_what_a_sealed_second_price_auction_does():
    market, bidders, link = PrivateValues(stats.uniform()), [Truthful()] * 4, Link(stats.uniform(0, 0.1))
    auction = OpenAuction(market, SecondPrice(0.3), deadline=0.5)
    run = Scenario(sellers=[auction], bidders=bidders, network=link).run(200, seed=1)
    revenue = Scenario(market, SecondPrice(0.3), bidders).run(200, seed=1).table("rounds").revenue
    assert (run.table("rounds").revenue == revenue).all()
    prices = run.sql(
        "select max((detail->>'price')::double) as price from events "
        "where kind = 'standing-price' group by round order by round"
    )
    assert np.array_equal(prices.price, revenue[revenue > 0])


class Planned(Bidder):
    def __init__(self, *plan):
        self.plan = plan

    def process(self, me):
        call = yield me.receive(Call)
        for time, amount in self.plan:
            yield me.until(time)
            me.send(call.sender, Bid(call.round, amount))


def test_the_price_the_notices_and_the_close_follow_the_bids():
    bidders = {"ann": Planned((1, 5), (2, 1), (11, 9)), "bob": Planned((3, 4), (9, 7))}
    auction = OpenAuction(PrivateValues(Fixed(10)), SecondPrice(2), arrivals=99, deadline=10, extension=3)
    run = Scenario(sellers=[auction], bidders=bidders).run(1, seed=1)

    def notices(kind, name):
        told = run.sql("from events where kind = ? and receiver = ?", kind, name)
        return [
            (time, *list(json.loads(detail).values())[1:])
            for time, detail in zip(told.time, told.detail, strict=True)
        ]

    assert notices("standing-price", "bob") == [(1, 2, 10), (3, 4, 10), (9, 5, 12), (11, 7, 14)]
    assert notices("outbid", "bob") == [(3, 4, 10), (11, 7, 14)] and notices("outbid", "ann") == [(9, 5, 12)]
    assert (run.table("rounds").closed[0], run.summary.payments) == (14, [7, 0])


def test_an_open_auction_needs_a_deadline_and_second_price_rules():
    with pytest.raises(InputError, match="needs a deadline"):
        OpenAuction(PrivateValues(Fixed(1)), SecondPrice())
    with pytest.raises(InputError, match="cannot be FirstPrice"):
        OpenAuction(PrivateValues(Fixed(1)), FirstPrice(), deadline=1)
