"""Bring a rebuilt run to where a stored one last was, and prove that it is the same run."""

import itertools
import math
from typing import Any

from ..engine.scheduler import Scheduler
from ..engine.simulation import Simulation
from ..log.disk import flaw_of
from ..log.store import FolderStore
from ..log.tables import TOTALS, is_simulated
from ..model.errors import InputError
from ..model.setup import Setup
from .checkpoint import Checkpoints
from .manifest import progress_of
from .recording import Progress, Recording, check_room, detail_of

_SEED: dict[str, Any] = {"round": 0, "parts": {}, "state": None}


class HiddenState(Exception):
    """A saved state did not lead to the next checkpoint, so users' code keeps some where none looks."""


class CatchingUp:
    """The stored run is left as it is until the rebuilt one has reached its last checkpoint's totals."""

    def __init__(
        self, scenario: Setup, manifest: dict[str, Any], store: FolderStore, progress: Progress | None
    ) -> None:
        self._manifest, self._store, self._progress, log = manifest, store, progress, manifest["log"]
        detail = range(*log) if isinstance(log, list) else detail_of(log)
        self._scheduler = scheduler = Scheduler(
            scenario,
            manifest["planned"],
            manifest["seed"],
            detail,
            manifest["engine_asked"],
            manifest.get("first_planned", manifest["planned"]),
        )
        self.saver = Checkpoints(scheduler, scenario, manifest["saves_state"])
        self._recording = Recording(scheduler, manifest | {"finished": False, "error": None}, self.saver)
        Simulation(scheduler, self._recording, scenario)

    def run(self, damage: dict[str, str]) -> Recording:
        """Catch up, writing the log anew from the last checkpoint before any damage, and commit."""
        last, earlier, store = self._manifest["checkpoint"], self._manifest["earlier"], self._store
        points = [each for each in (last, earlier, _SEED) if each]
        kept = next(each for each in points if not damage.keys() & self._files(each))
        # Users' code has to show that a saved state is enough, by leading from one to the next.
        on_trial = bool(self._scheduler.draws.has_users_code and earlier)
        starts = points[max(points.index(kept), on_trial) :]
        start = next(filter(self._has_state, starts), _SEED)
        store.adopt(self._manifest)
        reclaimable = sum(file.stat().st_size for file in store.strays())
        check_room(self._scheduler, store.path, kept["round"], reclaimable)
        store.delete_strays()
        try:
            self._replay(start, kept, last)
        except BaseException as error:
            store.adopt(self._manifest)
            store.delete_strays()
            if on_trial and start is not _SEED and isinstance(error, Exception) and not store.failed:
                raise HiddenState from None
            raise
        recording = self._recording
        if kept is _SEED and earlier:
            recording.manifest["earlier"] = _SEED
        with recording.guarded():
            recording.commit(checkpoint=True)
        return recording

    def _kept_parts(self, point: dict[str, Any]) -> dict[str, dict[str, str | None]]:
        """Return the parts of the growing tables that a checkpoint had."""
        return {
            table: dict(itertools.islice(self._manifest["parts"][table].items(), count))
            for table, count in point["parts"].items()
            if is_simulated(table, self._manifest) and table not in TOTALS
        }

    def _files(self, point: dict[str, Any]) -> set[str]:
        return {f"{table}/{name}" for table, files in self._kept_parts(point).items() for name in files}

    def _has_state(self, point: dict[str, Any]) -> bool:
        name, manifest = point["state"], self._manifest
        is_listed = manifest["saves_state"] and name in manifest["files"]
        return is_listed and not flaw_of(self._store.path / name, manifest["files"][name])

    def _replay(self, start: dict[str, Any], kept: dict[str, Any], last: dict[str, Any]) -> None:
        scheduler, store, log = self._scheduler, self._store, self._scheduler.log
        log.muted = True
        if start["state"]:
            log.flush()
            self.saver.restore(store.path / start["state"])
        scheduler.shortcut.prepare()
        if kept["parts"]:
            self._run_to(kept["round"])
        attached = {
            table: files for table, files in store.parts.items() if not is_simulated(table, self._manifest)
        }
        store.parts = attached | self._kept_parts(kept)
        log.muted, log.store = False, store
        self._run_to(last["round"])
        reached = progress_of(scheduler)
        for total in ("revenue", "welfare"):
            if not math.isclose(reached[total] or 0, last[total] or 0, rel_tol=1e-12):
                raise InputError(
                    f"replaying the run in {store.path} gave another {total}, so it is left as it was. Its "
                    "agents were changed from outside, or read what the seed does not set. If that is "
                    "state in a module, resume once more in a new process"
                )

    def _run_to(self, round: int) -> None:
        scheduler, first = self._scheduler, self._scheduler.round
        for hundredth in range(1, 101 if round > first else 0):
            scheduler.run_to(first + (round - first) * hundredth // 100)
            if self._progress:
                self._progress(scheduler.round, scheduler.horizon)
        scheduler.log.flush()
