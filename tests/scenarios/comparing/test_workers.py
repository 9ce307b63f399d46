import contextlib
import os
import sqlite3
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd
import pytest
from scipy import stats

from gavelsim.agents import SecondPrice, Truthful
from gavelsim.markets import PrivateValues
from gavelsim.scenarios.comparing import compare, local_cluster, open_comparison
from gavelsim.simulator import GavelsimError, InputError, Scenario

TWO = Scenario(PrivateValues(stats.uniform()), SecondPrice(), [Truthful()] * 2)


@dataclass
class Discounter(SecondPrice):
    def charge(self, bid, to_beat):
        return to_beat * self.random.uniform()


@dataclass
class Crashing(SecondPrice):
    """Ends its own process: every time, or only if it is the first to take away the file `fuse`."""

    fuse: Path | None = None

    def start(self, facts):
        try:
            if self.fuse:
                self.fuse.unlink()
        except FileNotFoundError:
            return
        os._exit(1)


def sweep(mechanisms=None, scenario=TWO, **settings):
    rivals = mechanisms or [SecondPrice(), Discounter()]
    return compare(
        scenario, rivals, {"reserve": [0, 0.5]}, rounds=[20, 200], seeds=6, benchmark=1, **settings
    )


def assert_identical(first, second):
    pd.testing.assert_frame_equal(first, second, check_exact=True)
    for name in ("cells", "series", "slopes", "failures"):
        pd.testing.assert_frame_equal(getattr(first, name), getattr(second, name), check_exact=True)


def test_workers_give_the_serial_result_with_a_users_class_and_a_new_style_distribution():
    scenario = replace(TWO, market=PrivateValues(stats.Normal(mu=3, sigma=0.5)))
    shared = sweep(scenario=scenario, workers=2)
    assert_identical(shared, sweep(scenario=scenario, workers=1))
    assert shared.timings.worker.nunique() == 2


def test_a_sweep_that_loses_a_local_worker_gives_the_serial_result(tmp_path):
    (fuse := tmp_path / "fuse").touch()
    rivals = [Discounter(), Crashing(fuse=fuse)]
    result = sweep(rivals, workers=2)
    assert not fuse.exists()
    assert_identical(result, sweep(rivals, workers=1))


def test_a_cell_that_always_ends_its_worker_fails_alone():
    with pytest.warns(UserWarning, match="its worker died|One seed"):
        result = compare(TWO, [SecondPrice(), Crashing()], rounds=10, seeds=1, workers=2)
    assert result.cells.mechanism.tolist() == ["SecondPrice"]
    assert result.failures.mechanism.tolist() == ["Crashing"]
    assert "its worker died" in result.failures.error[0]


def test_what_cannot_be_sent_is_refused(tmp_path):
    with (tmp_path / "log").open("w") as file, pytest.raises(InputError, match="cannot be sent.*workers=1"):
        compare(TWO, metrics={"written": lambda run: file.write("x")}, workers=2)


SCRIPT = """
import multiprocessing, os
from dataclasses import dataclass
from scipy import stats
from gavelsim.agents import SecondPrice, Truthful
from gavelsim.markets import PrivateValues
from gavelsim.scenarios.comparing import compare
from gavelsim.simulator import Scenario
import neighbour

multiprocessing.set_start_method("spawn")

@dataclass
class Mine(SecondPrice):
    tags: frozenset = frozenset("abcdef")

    def charge(self, bid, to_beat):
        return neighbour.share() * to_beat

scenario = Scenario(PrivateValues(stats.beta(2, 3)), SecondPrice(), [Truthful()] * 2)
compare(scenario, [SecondPrice(), Mine()], rounds=40, seeds=3, workers=2, out="sweep", progress=print)
"""


