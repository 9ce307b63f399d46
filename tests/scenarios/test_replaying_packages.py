from itertools import product

import numpy as np
import pandas as pd
import pytest
from helpers import assert_engines_agree, assert_same_log
from hypothesis import given
from hypothesis import strategies as st

from gavelsim.markets import RecordedBids, read_bids
from gavelsim.scenarios import replay, replay_scenario, what_if
from gavelsim.simulator import InputError, open_run, resume

COLUMNS = {"bidder": "who", "goods": "lots", "bid": "offer"}
OFFERS = pd.DataFrame(
    [("ann", "A", 28), ("bob", "B", 20), ("cy", "A+B", 32), ("cy", "A", 14)], columns=list(COLUMNS.values())
)


def sold(offers, **terms):
    return replay(offers, engine="messages", **terms)


@pytest.mark.parametrize(
    ("terms", "payments"),
    [
        ({}, [14, 4, 0]),
        ({"mechanism": "vcg"}, [14, 4, 0]),
        ({"mechanism": "pay-as-bid"}, [28, 20, 0]),
        ({"mechanism": "core-selecting"}, [21, 11, 0]),
        ({"reserve": 21}, [21, 0, 0]),
    ],
)
def test_a_table_of_goods_is_sold_under_each_rule(terms, payments):
    run = sold(OFFERS, **COLUMNS, **terms)
    assert run.summary.payments == pytest.approx(payments) and run.summary.welfare is None


def test_the_log_has_the_files_names():
    won = sold(OFFERS.assign(sale="x"), **COLUMNS, auction="sale").sql("from packages where won")
    assert won[["auction", "bidder"]].values.tolist() == [["x", "ann"], ["x", "bob"]]
    assert list(map(list, won.goods)) == [["A"], ["B"]]


ROW = st.tuples(
    st.sampled_from(["a", "b", "c", None]), st.sets(st.sampled_from("WXYZ"), min_size=1), st.integers(-1, 9)
)


@given(st.lists(ROW, min_size=1, max_size=7))
def test_the_winners_are_the_best_rows_that_share_no_bidder_and_no_good(rows):
    best = 0
    for chosen in product([False, True], repeat=len(rows)):
        taken = [row for row, wins in zip(rows, chosen, strict=True) if wins]
        used = [each for who, goods, _ in taken for each in (*goods, who) if each]
        best = max(best, sum(row[2] for row in taken) * (len(set(used)) == len(used)))
    offers = pd.DataFrame(rows, columns=list(COLUMNS.values()))
    assert sold(offers, **COLUMNS, truthful=True, no_totals=True).summary.welfare == best


def test_goods_past_the_first_sixty_four_are_kept_apart():
    offers = pd.DataFrame({"lots": ["63 64", "0 199", "64", "63"], "offer": [5, 1, 3, 3]})
    run = sold(offers, goods="lots", bid="offer", on_sale=range(200))
    assert run.table("packages").won.tolist() == [False, True, True, True]


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ({"mechanism": "second-price"}, "SecondPrice does not fit .* package-vcg"),
        ({"supply": 2}, "packages takes no --supply"),
        ({"lowest_wins": True}, "packages takes no --lowest-wins"),
        ({"goods": None, "one_auction": True, "mechanism": "core-selecting"}, "needs a column of goods"),
    ],
)
def test_terms_that_do_not_fit_packages_are_refused(terms, message):
    with pytest.raises(InputError, match=message):
        sold(OFFERS, **COLUMNS | terms)


def test_what_takes_single_items_refuses_packages():
    log = read_bids(OFFERS, **COLUMNS)
    with pytest.raises(InputError, match="replay those of packages"):
        what_if(log)
    with pytest.raises(InputError, match="need the market RecordedPackages"):
        RecordedBids(log)


def test_many_auctions_give_one_log_on_both_engines_and_across_a_resume(tmp_path):
    random = np.random.default_rng(1)
    offers = pd.DataFrame(
        {name: random.integers(0, top, 300) for name, top in {"sale": 40, "who": 5, "offer": 20}.items()}
    )
    offers["lots"] = [
        " ".join(random.choice(list("ABCD"), random.integers(1, 4), replace=False)) for _ in offers.index
    ]
    offers.assign(offer=offers.offer.mask(offers.offer == 1)).to_csv(tmp_path / "offers.csv", index=False)
    scenario = replay_scenario(tmp_path / "offers.csv", **COLUMNS, auction="sale", truthful=True)
    whole = assert_engines_agree(scenario, 40)
    scenario.run(15, 1, tmp_path / "run", engine="messages")
    assert_same_log(resume(tmp_path / "run", 40), whole)


def test_an_interrupted_replay_of_a_cats_file_resumes(tmp_path, monkeypatch):
    (tmp_path / "0000.txt").write_text("goods 1\nbids 2\n0 5 0 #\n1 3 0 #\n")

    def interrupt(*arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("gavelsim.agents.packages.winners.Winners.choose", interrupt)
        replay(tmp_path / "0000.txt", out=tmp_path / "run")
    assert open_run(tmp_path / "run").summary.rounds == 0
    assert resume(tmp_path / "run").summary.payments == [3, 0]


@pytest.mark.parametrize(
    ("name", "mechanism", "welfare", "revenue"),
    [
        ("day_cramton_2012", "package-vcg", 48, [14, 12]),
        ("day_cramton_2012", "core-selecting", 48, [17, 15]),
        ("gsvm_seed1", "package-vcg", 437.892, 283.322),
        ("gsvm_seed1", "core-selecting", 437.892, 326.044),
    ],
)
def test_cats_files_give_their_known_answers(shared, name, mechanism, welfare, revenue):
    summary = replay(shared(f"data/{name}.cats"), mechanism=mechanism, truthful=True).summary
    assert summary.welfare == pytest.approx(welfare)
    assert (summary.payments[:2] if isinstance(revenue, list) else summary.revenue) == pytest.approx(revenue)
