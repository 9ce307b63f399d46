import re
import shlex
import subprocess

from gavelsim.scenarios import demo


def test_the_demo_tells_the_truth_keeps_earlier_work_and_prints_a_query_that_runs(tmp_path, capsys):
    earlier = tmp_path / "my runs" / "demo"
    earlier.mkdir(parents=True)
    folder = demo.main(earlier.parent, rounds=1_000, logged_rounds=200, engine="messages")
    printed = capsys.readouterr().out
    assert folder.name == "demo-2" and not list(earlier.iterdir())
    assert len(list(folder.glob("*/report.html"))) == printed.count("report.html") == 3

    # The published account beats the monopoly price on exponential values, and loses on normal ones.
    signs = re.findall(
        r"^  (bank-account|rent-account|dynamic-vcg) .* ([+-])[\d.]+% ±", printed, re.MULTILINE
    )
    assert "".join(sign for _, sign in signs) == "++-++"

    (command,) = (line for line in printed.splitlines() if "--sql" in line)
    rows = subprocess.run(
        shlex.split(command), capture_output=True, text=True, check=True
    ).stdout.splitlines()
    assert sum(int(row.split()[-1]) for row in rows[1:]) == 200
