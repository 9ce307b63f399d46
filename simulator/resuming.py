"""Go on from a run's last checkpoint, to the same log as an unbroken run."""

import copy
import json
from os import PathLike
from pathlib import Path
from typing import Any

from .errors import InputError, check_count
from .log.describe import describe
from .log.manifest import versions
from .log.run import Run, read_manifest
from .log.store import FolderStore
from .recording import MAX_ROUNDS, Progress, Recording, check_room, detail_of
from .saving.checkpoint import Checkpoints
from .saving.scripts import stop_if_importing
from .saving.stored_scenario import stored_scenario
from .scenario import Scenario
from .simulation import Simulation


def resume(
    out: str | PathLike[str],
    rounds: int | None = None,
    *,
    scenario: Scenario | None = None,
    progress: Progress | None = None,
) -> Run:
    """Finish an interrupted run, or extend a run to `rounds` in all.

    Without a `scenario`, the one stored with the run is used, which imports any file that defines its
    classes. So resume only runs that you trust.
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
        if manifest["finished"] and rounds == reached:
            return Run(manifest, folder)
        simulation = _rebuild(
            stored_scenario(folder) if scenario is None else scenario, manifest, rounds, store, progress
        )
        return simulation.finish(progress)
    finally:
        store.close()


def _rebuild(
    scenario: Scenario, manifest: dict[str, Any], rounds: int, store: FolderStore, progress: Progress | None
) -> Simulation:
    _check_same(scenario, manifest, store.path)
    log, checkpoint = manifest["log"], manifest["checkpoint"]
    detail = range(*log) if isinstance(log, list) else detail_of(log)
    simulation = Simulation(scenario, rounds, manifest["seed"], detail, manifest["engine_asked"])
    saver = Checkpoints(simulation, scenario)
    if saver.code != manifest["code"]:
        raise InputError(
            f"the agents' code, a global that it reads, or Python's version has changed since the run in "
            f"{store.path} began: restore it, or start a new run"
        )
    simulation.log.muted = True
    if checkpoint["state"]:
        simulation.log.flush()
        saver.restore(store.path / Path(checkpoint["state"]).name)
    simulation.compiled.prepare()
    if not checkpoint["state"]:
        _replay(simulation, checkpoint, store.path, progress)
    simulation.log.muted, simulation.log.store = False, store
    store.parts = copy.deepcopy(
        manifest["parts"] | checkpoint["parts"] | {"bidders": manifest["parts"]["bidders"]}
    )
    check_room(simulation, store.path, sum(file.stat().st_size for file in store.strays()))
    simulation.recording = Recording(simulation, manifest | {"finished": False, "error": None}, saver)
    with simulation.recording.guarded():
        # The manifest gives up what came after the checkpoint before any of it is deleted.
        simulation.recording.commit(checkpoint=True)
        for file in store.strays():
            file.unlink()
    return simulation


def _check_same(scenario: Scenario, manifest: dict[str, Any], folder: Path) -> None:
    for name, version in manifest["versions"].items():
        if name in ("gavelsim", "numpy", "scipy") and versions()[name] != version:
            raise InputError(
                f"the run in {folder} began with {name} {version}, and this is {versions()[name]}, whose "
                f"numbers may differ: resume it with {name} {version}"
            )
    if not manifest["checkpoint"]["complete"]:
        raise InputError(
            f"the run in {folder} has a process that its scenario does not list, so it cannot resume"
        )
    described = json.loads(json.dumps(describe(scenario)))
    for setting, before in manifest["scenario"].items():
        if described.get(setting) != before:
            raise InputError(f"this is not the scenario of the run in {folder}: it differs in its {setting}")


def _replay(
    simulation: Simulation, checkpoint: dict[str, Any], folder: Path, progress: Progress | None
) -> None:
    """Run from the seed up to the checkpoint, keeping nothing."""
    reached = checkpoint["round"]
    for hundredth in range(1, 101 if reached else 0):
        simulation.run_to(reached * hundredth // 100)
        if progress:
            progress(simulation.round, simulation.horizon)
    simulation.clerk.flush()
    simulation.log.flush()
    if simulation.ledger.sums()[0, 0] != checkpoint["revenue"]:
        raise InputError(
            f"replaying the run in {folder} from its seed gave another revenue: the scenario has changed, "
            "or it draws random numbers that the seed does not set"
        )
