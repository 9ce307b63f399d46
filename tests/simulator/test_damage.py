import errno
import os
import shutil
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest
from helpers import assert_same_log, uniform_auction

from gavelsim.agents import LearnedReserve
from gavelsim.simulator import InputError, Link, open_run, resume
from gavelsim.simulator.log import disk


def zero_a_page(file):
    data = bytearray(file.read_bytes())
    first = len(data) // 2 // 4096 * 4096
    data[first : first + 4096] = bytes(len(data[first : first + 4096]))
    file.write_bytes(data)


def change_a_digit(file):
    file.write_bytes(file.read_bytes().replace(b'"revenue": ', b'"revenue": 1', 1))


HARMS = {"emptied": lambda file: file.write_bytes(b""), "removed": Path.unlink, "zeroed": zero_a_page}


def auction():
    return uniform_auction(LearnedReserve(every=90, delay=40), network=Link(0.7))


def files_of(folder):
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in folder.rglob("*.*")}


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """A finished run with three commits, and its tables."""
    folder = tmp_path_factory.mktemp("stored")
    auction().run(100, 1, folder, engine="messages")
    resume(folder, 500)
    run = resume(folder, 600)
    assert_same_log(run, auction().run(600, seed=1))
    return run, {name: run.sql(f"from {name}") for name in run.tables}


@pytest.mark.parametrize("harm", HARMS)
def test_no_harm_to_any_file_gives_a_wrong_answer_and_resume_mends_it(stored, tmp_path, harm):
    (whole, tables), longer = stored, auction().run(650, seed=1)
    names = sorted(files_of(whole.path))
    assert len(names) > 20
    for number, name in enumerate(names):
        folder = shutil.copytree(whole.path, tmp_path / str(number))
        HARMS[harm](folder / name)
        refusals = 0
        for table, rows in tables.items():
            try:
                pd.testing.assert_frame_equal(open_run(folder).sql(f"from {table}"), rows)
            except InputError as error:
                assert name in str(error) and "gavelsim resume" in str(error)
                refusals += 1
        assert bool(refusals) == (name.endswith(".parquet") or name == "manifest.json")
        if name == "scenario.state":
            with pytest.raises(InputError, match=r"scenario\.state .*scenario\.resume"):
                resume(folder, 650)
            assert_same_log(auction().resume(folder, 650), longer, views=False)
        elif refusals:
            assert_same_log(resume(folder), whole, views=False)
            assert len(pd.read_parquet(folder / "bids")) == 1_200
        else:
            assert_same_log(resume(folder, 650), longer, views=False)


@pytest.mark.parametrize(("part", "first"), [(0, 0), (-2, 500)])
def test_resume_rebuilds_only_what_follows_the_last_good_commit(stored, tmp_path, part, first):
    folder, reached = shutil.copytree(stored[0].path, tmp_path / "run"), []
    sorted(folder.glob("bids/*"))[part].unlink()
    resume(folder, progress=lambda done, total: reached.append(done))
    assert first <= reached[0] < first + 10
    assert_same_log(resume(folder, 700), auction().run(700, seed=1))


def test_harm_after_a_first_query_and_a_changed_total_are_noticed(stored, tmp_path):
    run = open_run(shutil.copytree(stored[0].path, tmp_path / "run"))
    run.check()
    zero_a_page(run.path / "bids/000001.parquet")
    for attempt in run.check, run.connect, lambda: run.table("bids"):
        with pytest.raises(InputError, match="bids/000001.parquet does not match its checksum"):
            attempt()
    change_a_digit(run.path / "manifest.json")
    with pytest.raises(InputError, match="manifest.json does not match its checksum"):
        open_run(run.path)
    assert resume(run.path).summary.revenue == stored[0].summary.revenue


def test_what_cannot_be_rebuilt_is_left_as_it_was(tmp_path):
    simulation = uniform_auction().start(100, 1, tmp_path, "full")
    simulation.attach("costs", pa.table({"cost": [1.0]}))
    simulation.advance(50)
    simulation.mechanism.reserve = 0.9
    simulation.finish()
    assert resume(tmp_path, 120).table("costs").cost.tolist() == [1.0]
    for name, cause in (
        ("costs/000000", "attached table cannot be rebuilt"),
        ("bids/000000", "another revenue"),
    ):
        (tmp_path / f"{name}.parquet").unlink()
        before = files_of(tmp_path)
        with pytest.raises(InputError, match=cause):
            resume(tmp_path)
        assert files_of(tmp_path) == before


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot force a folder")
def test_all_that_a_manifest_lists_is_on_the_disk_before_it_is(tmp_path, monkeypatch):
    forced, replace, commits = [], disk._replace, []

    def watch(draft, path):
        if path.name == "manifest.json":
            lasting = [each for each in tmp_path.rglob("*") if each.name[0] != "." and each != path]
            commits.append([each for each in (draft, tmp_path, *lasting) if each.stat().st_ino not in forced])
        replace(draft, path)
        while (folder := path.parent.stat().st_ino) in forced and "manifest" not in path.name:
            forced.remove(folder)

    monkeypatch.setattr(os, "fsync", lambda descriptor: forced.append(os.fstat(descriptor).st_ino))
    monkeypatch.setattr(disk, "_replace", watch)
    uniform_auction().run(50, 1, tmp_path)
    assert commits == [[], [], []] and forced[-1] == tmp_path.stat().st_ino


@pytest.mark.parametrize("code", [errno.ENOLCK, errno.ENOSYS])
def test_a_file_system_without_locks_is_named(tmp_path, monkeypatch, code):
    def refuse(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", refuse)
    with pytest.raises(InputError, match=f"cannot lock .*{os.strerror(code)}"):
        uniform_auction().run(10, 1, tmp_path)
    assert uniform_auction().run(10_001, 1).summary.finished


def test_a_commit_outwaits_a_reader_who_holds_files_open_as_on_windows(tmp_path, monkeypatch):
    replace, unlink, refusals = Path.replace, Path.unlink, iter([True, True, False] * 20)

    def busy_replace(draft, path):
        if path.exists() and next(refusals):
            raise PermissionError(errno.EACCES, "Access is denied")
        return replace(draft, path)

    def busy_unlink(file, **options):
        if file.name[0] != ".":
            raise PermissionError(errno.EACCES, "Access is denied")
        return unlink(file, **options)

    monkeypatch.setattr(disk, "_PATIENCE_SECONDS", 5)
    monkeypatch.setattr(Path, "replace", busy_replace)
    monkeypatch.setattr(Path, "unlink", busy_unlink)
    uniform_auction().run(50, 1, tmp_path)
    assert_same_log(open_run(tmp_path), uniform_auction().run(50, seed=1))
