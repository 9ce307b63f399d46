"""Go on from a run's last good commit, or else from its seed, to the same log as an unbroken run."""

import json
from os import PathLike
from pathlib import Path
from typing import Any

from ..code.describe import describe
from ..log.folder import (
    FORMAT,
    MANIFEST,
    SPARE_MANIFEST,
    DamageError,
    damage_report,
    flaws,
    parts_of,
    read_manifest,
)
from ..log.run import Run
from ..log.store import FolderStore
from ..log.tables import is_simulated
from ..model.errors import InputError, check_count
from ..model.setup import Setup
from .catching_up import CatchingUp, HiddenState
from .manifest import versions
from .recording import MAX_ROUNDS, Progress, Recording
from .scripts import stop_if_importing
from .stored_scenario import stored_scenario


def resume(
    out: str | PathLike[str],
    rounds: int | None = None,
    *,
    scenario: Setup | None = None,
    progress: Progress | None = None,
) -> Run:
    """Finish an interrupted run, rebuild a damaged one, or extend a run to `rounds` in all.

    Without a `scenario`, the one stored with the run is used, with any code of users' that it
    holds. So resume only runs that you trust.
    """
    stop_if_importing()
    folder = Path(out).expanduser().resolve()
    manifest, intact = _either_manifest(folder)
    if _is_done(manifest, rounds, folder) and intact and not _damage(manifest, folder):
        return Run(manifest, folder)
    if manifest["format"] < FORMAT:
        raise InputError(
            f"the run in {folder} is in format {manifest['format']}, which opens but cannot be resumed: "
            f"resume it with gavelsim {manifest['versions']['gavelsim']}, or start a new run"
        )
    store = FolderStore(folder)
    try:
        manifest, _ = _either_manifest(folder)
        damage = _damage(manifest, folder)
        can_mend = any(is_simulated(name.split("/")[0], manifest) for name in damage)
        if _is_done(manifest, rounds, folder) and not can_mend:
            store.adopt(manifest)
            store.commit(manifest)
            if damage:
                raise DamageError(f"{damage_report(folder, damage)}. An attached table cannot be rebuilt")
            return Run(manifest, folder)
        _check_versions(manifest, folder)
        if rounds is not None and rounds != manifest["planned"]:
            manifest.setdefault("first_planned", manifest["planned"])
            manifest["planned"] = int(rounds)
        return _rebuild(scenario, manifest, damage, store, progress).finish(progress)
    finally:
        store.close()


def _either_manifest(folder: Path) -> tuple[dict[str, Any], bool]:
    """Return the manifest, or else its spare, and whether both are good."""
    try:
        manifest = read_manifest(folder)
    except DamageError:
        try:
            return read_manifest(folder, SPARE_MANIFEST), False
        except InputError:
            raise DamageError(
                f"the run in {folder} cannot be rebuilt: both {MANIFEST} and {SPARE_MANIFEST} are damaged"
            ) from None
    try:
        return manifest, manifest["format"] < FORMAT or bool(read_manifest(folder, SPARE_MANIFEST))
    except InputError:
        return manifest, False


def _is_done(manifest: dict[str, Any], rounds: int | None, folder: Path) -> bool:
    rounds = check_count("rounds", manifest["planned"] if rounds is None else rounds, 1, MAX_ROUNDS)
    reached = max(manifest["rounds"], manifest.get("checkpoint", {}).get("round", 0))
    if rounds < reached:
        raise InputError(f"{folder} already has {reached:,} rounds, more than {rounds:,}: give the total")
    return manifest["finished"] and (rounds == reached or bool(manifest["stopped"]))


def _damage(manifest: dict[str, Any], folder: Path) -> dict[str, str]:
    return flaws(folder, parts_of(manifest, manifest["parts"]))


def _rebuild(
    given: Setup | None,
    manifest: dict[str, Any],
    damage: dict[str, str],
    store: FolderStore,
    progress: Progress | None,
) -> Recording:
    def attempt() -> Recording:
        scenario = given or stored_scenario(store.path, manifest)
        _check_same(scenario, manifest, store.path)
        catching_up = CatchingUp(scenario, manifest, store, progress)
        if given and catching_up.saver.code != manifest["code"]:
            raise InputError(
                f"the agents' code, a global that it reads, or Python's version has changed since the run "
                f"in {store.path} began: restore it, or start a new run"
            )
        return catching_up.run(damage)

    try:
        return attempt()
    except HiddenState:
        # Committed, since the attempt may have disturbed that state for as long as this process lives.
        manifest["saves_state"] = False
        store.commit(_either_manifest(store.path)[0] | {"saves_state": False})
    return attempt()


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
