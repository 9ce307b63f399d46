import base64
import os
import subprocess
import sys
from dataclasses import dataclass, replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from scipy import stats

from gavelsim.agents import FirstPrice, SecondPrice, Truthful
from gavelsim.markets import PrivateValues
from gavelsim.scenarios.catalog import load_scenario
from gavelsim.scenarios.comparing import compare
from gavelsim.scenarios.reporting import report
from gavelsim.simulator import InputError, Scenario

# Each of two bidders values the item at 3, so every round of second price earns 3.
CERTAIN = Scenario(PrivateValues(stats.rv_discrete(values=([3], [1]))), SecondPrice(), [Truthful()] * 2)
RANDOM = replace(CERTAIN, market=PrivateValues(stats.uniform()))
MARKUP = '<b x="1">$&$</b>'


class Page(HTMLParser):
    def __init__(self, file):
        super().__init__()
        self.texts, self.tags, self.addresses, self.plots = [], set(), [], {}
        self.feed(file.read_text(encoding="utf-8"))
        self.text = " | ".join(self.texts)

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.tags.add(tag)
        self.addresses += [attributes[name] for name in ("src", "href") if name in attributes]
        if tag == "img":
            drawing = ElementTree.fromstring(base64.b64decode(attributes["src"].partition(",")[2]))
            self.plots[attributes["alt"].partition(". ")[0]] = [text.strip() for text in drawing.itertext()]

    def handle_data(self, text):
        self.texts += [text.strip()] * bool(text.strip())


@dataclass
class Failing(SecondPrice):
    at: int = 0

    def open(self, item):
        if item.round == self.at:
            raise ValueError(MARKUP)


