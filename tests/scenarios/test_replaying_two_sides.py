import numpy as np
import pandas as pd
import pytest
from helpers import assert_engines_agree, assert_same_log
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog

from gavelsim.markets import read_bids
from gavelsim.scenarios import replay, replay_scenario, what_if
from gavelsim.simulator import InputError, resume

SIDES = {"side": "side", "buy": "buy", "bid": "price"}
STEPS = SIDES | {"quantity": "size", "bidder": "who"}


def book(*rows):
    return pd.DataFrame(rows, columns=["side", "price", "size", "who"][: len(rows[0])])


def cleared(orders, **terms):
    return replay(orders, engine="messages", **terms)


UNITS = book(("buy", 10), ("sell", 1), ("buy", 8), ("sell", 3), ("buy", 2), ("sell", 9))


def test_without_quantities_each_row_is_one_unit():
    run = cleared(UNITS, **SIDES, truthful=True)
    (round,) = run.table("rounds").itertuples()
    assert (round.price, round.volume, round.supply, round.revenue, round.welfare) == (5.5, 2, 0, 0, 14)
    assert run.table("bids").payment.tolist() == [5.5, -5.5, 5.5, -5.5, 0, 0]
    assert run.table("bids").value.tolist() == UNITS.price.tolist()


def test_prices_may_be_negative():
    orders = book(
        ("sell", -50, 8, "wind"), ("sell", 20, 5, "gas"), ("buy", -5, 2, "pump"), ("buy", 90, 4, "town")
    )
    run = cleared(orders, **STEPS, truthful=True)
    assert run.table("rounds")[["price", "volume"]].values.tolist() == [[-50, 6]]
    assert run.summary.payments == [300, 0, -100, -200]
    assert run.summary.utilities == [0, 0, 90, 560]


def test_curves_that_do_not_cross_give_no_trade():
    run = cleared(book(("buy", 3), ("sell", 4)), **SIDES, truthful=True)
    assert run.table("rounds").price.isna().all() and run.summary.welfare == 0
    assert not run.table("bids").allocation.any()


def test_a_traders_rows_are_steps_on_either_side_and_rows_without_ids_are_apart():
    orders = book(
        ("buy", 9, 2, "a"), ("sell", 1, 3, "a"), ("buy", 6, 2, "a"), ("sell", 7, 5, "a"),
        ("sell", 2, 1, None), ("sell", 3, 4, None), ("buy", 8, 2, "b"),
    )  # fmt: skip
    run = cleared(orders, **STEPS, truthful=True)
    assert run.manifest["origin"]["rows"]["used"] == len(run.table("steps")) == 7
    assert run.table("rounds")[["price", "volume"]].values.tolist() == [[3, 6]]
    bids = run.table("bids")
    assert bids.allocation.tolist() == [4 - 3, -1, -2, 2]
    assert bids.worth.tolist() == [18 + 12 - 3, -2, -6, 16]


ORDER = st.tuples(
    st.sampled_from(["buy", "sell"]),
    st.integers(-3, 6),
    st.sampled_from([0, 0.1, 0.3, 1, 2.5]),
    st.sampled_from(["a", "b", "c", None]),
)


@given(st.lists(ORDER, min_size=1, max_size=10))
def test_welfare_is_that_of_a_linear_program_and_nobody_trades_at_a_loss(rows):
    orders = book(*rows)
    run = cleared(orders, **STEPS, sell="sell", truthful=True, no_totals=True)
    sign = np.where(orders.side == "buy", 1, -1)
    best = linprog(-sign * orders.price, A_eq=[sign], b_eq=[0], bounds=[(0, size) for size in orders["size"]])
    assert run.summary.welfare == pytest.approx(-best.fun, abs=1e-9)
    assert run.sql("select min(worth - payment) as least from bids").least[0] > -1e-9


def test_trade_reduction_sets_no_price_from_the_files_highest_bid():
    assert cleared(UNITS, **SIDES, mechanism="trade-reduction").table("rounds").price[0] == (2 + 9) / 2
    run = cleared(UNITS[:4], **SIDES, mechanism="trade-reduction")
    assert run.table("rounds")[["price", "seller_price", "volume"]].values.tolist() == [[8, 3, 1]]


def test_one_buyer_may_want_all_that_the_sellers_offer():
    orders = book(*[("sell", price, 20) for price in range(1, 7)], ("buy", 50, 120))
    assert cleared(orders, **SIDES, quantity="size").table("rounds").volume[0] == 120


@pytest.mark.parametrize(("buy", "sell", "said"), [("Buy", "sell", "BUY"), (True, False, True), (0, 1.0, 0)])
def test_a_side_may_be_any_two_values_in_any_letter_case(buy, sell, said):
    orders = UNITS.assign(side=[buy, sell] * 3)
    assert cleared(orders, **SIDES | {"buy": said}).table("rounds").price[0] == 5.5


