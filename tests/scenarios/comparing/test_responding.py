"""Comparisons whose bidders respond, and the note for those whose bidders don't."""

import json
import sys

import pytest
from helpers import uniform_auction
from reproduce.equilibria import SplitTheDifference

from gavelsim.agents import FirstPrice, LearnedReserve, SecondPrice, Shading
from gavelsim.scenarios import NoEquilibrium, compare, open_comparison, plots, report
from gavelsim.scenarios.cli import main
from gavelsim.scenarios.comparing import responding
from gavelsim.simulator import Guarantees, InputError

BRIEF = {"rounds": 50, "seeds": 2, "workers": 1, "metrics": ["revenue"]}


class Undeclared(SecondPrice):
    guarantees = Guarantees()


class UndeclaredLearner(LearnedReserve):
    guarantees = Guarantees()


def test_each_point_is_solved_and_epsilon_stands_beside_each_figure(tmp_path):
    asked = uniform_auction(), [SecondPrice(), FirstPrice()], {"reserve": [0, 0.5]}
    settings = BRIEF | {"bidders": "equilibrium", "rounds": 2_000, "out": tmp_path / "sweep"}
    compare(*asked, **settings)
    compare(*asked, **settings | {"seeds": 6})
    result = open_comparison(tmp_path / "sweep")
    assert (abs(result.estimate - [1 / 3, 5 / 12] * 2) < 5 * result.std_error).all()
    assert result.epsilon[:2].tolist() == [0, 0]
    assert result.epsilon[2:].between(1e-9, 1e-3).all() and (result.epsilon <= result.epsilon_high).all()
    assert result.differences.epsilon.tolist() == result.epsilon[2:].tolist()
    assert "equilibrium" in result.notes[0]
    assert "ε up to" in plots.estimates(result).axes[0].get_title("right")
    report(result, tmp_path / "page.html")
    assert ">ε<" in (tmp_path / "page.html").read_text()


def test_a_variant_with_no_equilibrium_has_no_figures(monkeypatch):
    def solve(scenario, tolerance, real=responding.equilibrium):
        if isinstance(scenario.mechanism, FirstPrice):
            raise NoEquilibrium("none was found")
        return real(scenario)

    monkeypatch.setattr(responding, "equilibrium", solve)
    with pytest.warns(UserWarning, match="none was found"):
        result = compare(uniform_auction(), [SecondPrice(), FirstPrice()], bidders="equilibrium", **BRIEF)
    assert result[["estimate", "epsilon"]].isna().to_numpy().tolist() == [[False, False], [True, True]]


def test_bad_requests_are_refused():
    with pytest.raises(InputError, match="LearnedReserve: LearnedReserve has memory"):
        compare(uniform_auction(), [LearnedReserve()], bidders="equilibrium", **BRIEF)
    with pytest.raises(InputError, match='give "equilibrium"'):
        compare(uniform_auction(), bidders=[Shading(0.5)], **BRIEF)


def test_truthful_bidders_are_pointed_out_by_behaviour_and_else_by_declaration():
    shaded = uniform_auction(FirstPrice(), [Shading(0.5)] * 2)
    rivals = [SecondPrice(), Undeclared(), SplitTheDifference(), UndeclaredLearner(), shaded]
    first, second = compare(uniform_auction(), rivals, **BRIEF).notes
    assert "truthful in SplitTheDifference, where" in first and 'bidders="equilibrium"' in first
    assert "truthful in UndeclaredLearner, where" in second and "learn" in second


@pytest.mark.parametrize(
    ("line", "revenue"),
    [
        ("equilibrium --plot bids.png", lambda told: told["revenue"]),
        (
            "compare --bidders equilibrium --rounds 2000 --seeds 4 --workers 1",
            lambda told: told["estimates"][0]["estimate"],
        ),
    ],
)
def test_the_command_line(line, revenue, monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    line += " second-price --set bidders=2 --mechanism first-price --json"
    monkeypatch.setattr(sys, "argv", ["gavelsim", *line.split()])
    with pytest.raises(SystemExit) as exit:
        main()
    assert exit.value.code == 0
    assert revenue(json.loads(capsys.readouterr().out)) == pytest.approx(1 / 3, abs=0.01)
    assert (tmp_path / "bids.png").exists() == ("--plot" in line)
