"""Turn what a user passes to a plot into runs, and read bounded amounts of their logs."""

import json
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from gavelsim.simulator import InputError, Run, check_count, open_run
from gavelsim.simulator.log.store import MANIFEST

from ..comparing.comparison import SETTINGS, open_comparison
from ..comparing.journal import JOURNAL
from .canvas import NothingToPlot

RunOrFolder: TypeAlias = Run | str | PathLike[str]
Replicates: TypeAlias = RunOrFolder | Sequence[RunOrFolder]
Runs: TypeAlias = Replicates | Mapping[Any, Replicates]

MOST_POINTS = 1_000
"""The most points on a line that is read from the rounds or the learning events."""


def opened(source: Any) -> Any:
    """Open the run or the comparison in a folder. Return anything else as it is."""
    if not isinstance(source, str | PathLike):
        return source
    folder = Path(source).expanduser()
    if (folder / SETTINGS).exists() or (folder / JOURNAL).exists():
        return open_comparison(folder)
    if not (folder / MANIFEST).exists():
        raise InputError(f"{folder} holds no run or comparison: it has no {MANIFEST} or {SETTINGS}")
    return open_run(folder)


def one_run(source: RunOrFolder) -> Run:
    """Return a run, opening it if it is given by its folder."""
    run = opened(source)
    if not isinstance(run, Run):
        raise InputError(f"this plot needs a run or its folder, and was given a {type(run).__name__}")
    return run


def replicates(source: Replicates) -> list[Run]:
    """Return runs of one scenario on different seeds: nothing else may be averaged into a band."""
    several = isinstance(source, Sequence) and not isinstance(source, str)
    runs = [one_run(each) for each in (source if several else [source])]  # type: ignore[arg-type, union-attr]
    if not runs:
        raise InputError("the list of runs is empty")
    if any(run.manifest["scenario"] != runs[0].manifest["scenario"] for run in runs):
        raise InputError(
            "a list holds replicates of one scenario, and these runs' scenarios differ: "
            'to set them side by side, name them in a dict, as in {"first": run, "second": other}'
        )
    seeds = [run.manifest["seed"] for run in runs]
    if len(set(seeds)) < len(seeds):
        raise InputError(
            f"two of the runs have the seed {max(seeds, key=seeds.count)}: "
            "a band needs independent replicates, so give each its own seed"
        )
    return runs


def named_replicates(source: Runs) -> dict[Any, list[Run]]:
    """Return the runs behind each line. A lone line's name is None."""
    if not isinstance(source, Mapping):
        return {None: replicates(source)}
    if not source:
        raise InputError("the dict of runs is empty")
    return {name: replicates(each) for name, each in source.items()}


def described_sellers(run: Run) -> dict[str, dict[str, Any]]:
    """Return each seller as the manifest describes it, with its `market` and `mechanism`."""
    scenario = run.manifest["scenario"]
    sellers = scenario.get("sellers") or [scenario]
    return dict(
        zip(run.manifest["sellers"], sellers.values() if isinstance(sellers, dict) else sellers, strict=True)
    )


def described_market(run: Run) -> dict[str, Any]:
    """Return the settings of the first seller's market."""
    return dict(next(iter(described_sellers(run).values()))["market"])


def check_window(rounds: range | None) -> None:
    """Refuse anything but a stretch of consecutive rounds."""
    if rounds is not None and not (
        isinstance(rounds, range) and rounds.step == 1 and rounds and rounds[0] >= 0
    ):
        raise InputError(f"rounds is {rounds!r}: it must be range(first, stop), with rounds counted from 0")


def overlap(first: range, second: range) -> range:
    """Return the rounds that two stretches share."""
    return range(max(first.start, second.start), min(first.stop, second.stop))


def detailed_rounds(run: Run) -> range:
    """Return the rounds that the log keeps in full."""
    level, done = run.manifest["log"], range(run.manifest["rounds"])
    return done if level == "full" else range(0) if level == "series" else overlap(done, range(*level))


def detailed_round(run: Run, round: int | None, what: str) -> int:
    """Return a round whose messages, say, the log keeps: by default, the first."""
    kept = detailed_rounds(run)
    round = (kept.start if kept else 0) if round is None else check_count("round", round)
    if round not in kept:
        raise needs_detail(run, f"the {what} of round {round:,}", range(round, round + 1))
    return round


def needs_detail(run: Run, what: str, rounds: range) -> NothingToPlot:
    """Return the error for something that only rounds kept in full can show."""
    if rounds.start >= run.manifest["rounds"]:
        return NothingToPlot(
            f"the run has no round {rounds.start:,}: it has {run.manifest['rounds']:,} rounds, counted from 0"
        )
    return NothingToPlot(
        f"the log keeps only running totals there, not {what}: "
        f"run again with the same seed and log=range({rounds.start}, {min(rounds.stop, rounds.start + 1000)})"
    )


def last_plan(run: Run) -> dict[str, Any]:
    """Return the detail of the last plan or installed update, which is empty if there was none."""
    found = run.sql(
        "select detail from updates "
        "where event = (select max(event) from updates where kind in ('plan', 'install'))"
    )
    return dict(json.loads(found.detail[0])) if len(found) else {}


def installed(run: Run, name: str) -> tuple[list[int], list[Any]]:
    """Return the rounds at which updates were installed, and an entry of their detail. Many are thinned."""
    pointer = "/" + name.replace("~", "~0").replace("/", "~1")
    found = run.sql(
        """
        select max(round) as round, arg_max(entry, event) as entry
        from (select event, round, json_extract(detail, $1)::varchar as entry
              from updates where kind = 'install')
        where entry <> 'null'
        group by event * $2 // (select max(event) + 1 from updates) order by max(event)
        """,
        pointer,
        MOST_POINTS,
    )
    return found["round"].tolist(), [json.loads(entry) for entry in found.entry]
