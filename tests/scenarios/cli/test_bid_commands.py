import json
import sys

import pytest

from gavelsim.scenarios.cli import main

BIDS = "lot;who;offer;floor;kind\n1;a;5,5;1;x\n1;\x1b[2J;4;1;x\n2;a;3;2;y\n3;a;9;2;z\n"
REPLAY = "replay bids.csv --auction lot --bid offer --bidder who --engine messages"


@pytest.fixture
def gavelsim(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bids.csv").write_text(BIDS)

    def call(command, status=0):
        monkeypatch.setattr(sys, "argv", ["gavelsim", *command.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        printed = capsys.readouterr()
        assert stop.value.code == status, printed.err
        return printed.err if status else printed.out

    return call


@pytest.mark.parametrize(
    ("flags", "revenue"),
    [
        ("", 4),
        ("--reserve 4.5", 9),
        ("--reserve floor", 8),
        ("--reserve #4", 8),
        ("--mechanism first-price --where kind=x --where kind=y", 8.5),
        ("--mechanism first-price --lowest-wins", 16),
        ("--mechanism posted-price --set price=5", 10),
        ("--clicks 10,5 --reserve 1", 45 + 10 + 10),
        ("--quantity floor --supply 1.5 --mechanism pay-as-bid", 7.5 + 4.5 + 13.5),
    ],
)
def test_replay_prints_its_totals_as_json(gavelsim, flags, revenue):
    printed = json.loads(gavelsim(f"{REPLAY} --json {flags}"))
    assert (printed["revenue"], printed["welfare"], printed["utilities"]) == (revenue, None, None)
    assert sum(printed["rows"].values()) == 4


def test_a_replay_can_be_shown_and_exported_without_control_codes(gavelsim, tmp_path):
    printed = gavelsim(f"{REPLAY} --truthful --out run") + gavelsim("show run --round 0")
    assert "4 rows: 4 used" in printed and r"\x1b[2J" in printed and "\x1b" not in printed
    assert gavelsim("export run rounds rounds.csv") == "Wrote 3 rows to rounds.csv\n"
    assert (tmp_path / "rounds.csv").read_text().startswith('"round","time","revenue"')


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (f"{REPLAY} --reserve price", 'bids.csv has no column "price"; its columns are lot, who, offer'),
        (f"{REPLAY} --where kind", "COL=VALUE"),
        (f"{REPLAY} --clicks 2,x", "clicks[1]"),
        ("replay bids.csv --bid offer", "--auction COL"),
        ("whatif bids.csv --auction lot --bid offer", "each job needs 10"),
    ],
)
def test_a_mistake_exits_with_one_message(gavelsim, command, message):
    assert message in gavelsim(command, status=2)


def test_whatif_prints_both_answers(gavelsim, tmp_path):
    (tmp_path / "log.csv").write_text("lot,bid\n" + "".join(f"{lot},1\n{lot},3\n" for lot in range(40)))
    command = "whatif log.csv --auction lot --bid bid --floor 0"
    answer = json.loads(gavelsim(f"{command} --json"))
    assert (answer["reserve"], answer["frozen"]["gain"], answer["responding"]["verdict"]) == (3, 2, "gains")
    assert "Bids frozen" in gavelsim(command)


def test_whatif_finds_a_ceiling_for_a_buyer(gavelsim, tmp_path):
    (tmp_path / "log.csv").write_text("lot,bid\n" + "".join(f"{lot},1\n{lot},4\n" for lot in range(40)))
    command = "whatif log.csv --auction lot --bid bid --lowest-wins --ceiling 5 --buyer-value 6"
    answer = json.loads(gavelsim(f"{command} --json"))
    assert (answer["reserve"], answer["frozen"]["after"], answer["frozen"]["gain"]) == (1, 20, 0.75)
    assert "Cost before" in gavelsim(command)