def gavelsim(*arguments):
    command = [sys.executable, "-m", "gavelsim.scenarios.cli", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def test_a_report_gives_the_totals_and_needs_nothing_else(tmp_path):
    CERTAIN.run(500, 7, tmp_path / "run")
    done = gavelsim("report", tmp_path / "run")
    file = tmp_path / "run" / "report.html"
    assert done.returncode == 0 and str(file) in done.stdout
    page = Page(file)
    assert "Revenue | 1,500.00 | 3.0000 a round" in page.text and "seed 7" in page.texts
    assert list(page.plots) == ["Revenue", "Welfare", "Pricing", "Round 499"]
    assert all(address.startswith(("data:", "#")) for address in page.addresses)
    assert not page.tags & {"script", "link", "iframe"} and str(tmp_path) not in page.text


@pytest.mark.parametrize(
    ("name", "titles", "words"),
    [
        ("spectrum", {"Policy", "Occupancy", "Interference", "kernel_width"}, "2 snapshots, 2 installs"),
        ("contextual", {"Balance", "Estimation error"}, "too few samples"),
        ("procurement", {"Spending"}, "Pricing is not plotted: the log keeps only running totals"),
    ],
)
def test_a_series_gets_the_plots_that_apply(tmp_path, name, titles, words):
    page = Page(report(load_scenario(name).start(300, 1).finish(), tmp_path / "page.html"))
    assert titles <= page.plots.keys() and words in page.text


def test_users_text_stays_text(tmp_path):
    def note(sim):
        sim.note(MARKUP, **{MARKUP: MARKUP})
        yield sim.env.timeout(0)

    scenario = replace(RANDOM, bidders={MARKUP: Truthful(), "_東京": Truthful()}, processes=[note])
    page = Page(report(scenario.run(5, 1, tmp_path / "<i>")))
    assert not page.tags & {"b", "i"} and page.texts.count(MARKUP) >= 4
    assert {MARKUP, "_東京"} <= set(page.plots["Round 4"])


def test_a_replay_has_no_welfare_and_says_what_it_left_out(tmp_path):
    (tmp_path / "bids.csv").write_text("lot,who,bid\n1,seller,500\n1,bo,300\n2,bo,700\n2,cy,400\n2,di,oops\n")
    columns = ["--auction", "lot", "--bid", "bid", "--bidder", "who", "--skip-bad-rows"]
    done = gavelsim("replay", tmp_path / "bids.csv", *columns, "--out", tmp_path / "run")
    assert done.returncode == 0, done.stderr
    page = Page(report(tmp_path / "run"))
    assert "Revenue | 700.00" in page.text and "Unknown" in page.texts and "leave out 1 row" in page.text
    assert "Welfare" not in page.plots and "Truthful" not in page.text and str(tmp_path) not in page.text


@pytest.mark.parametrize("rounds", [0, 40])
def test_an_unfinished_run_says_how_far_it_got(tmp_path, rounds):
    with pytest.raises(ValueError, match="<b"):
        replace(CERTAIN, mechanism=Failing(at=rounds)).run(100, 1, tmp_path)
    page = Page(report(tmp_path))
    assert f"cover {rounds} of its 100 rounds. It stopped with: {MARKUP}" in page.text
    assert ("Revenue" in page.plots) == bool(rounds)


def test_thousands_of_bidders_make_a_small_page_whose_table_adds_up(tmp_path):
    file = report(replace(CERTAIN, bidders=[Truthful()] * 2_000).run(30, 1), tmp_path / "page.html")
    texts = Page(file).texts
    table = texts[texts.index("Utility") + 1 : texts.index("1,980 more") + 2]
    assert sum(map(float, [*table[2:-2:4], table[-1]])) == 90
    assert file.stat().st_size < 200_000


def test_only_a_report_is_ever_replaced(tmp_path):
    run = CERTAIN.run(2, 1, tmp_path / "run", log="series")
    first = report(run).read_bytes()
    assert report(run).read_bytes() == first
    (mine := tmp_path / "mine.html").write_text("<!doctype html>\n<p>my gavelsim report</p>")
    (tmp_path / "link.html").symlink_to(mine)
    os.mkfifo(tmp_path / "pipe")
    for name in ("mine.html", "link.html", "pipe", "run/manifest.json"):
        with pytest.raises(InputError, match="is not a gavelsim report"):
            report(run, tmp_path / name)
    assert mine.read_text().endswith("my gavelsim report</p>")
    assert sorted(each.name for each in tmp_path.iterdir()) == ["link.html", "mine.html", "pipe", "run"]


def test_a_mistake_is_named(tmp_path):
    run = CERTAIN.run(2, 1, log="series")
    with pytest.raises(InputError, match="no folder to hold a report"):
        report(run)
    with pytest.raises(InputError, match="is a folder"):
        report(run, tmp_path)
    with pytest.raises(InputError, match="holds no run or comparison"):
        report(tmp_path)
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="cannot write"):
        report(run, tmp_path / "file" / "page.html")


def test_a_comparison_shows_its_intervals_differences_and_failures(tmp_path):
    rivals = {"second": SecondPrice(), MARKUP: FirstPrice(), "broken": Failing()}
    with pytest.warns(UserWarning, match="failed"):
        results = compare(
            RANDOM, rivals, rounds=64, seeds=3, metrics=["revenue"], benchmark=1, workers=1, out=tmp_path
        )
    page, row = Page(report(tmp_path)), results[results.mechanism == MARKUP].iloc[0]
    assert (
        f"{MARKUP} | {row.estimate:.5f} | {row.ci_low:.5f} to {row.ci_high:.5f} | +{row.difference:.5f}"
        in page.text
    )
    assert "3 of 9 cells failed" in page.text and f"broken | 0 | ValueError: {MARKUP}" in page.text
    assert MARKUP in page.plots["Regret"] and "b" not in page.tags and "not plotted" not in page.text


def test_a_wide_sweep_on_one_seed_is_thinned_and_claims_no_interval(tmp_path):
    grid = {"reserve": [step / 20 for step in range(20)], "bidders": range(1, 11)}
    with pytest.warns(UserWarning, match="One seed"):
        results = compare("second-price", None, grid, rounds=5, seeds=1, metrics=["revenue"], workers=1)
    page = Page(report(results, tmp_path / "page.html"))
    assert "One seed gives no interval" in page.text and "not plotted" not in page.text
    assert "8 of 10 values of bidders" in page.text and "The first 120 of 200 rows." in page.texts
    assert not any("95%" in text for texts in [page.texts, *page.plots.values()] for text in texts)