@pytest.mark.parametrize(
    ("lines", "terms", "message"),
    [
        ("buy,5,1 sell,1,1 hold,2,1", {}, 'line 4: "hold" in column side is a third side'),
        ("sel,5,1 buy,5,1 sell,1,1 sell,2,1", {}, 'line 2: "sel" .* beside "buy" and "sell" .line 4'),
        ("sel,5,1 buy,5,1 sell,1,1 sell,2,1", {"skip_bad_rows": True}, "line 2: .* --sell sell"),
        ("buy,5,1 offer,1,1", {"sell": "sell"}, 'line 3: "offer" in column side is neither'),
        ("C,5,1 V,1,1", {}, r'no row .* has "buy" in column side, which has "C" \(line 2\), "V" \(line 3\)'),
        ("buy,5,1 ,1,1", {}, "line 3: the order names no side"),
        ("buy,5,1 sell,1,-1", {}, "line 3: .* in column size is negative"),
        ("buy,5,1 sell,1,", {}, "line 3: the bid has no quantity"),
        ("buy,,4 sell,1,1", {}, "line 2: the order has a quantity and no price"),
        ("buy,5,1 sell,1,2", {"mechanism": "trade-reduction"}, "line 3 has a quantity of 2"),
        (
            "buy,5,1 buy,4,1",
            {"mechanism": "trade-reduction", "bidder": "side"},
            "line 3 is its bidder's second",
        ),
        ("buy,5,1", {"reserve": 0}, "two sides takes no --reserve"),
        ("buy,5,1", {"supply": "size"}, "two sides takes no --supply"),
        ("buy,5,1", {"clicks": [2, 1]}, "two sides takes no --clicks"),
        ("buy,5,1", {"lowest_wins": True}, "two sides takes no --lowest-wins"),
        ("buy,5,1", {"mechanism": "posted-price"}, "use call-market or trade-reduction"),
        ("buy,5,1", {"mechanism": "order-book"}, "use call-market or trade-reduction"),
        ("buy,5,1", {"mechanism": "permit-trading"}, "use call-market or trade-reduction"),
        ("buy,5,1", {"auction": None}, "a row alone cannot trade"),
        ("buy,5,1", {"buy": None}, "needs the value that marks a buyer"),
        ("buy,5,1", {"side": None, "one_auction": True}, "--buy .* needs"),
    ],
)
def test_a_bad_file_of_two_sides_is_refused_before_a_run_starts(tmp_path, lines, terms, message):
    (tmp_path / "orders.csv").write_text(f"side,price,size {lines}".replace(" ", "\n"))
    with pytest.raises(InputError, match=message):
        cleared(tmp_path / "orders.csv", **SIDES | {"quantity": "size"} | terms, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_other_sides_can_be_left_out_once_both_are_named():
    orders = pd.concat([book(("cancel", 7)), UNITS])
    run = cleared(orders, **SIDES, sell="sell", skip_bad_rows=True)
    assert run.table("unused_rows").line.tolist() == [1] and run.table("rounds").price[0] == 5.5


@pytest.mark.parametrize(
    ("sides", "terms", "note"),
    [
        (["Buy", " BUY ", "V", "v\xa0"], {}, 'rows with "Buy" buy, and rows with "V" sell.'),
        (["buy"], {}, 'rows with "buy" buy, and no row sells.'),
        (["bid", "ask"], {"sell": "ask", "skip_bad_rows": True}, 'no row buys, and rows with "ask" sell.'),
        ([*"abcdefghijk"], {"sell": "k", "skip_bad_rows": True}, 'no row buys, and rows with "k" sell.'),
    ],
)
def test_a_note_says_what_was_taken_for_each_side(sides, terms, note):
    log = read_bids(pd.DataFrame({"side": sides, "price": 1}), **SIDES, **terms, one_auction=True)
    assert log.account.notes == [f"In column side, {note}"]


def test_buyers_and_sellers_who_share_ids_are_pointed_out():
    orders = UNITS.assign(who=[1, 1, 2, 2, 3, 4])
    assert "both buy and sell in an auction: 2." in read_bids(orders, **SIDES, bidder="who").account.notes[-1]
    assert "both buy" not in str(read_bids(orders, **SIDES).account.notes)


@pytest.mark.parametrize("label", ["Total", None])
def test_each_sides_total_is_not_taken_for_an_order(label):
    orders = [("sell", 1, 5, "a"), ("buy", 9, 17, "x"), ("sell", 2, 6, "b"), ("buy", 8, 3, "y")]
    with pytest.raises(InputError, match="row 5: .* sum of other"):
        read_bids(book(*orders, ("buy", 8.5, 20, label), ("sell", 1.5, 11, label)), **STEPS)


def test_a_call_market_needs_sides_and_a_what_if_takes_none():
    with pytest.raises(InputError, match="CallMarket needs a column of sides"):
        cleared(UNITS, one_auction=True, bid="price", mechanism="call-market")
    with pytest.raises(InputError, match="replay those of two sides"):
        what_if(read_bids(UNITS, **SIDES))


def test_many_hours_give_one_log_on_both_engines_and_across_a_resume(tmp_path):
    random = np.random.default_rng(1)
    columns = {"hour": 60, "side": 2, "price": 30, "size": 5, "who": 6}
    orders = pd.DataFrame({name: random.integers(0, top, 600) for name, top in columns.items()})
    orders.assign(price=orders.price - 10).to_csv(tmp_path / "orders.csv", index=False)
    scenario = replay_scenario(tmp_path / "orders.csv", **STEPS | {"buy": 0}, auction="hour", truthful=True)
    whole = assert_engines_agree(scenario, 60)
    scenario.run(25, 1, tmp_path / "run", engine="messages")
    assert_same_log(resume(tmp_path / "run", 60), whole)
    assert whole.table("rounds").price.min() < 0 < whole.table("rounds").price.max()


def test_omies_offered_curves_cross_where_pandas_says(shared):
    columns = {"side": "Tipo Oferta", "bid": "Precio Compra/Venta", "quantity": "Energía Compra/Venta"}
    file = shared("data/omie_curve_20090102_h1.txt")
    rounds = replay(file, **columns, buy="C", where={8: "O"}, encoding="cp1252").table("rounds")
    assert (rounds.price[0], rounds.volume[0]) == (4.994, pytest.approx(25_347.1))
