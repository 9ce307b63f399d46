"""Go on from a run's last checkpoint, to the same log as an unbroken run."""

import copy
import json
from os import PathLike
from pathlib import Path
from typing import Any

from ..code.describe import describe
from ..engine.scheduler import Scheduler
from ..engine.simulation import Simulation
from ..log.run import Run, read_manifest
from ..log.store import FolderStore
from ..model.errors import InputError, check_count
from ..model.setup import Setup
from .checkpoint import Checkpoints
from .manifest import versions
from .recording import MAX_ROUNDS, Progress, Recording, check_room, detail_of
from .scripts import stop_if_importing
from .stored_scenario import stored_scenario


def resume(
    out: str | PathLike[str],
    rounds: int | None = None,
    *,
    scenario: Setup | None = None,
    progress: Progress | None = None,
) -> Run:
    """Finish an interrupted run, or extend a run to `rounds` in all.

    Without a `scenario`, the one stored with the run is used, with any code of users' that it
    holds. So resume only runs that you trust.
    """
    stop_if_importing()
    folder = Path(out).expanduser().resolve()
    read_manifest(folder)
    store = FolderStore(folder)
    try:
        manifest = read_manifest(folder)
        rounds = check_count("rounds", manifest["planned"] if rounds is None else rounds, 1, MAX_ROUNDS)
        reached = max(manifest["rounds"], manifest["checkpoint"]["round"])
        if rounds < reached:
            raise InputError(f"{folder} already has {reached:,} rounds, more than {rounds:,}: give the total")
        if manifest["finished"] and (rounds == reached or manifest["stopped"]):
            return Run(manifest, folder)
        _check_versions(manifest, folder)
        return _rebuild(scenario, manifest, rounds, store, progress).finish(progress)
    finally:
        store.close()


def _rebuild(
    given: Setup | None, manifest: dict[str, Any], rounds: int, store: FolderStore, progress: Progress | None
) -> Recording:
    scenario = given or stored_scenario(store.path, manifest["versions"]["python"])
    _check_same(scenario, manifest, store.path)
    log, checkpoint = manifest["log"], manifest["checkpoint"]
    detail = range(*log) if isinstance(log, list) else detail_of(log)
    scheduler = Scheduler(scenario, rounds, manifest["seed"], detail, manifest["engine_asked"])
    saver = Checkpoints(scheduler, scenario)
    if given and saver.code != manifest["code"]:
        raise InputError(
            f"the agents' code, a global that it reads, or Python's version has changed since the run in "
            f"{store.path} began: restore it, or start a new run"
        )
    recording = Recording(scheduler, manifest | {"finished": False, "error": None}, saver)
    Simulation(scheduler, recording, scenario)
    scheduler.log.muted = True
    if checkpoint["state"]:
        scheduler.log.flush()
        saver.restore(store.path / Path(checkpoint["state"]).name)
    scheduler.shortcut.prepare()
    if not checkpoint["state"]:
        _replay(scheduler, checkpoint, store.path, progress)
    scheduler.log.muted, scheduler.log.store = False, store
    totals = {name: manifest["parts"][name] for name in ("bidders", "sellers") if name in manifest["parts"]}
    store.parts = copy.deepcopy(manifest["parts"] | checkpoint["parts"] | totals)
    check_room(scheduler, store.path, sum(file.stat().st_size for file in store.strays()))
    with recording.guarded():
        # The manifest gives up what came after the checkpoint before any of it is deleted.
        recording.commit(checkpoint=True)
        for file in store.strays():
            file.unlink()
    return recording


def _check_versions(manifest: dict[str, Any], folder: Path) -> None:
    for name, version in manifest["versions"].items():
        if name in ("gavelsim", "numpy", "scipy") and versions()[name] != version:
            raise InputError(
                f"the run in {folder} began with {name} {version}, and this is {versions()[name]}, whose "
                f"numbers may differ: resume it with {name} {version}"
            )


def _check_same(scenario: Setup, manifest: dict[str, Any], folder: Path) -> None:
    if not manifest["checkpoint"]["complete"]:
        raise InputError(
            f"the run in {folder} has a process that its scenario does not list, so it cannot resume"
        )
    described = json.loads(json.dumps(describe(scenario)))
    for setting, before in manifest["scenario"].items():
        if described.get(setting) != before:
            raise InputError(f"this is not the scenario of the run in {folder}: it differs in its {setting}")


def _replay(
    scheduler: Scheduler, checkpoint: dict[str, Any], folder: Path, progress: Progress | None
) -> None:
    """Run from the seed up to the checkpoint, keeping nothing."""
    reached = checkpoint["round"]
    for hundredth in range(1, 101 if reached else 0):
        scheduler.run_to(reached * hundredth // 100)
        if progress:
            progress(scheduler.round, scheduler.horizon)
    scheduler.log.flush()
    if scheduler.log.ledger.sum(0) != checkpoint["revenue"]:
        raise InputError(
            f"replaying the run in {folder} from its seed gave another revenue: the scenario has changed, "
            "or it draws random numbers that the seed does not set"
        )
