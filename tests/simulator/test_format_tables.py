import numpy as np
import pyarrow as pa
import pytest
from helpers import assert_same_log
from scipy import stats

from gavelsim.agents import FirstPrice, Truthful
from gavelsim.markets import PrivateValues
from gavelsim.simulator import InputError, Scenario, Subset, open_run, resume
from gavelsim.simulator.model.formats import Prices


class Chatty(Prices):
    tables = {
        "ticks": {"round": np.int64, "size": float, "side": ("buy", "sell"), "odd": bool},
        "baskets": {"round": np.int64, "held": Subset(tuple(f"g{at}" for at in range(70)))},
    }

    def record(self, sale, tables):
        ticks = np.arange(sale.round)
        tables.ticks.extend(
            round=sale.round, size=np.where(ticks, ticks, np.inf), side=ticks % 2, odd=ticks % 2
        )
        tables.baskets.extend(round=sale.round, held=[[sale.round - 2**63, 2]])


class ChattyAuction(FirstPrice):
    bid_format = Chatty


def chatty(mechanism=ChattyAuction):
    return Scenario(PrivateValues(stats.uniform()), mechanism(), [Truthful()] * 2)


def test_a_format_owns_tables_with_any_number_of_rows():
    run = chatty().run(100, seed=1)
    ticks = run.table("ticks")
    assert len(ticks) == 100 * 99 / 2
    third = ticks[ticks["round"] == 3]
    assert third.side.tolist() == ["buy", "sell", "buy"] and third.odd.tolist() == [False, True, False]
    assert third["size"].isna().tolist() == [True, False, False]
    assert list(run.table("baskets").held[5]) == ["g0", "g2", "g63", "g65"]


def test_a_format_table_is_extended_and_rebuilt_with_the_run(tmp_path):
    chatty().run(30, seed=1, out=tmp_path)
    resume(tmp_path, 60, scenario=chatty())
    max((tmp_path / "ticks").iterdir()).unlink()
    with pytest.raises(InputError, match="To rebuild it"):
        open_run(tmp_path).table("ticks")
    assert_same_log(resume(tmp_path, scenario=chatty()), chatty().run(60, seed=1))


def test_a_format_table_has_only_the_rounds_kept_in_full():
    assert "ticks" not in chatty().run(10, seed=1, log="series").tables
    assert set(chatty().run(10, seed=1, log=range(4, 6)).table("ticks")["round"]) == {4, 5}


def test_no_table_takes_the_name_of_another():
    with pytest.raises(InputError, match="cannot be named 'ticks'"):
        chatty().start(10, seed=1).attach("ticks", pa.table({"a": [1]}))

    class Clashing(FirstPrice):
        bid_format = type("Rounds", (Prices,), {"tables": {"rounds": {"round": np.int64}}})

    with pytest.raises(InputError, match="cannot have a table named 'rounds'"):
        chatty(Clashing).run(10, seed=1)