def test_a_script_without_a_main_guard_runs_under_spawn_and_a_later_process_finds_its_cells(tmp_path):
    def run(hash_seed):
        settings = {"cwd": tmp_path, "env": os.environ | {"PYTHONHASHSEED": hash_seed}, "text": True}
        return subprocess.run([sys.executable, "study.py"], capture_output=True, **settings)

    (tmp_path / "study.py").write_text(SCRIPT)
    (tmp_path / "neighbour.py").write_text("def share():\n    return 0.5\n")
    first = run("1")
    assert first.stdout.endswith("6 6\n"), first.stderr
    revenue = open_comparison(tmp_path / "sweep").query("metric == 'revenue'").estimate
    assert revenue.iloc[0] == pytest.approx(2 * revenue.iloc[1])
    again = run("2")
    assert (again.returncode, again.stdout) == (0, ""), again.stderr
    (tmp_path / "neighbour.py").write_text("def share():\n    return 0.25\n")
    assert "holds another sweep" in run("1").stderr


def test_workers_leave_with_a_killed_parent_and_its_finished_cells_are_kept(tmp_path):
    (tmp_path / "neighbour.py").write_text("def share():\n    return 0.5\n")
    (tmp_path / "study.py").write_text(SCRIPT.replace("progress=print", "progress=lambda *_: os._exit(9)"))
    # The pipes stay open, and so this waits, for as long as any worker lives.
    done = subprocess.run([sys.executable, "study.py"], cwd=tmp_path, capture_output=True, timeout=100)
    assert done.returncode == 9, done.stderr
    with contextlib.closing(sqlite3.connect(tmp_path / "sweep" / "journal.sqlite")) as journal:
        assert journal.execute("select count(*) from cells").fetchone() == (1,)


@pytest.fixture(scope="module")
def cluster():
    dask = pytest.importorskip("dask")
    pytest.importorskip("distributed")
    with dask.config.set({"distributed.worker.multiprocessing-method": "spawn"}), local_cluster(2) as started:
        yield started


def test_our_cluster_listens_on_loopback_only_and_has_no_dashboard(cluster):
    import psutil

    processes = [psutil.Process(), *(psutil.Process(nanny.pid) for nanny in cluster.workers.values())]
    listening = [c.laddr.ip for each in processes for c in each.net_connections() if c.status == "LISTEN"]
    assert len(listening) >= 5 and set(listening) == {"127.0.0.1"}
    assert not any(
        "bokeh" in type(each).__module__ for each in cluster.scheduler.http_application.applications
    )


def test_a_sweep_on_a_scheduler_that_loses_one_of_two_workers_gives_the_serial_result(cluster, tmp_path):
    import psutil

    victim, ended = psutil.Process(cluster.workers[0].pid), []

    def end_a_worker(done, total):
        if done >= total // 4 and not ended:
            victim.kill()
            ended.append(done < total)

    result = sweep(cluster=cluster.scheduler_address, progress=end_a_worker, out=tmp_path)
    assert ended == [True]
    assert_identical(result, sweep(workers=1))


def test_a_task_whose_worker_dies_is_run_again_and_the_callers_client_stays_open(cluster, tmp_path):
    (fuse := tmp_path / "fuse").touch()
    rivals = [Discounter(), Crashing(fuse=fuse)]
    with cluster.get_client() as client:
        result = sweep(rivals, cluster=client)
        assert client.submit(abs, -1).result() == 1
    assert not fuse.exists()
    assert_identical(result, sweep(rivals, workers=1))


def test_a_sweep_that_loses_its_scheduler_says_so_and_can_go_on_elsewhere(cluster, tmp_path):
    from distributed import Client

    with (
        Client(cluster, set_as_default=False) as client,
        pytest.raises(GavelsimError, match="cells are kept"),
    ):
        sweep(cluster=client, progress=lambda *_: client.close(), out=tmp_path)
    assert_identical(sweep(workers=1, out=tmp_path), sweep(workers=1))


def test_what_is_no_cluster_is_refused():
    pytest.importorskip("distributed")
    with pytest.raises(InputError, match="scheduler's address"):
        compare(TWO, cluster=4)
