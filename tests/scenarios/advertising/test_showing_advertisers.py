import base64
import json
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from ad_cases import DAY, NAMES, Hourly, bids_by_day, small_marketplace
from helpers import uniform_auction

from gavelsim.agents import Autobidder, Budgeted, SecondPrice, Truthful
from gavelsim.markets import AdMarket, read_traffic
from gavelsim.scenarios import ad_results, load_scenario, plots, report
from gavelsim.scenarios.cli import main
from gavelsim.simulator import InputError, Scenario


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return small_marketplace().run(1_400, 1, tmp_path_factory.mktemp("ads") / "run", engine="messages")


@pytest.fixture
def command(monkeypatch, capsys):
    def call(*arguments):
        monkeypatch.setattr("sys.argv", ["gavelsim", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit:
            main()
        printed = capsys.readouterr()
        return printed.err if exit.value.code else printed.out

    return call


def curves(figure):
    return [line for line in figure.axes[0].lines if line.get_gid() == "curve"]


def test_the_plots_draw_the_bids_sums(run):
    bids = bids_by_day(run)
    spend = curves(plots.spending(ad_results(run, skip=1)))[0]
    np.testing.assert_allclose(spend.get_ydata(), bids.groupby("day").payment.sum()[[1, 2]])
    (used,) = curves(plots.budgets(run.path, NAMES[0]))
    hours = bids.query("bidder == 0").groupby(["day", "hour"]).payment.sum()
    np.testing.assert_allclose(used.get_ydata(), hours.groupby("day").cumsum() / 40)
    met, missed = curves(plots.targets(run))
    assert met.get_ydata()[0] > 0.97 > missed.get_ydata()[0] and "2 (1 not drawn" in missed.get_label()


def test_many_advertisers_are_drawn_as_their_median():
    run = load_scenario("marketplace", {"advertisers": 9, "per_day": 100}).run(330, 1, engine="messages")
    (median,) = curves(plots.multipliers(run))
    np.testing.assert_allclose(
        median.get_ydata(), run.table("accounts").groupby("rounds").multiplier.median()[:3]
    )
    with pytest.raises(InputError, match="named 'nobody'"):
        plots.multipliers(run, "nobody")


@pytest.mark.parametrize(("market", "used"), [(Hourly, [0.25, 0.25, 0.5]), (AdMarket, [0.5])])
def test_an_advertiser_with_few_requests_is_still_drawn(market, used):
    traffic = read_traffic({"time": [1, 4_000, DAY - 1], "rare": [0.5, None, 0.5], "usual": [0.1] * 3})
    market = market({"advertiser": ["rare", "usual"], "value": 4}, traffic)
    scenario = Scenario(market, SecondPrice(1), [Budgeted(Truthful(), 4, "day"), Truthful()])
    (line,) = curves(plots.budgets(scenario.run(3, 1, engine="messages")))
    assert list(line.get_ydata()) == used and (len(used) > 1 or line.get_marker() == "o")


def test_the_report_tells_of_missed_targets_and_keeps_names_as_text(run):
    page = report(run, skip=1).read_text(encoding="utf-8")
    assert re.search(r'class="alert"[^>]*>2 of 3 missed their target by over 3% in days 1 to 2', page)
    assert page.count('<tr class="flagged">') == 2
    assert "<script" not in page and "\x1b" not in page and "&lt;script&gt;alert(1)" in page
    pictures = [
        ElementTree.fromstring(base64.b64decode(each)) for each in re.findall(r'base64,([^"]+)', page)
    ]
    assert {NAMES[0], "=1+$x^2$\\x1b[31m", "_picky"} <= {
        text for each in pictures[:4] for text in each.itertext()
    }


def test_a_market_without_days_gets_what_applies(tmp_path):
    run = uniform_auction(bidders=[Autobidder(target_roas=2), Truthful()]).run(200, 1, engine="messages")
    page = report(run, tmp_path / "page.html").read_text(encoding="utf-8")
    assert "By advertiser" in page and "<h3>Targets" in page and "By day" not in page
    with pytest.raises(plots.NothingToPlot, match="no days"):
        plots.spending(run)


def test_show_tells_who_missed(run, command):
    assert "2 of 3 missed" in (shown := command("show", run.path)) and "\x1b" not in shown
    told = json.loads(command("show", run.path, "--skip", 1, "--json"))["advertisers"]
    assert told["missed"] == NAMES[2:] and told["days"] == [1, 2]
    rows = json.loads(command("show", run.path, "--by", "advertiser,day", "--json"))["rows"]
    assert len(rows) == 16 and sum(row["spend"] for row in rows) == pytest.approx(run.summary.revenue)
    assert re.search(r"^  3 .* yes$", command("show", run.path, "--by", "day"), re.MULTILINE)


def test_export_writes_the_tables_and_guards_formulas(run, command, tmp_path):
    assert "Wrote 12 rows" in command(
        "export", run.path, "by_advertiser_day", tmp_path / "a.csv", "--skip", 1
    )
    table = pd.read_csv(tmp_path / "a.csv")
    assert table.advertiser[3] == "'" + NAMES[1]
    assert table.spend.sum() == pytest.approx(bids_by_day(run).query("day >= 1").payment.sum())
    assert "Wrote 4 rows" in command("export", run.path, "by_advertiser", tmp_path / "a.xlsx")
    assert "by_advertiser" in command("export", run.path, "advertisers", tmp_path / "b.csv")


def test_run_counts_in_days(command):
    small = "marketplace", "--set", "advertisers=3", "--set", "per_day=100", "--engine", "messages"
    told = json.loads(command("run", *small, "--days", 2.5, "--skip", 1, "--json"))
    assert 200 < told["rounds"] < 300 and told["advertisers"]["days"] == [1]
    assert "would leave nothing" in command("run", *small, "--days", 2, "--skip", 2)
    assert "market with days" in command("run", "second-price", "--days", 2)
