import json
import sys

import pytest
import typer

from gavelsim.scenarios.cli import app, main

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
        ("replay bids.csv --auction lot", "--bid COL"),
        (f"{REPLAY} --one-auction", "just one of"),
        (f"{REPLAY} --set price=1 --set price=2", '"price" is given twice'),
        ("whatif bids.csv --auction lot --bid offer", "each job needs 10"),
    ],
)
def test_a_mistake_exits_with_one_message(gavelsim, command, message):
    assert message in gavelsim(command, status=2)


def test_no_command_drops_a_repeated_option(gavelsim):
    commands = typer.main.get_command(app).commands
    single = [
        (name, option.opts[0] + ("" if option.is_flag else "=1"))
        for name, command in commands.items()
        for option in command.params
        if option.param_type_name == "option" and not option.multiple
    ]
    assert ("run", "--seed=1") in single
    for name, option in single:
        assert "is given 2 times" in gavelsim(f"{name} x {option} {option}", status=2)


LOTS = "--auction lot --bid bid"


@pytest.mark.parametrize(
    ("lines", "flags", "revenue"),
    [
        (
            "item,description,price 1,Fencing,100 2,Paving,250 ,Total,350",
            "--auction-per-row --bid price --mechanism first-price",
            350,
        ),
        ("s,round,bid s1,1,5 s1,1,3 s2,1,9 s2,1,4", "--auction s --auction round --bid bid", 7),
        ("lot,bid A,5 A,. A,3", LOTS, 3),
        ('lot,bid A,"PHP1,200.50" A,PHP900.00', LOTS, 900),
        ("I,hour,unit,price D,1,u1,10 D,1,u2,20 C,END,4", "--auction hour --bid price --where I=D", 10),
        ("bidder,total ann,100 bob,250", "--bid total --bidder bidder --lowest-wins --one-auction", 250),
        ("lot,who,bid A,ann,100 A,bob,250 A,,350", f"{LOTS} --bidder who --no-totals", 250),
    ],
)
def test_tables_as_people_keep_them_give_their_revenue(gavelsim, tmp_path, lines, flags, revenue):
    (tmp_path / "kept.csv").write_text(lines.replace(" ", "\n"))
    assert json.loads(gavelsim(f"replay kept.csv {flags} --engine messages --json"))["revenue"] == revenue


ORDERS = "replay orders.csv --side side --buy B --bid price --quantity size"


def test_two_sides_print_their_price_and_volume_or_that_nothing_trades(gavelsim, tmp_path):
    rows = "hour,side,price,size 1,B,9,3 1,S,-1.2345678,4 2,B,1,1 2,S,2,1 3,B,7,1 3,S,7,1"
    (tmp_path / "orders.csv").write_text(rows.replace(" ", "\n"))
    assert "volume  3\nprice   -1.2345678\n" in gavelsim(f"{ORDERS} --where hour=1")
    assert "No trade: the curves do not cross" in gavelsim(f"{ORDERS} --where hour=2")
    assert json.loads(gavelsim(f"{ORDERS} --where hour=2 --json"))["price"] is None
    assert "The whole table is one auction" in gavelsim(ORDERS)
    assert "4  (2 of 3 auctions trade)" in gavelsim(f"{ORDERS} --auction hour --out run")
    for command in ("show", "resume"):
        assert json.loads(gavelsim(f"{command} run --json"))["price"] == pytest.approx(
            (7 - 3 * 1.2345678) / 4
        )


def test_packages_print_who_wins_what(gavelsim, tmp_path):
    (tmp_path / "lots.csv").write_text("sale,who,lots,bid\n1,,A,28\n1,cy,A B C,32\n1,,B C,20\n2,cy,C,1\n")
    command = "replay lots.csv --goods lots --bid bid --bidder who"
    printed = json.loads(gavelsim(f"{command} --json"))
    assert [list(each.values()) for each in printed["winners"]] == [
        ["", ["A"], 28, 12],
        ["", ["B", "C"], 20, 4],
    ]
    assert "The winning bids total 49." in gavelsim(f"{command} --auction sale")
    assert 'line 3: the bundle "A B C" has an unknown good, "C"' in gavelsim(
        f"{command} --on-sale A,B", status=2
    )
    (tmp_path / "a.cats").write_text("goods 2\nbids 2\n0 5 0 1 #\n1 3 0 #\n")
    assert "bid 0   5     3     0, 1\n" in gavelsim("replay a.cats")
    assert "replay those of packages" in gavelsim("whatif a.cats", status=2)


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
