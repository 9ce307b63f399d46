"""Drive a simulation to its end, committing its log and a checkpoint as it goes."""

import contextlib
import shutil
import signal
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from ..engine.scheduler import Scheduler
from ..engine.simulation import Simulation
from ..log.run import Run
from ..log.store import FolderStore, check_unused
from ..model.agents import NEVER
from ..model.errors import GavelsimError, InputError, check_count
from ..model.setup import Setup
from .checkpoint import Checkpoints
from .manifest import check_totals, new_manifest, progress_of
from .scripts import stop_if_importing
from .stored_scenario import scenario_files

if TYPE_CHECKING:
    import pyarrow

Progress: TypeAlias = Callable[[int, int], object]

MAX_ROUNDS = 10**15
"""The most rounds in a run: below 2⁵³, so that a float counts them exactly."""

_SLICE_SECONDS = 0.05
_FIRST_COMMIT_SECONDS, _COMMIT_SECONDS = 0.25, 10.0
_WORK_PER_COMMIT = 50
_BIDS_IN_MEMORY = 20_000


def detail_of(log: Any) -> range:
    """Return the rounds that a log level keeps in full."""
    if isinstance(log, range) and log.step == 1 and 0 <= log.start <= log.stop:
        return log
    if isinstance(log, range) and log.start > log.stop:
        raise InputError(
            f"the log would start at round {log.start:,} and stop at {log.stop:,}, before it starts"
        )
    if not isinstance(log, str) or log not in ("full", "series"):
        raise InputError(f'log is {log!r}: it must be "full", "series" or range(first, stop)')
    return range(NEVER if log == "full" else 0)


def begin(
    scenario: Setup,
    rounds: int,
    seed: int,
    out: str | PathLike[str] | None,
    log: str | range,
    engine: str,
    checkpoints: bool,
    origin: dict[str, Any] | None,
    in_memory: bool,
    steered: bool = False,
) -> Simulation:
    """Check everything, and only then compile and make the run's folder.

    The caller of a `steered` run may change its agents before it calls `finish`.
    """
    stop_if_importing()
    scenario.check()
    rounds, seed = check_count("rounds", rounds, 1, MAX_ROUNDS), check_count("seed", seed)
    folder = None if out is None else Path(out).expanduser()
    if folder:
        check_unused(folder)
    # Before any agent starts, which may change a global.
    files = scenario_files(scenario) if folder else {}
    scheduler = Scheduler(scenario, rounds, seed, detail_of(log), engine, rounds)
    in_memory = in_memory or (not folder and _is_small(scheduler))
    if not in_memory:
        check_room(scheduler, folder)
    saver = Checkpoints(scheduler, scenario, checkpoints) if folder else None
    manifest = new_manifest(scenario, scheduler, log, engine, origin)
    manifest |= {"code": saver and saver.code, "saves_state": checkpoints}
    recording = Recording(scheduler, manifest, saver, steered)
    simulation = Simulation(scheduler, recording, scenario)
    scheduler.shortcut.prepare()
    if not in_memory:
        scheduler.log.store = store = FolderStore.create(folder, manifest["format_tables"])
    if folder:
        with recording.guarded():
            for name, data in files.items():
                store.write(name, data)
            recording.commit(checkpoint=True)
    scheduler.interventions.begin()
    return simulation


def _is_small(scheduler: Scheduler) -> bool:
    """Return whether a log is so small that a temporary folder would cost more than the run."""
    log = scheduler.log
    has_rows_without_limit = log.layout.talks or bool(log.buffer.tables)
    return not has_rows_without_limit and scheduler.horizon * log.layout.seats <= _BIDS_IN_MEMORY


def check_room(scheduler: Scheduler, folder: Path | None, first: int = 0, reclaimable: int = 0) -> None:
    """Refuse a log that cannot fit on the disk, from its round `first` on."""
    buffer = scheduler.log.buffer
    rounds = len(range(max(buffer.first, first), min(buffer.stop, scheduler.horizon)))
    needed = rounds * scheduler.log.layout.bytes_a_round()
    place = (folder or Path(tempfile.gettempdir())).resolve()
    free = (
        shutil.disk_usage(next(each for each in (place, *place.parents) if each.exists())).free + reclaimable
    )
    if needed > free:
        raise InputError(
            f"a full log of {rounds:,} rounds needs about {needed / 1e9:,.3f} GB, and {place} has "
            f'{free / 1e9:,.3f} GB free: make room, or keep only the series (log="series", --log series)'
        )


class Recording:
    """Keeps a run's folder in a state that opens, whatever stops the process."""

    def __init__(
        self, scheduler: Scheduler, manifest: dict[str, Any], saver: Checkpoints | None, steered: bool = False
    ) -> None:
        self.scheduler, self.manifest, self.saver = scheduler, manifest, saver
        self._steered, self._last_was_timed = steered, False

    def attach(self, name: str, table: "pyarrow.Table") -> None:
        """Keep a table with the log."""
        self.scheduler.log.store.replace(name, table)
        if self.scheduler.log.store.lasts and not self.scheduler.env.active_process:
            with self.guarded():
                self.commit(checkpoint=True)

    def finish(self, progress: Progress | None) -> Run:
        """Run the remaining rounds, and close the log."""
        scheduler, store = self.scheduler, self.scheduler.log.store
        with self.guarded():
            with _deferred_interrupt() as interrupted:
                self._run_in_slices(progress, interrupted)
            if store.lasts:
                self.commit(checkpoint=True)
            scheduler.drain()
            self.manifest["finished"] = True
            self.commit(checkpoint=False)
        store.close()
        return Run(self.manifest, store.path, store)

    def _run_in_slices(self, progress: Progress | None, interrupted: threading.Event) -> None:
        scheduler, lasts = self.scheduler, self.scheduler.log.store.lasts
        rounds, interval = 16, _FIRST_COMMIT_SECONDS
        due = time.perf_counter() + interval
        while True:
            started = time.perf_counter()
            scheduler.run_to(min(scheduler.horizon, scheduler.round + rounds))
            check_totals(scheduler, every=False)
            if progress:
                progress(scheduler.round, scheduler.horizon)
            now = time.perf_counter()
            self.manifest["seconds"] += now - started
            if interrupted.is_set():
                self.commit(checkpoint=True)
                raise KeyboardInterrupt
            if scheduler.round == scheduler.horizon:
                return
            rounds = max(1, int(rounds * min(4.0, _SLICE_SECONDS / max(now - started, 1e-9))))
            if lasts and now >= due:
                cost = self.commit(checkpoint=True, timed=True)
                interval = max(min(2 * interval, _COMMIT_SECONDS), _WORK_PER_COMMIT * cost)
                due = time.perf_counter() + interval

    def commit(self, checkpoint: bool, timed: bool = False) -> float:
        """Make the log so far part of the run. Return the processor time that this took."""
        scheduler, store = self.scheduler, self.scheduler.log.store
        started, processor = time.perf_counter(), time.thread_time()
        check_totals(scheduler, every=True)
        scheduler.log.flush(final=self.manifest["finished"])
        manifest = self.manifest | progress_of(scheduler)
        if checkpoint and self.saver and isinstance(store, FolderStore):
            manifest["earlier"] = self._earlier(timed)
            manifest["checkpoint"] = {
                "round": scheduler.round,
                "revenue": manifest["revenue"],
                "welfare": manifest["welfare"],
                "parts": {table: len(files) for table, files in store.parts.items()},
                "state": self.saver.save(store),
                "complete": not scheduler.env.has_unlisted_process,
            }
            states = [each["state"] for each in (manifest["checkpoint"], manifest["earlier"]) if each]
            for name in [
                name for name in store.files if name.startswith("checkpoint") and name not in states
            ]:
                del store.files[name]
            self._steered, self._last_was_timed = self._steered and not timed, timed
        store.wait()
        manifest["parts"] = {table: dict(files) for table, files in store.parts.items()}
        manifest["files"] = dict(store.files) if isinstance(store, FolderStore) else {}
        manifest["seconds"] += time.perf_counter() - started if scheduler.round else 0.0
        store.commit(manifest)
        self.manifest = manifest
        return time.thread_time() - processor

    def _earlier(self, timed: bool) -> dict[str, Any] | None:
        """Return the checkpoint to keep beside a new one: one that leads to it, and not only just before."""
        last, earlier = self.manifest.get("checkpoint"), self.manifest["earlier"]
        if self._steered or not last:
            return None
        is_close = last["round"] == self.scheduler.round or (earlier and self._last_was_timed and not timed)
        return earlier if is_close else last

    @contextlib.contextmanager
    def guarded(self) -> Iterator[None]:
        """Leave the log readable if something goes wrong, and say where it is."""
        store = self.scheduler.log.store
        try:
            yield
        except Exception as error:
            if store.failed:
                store.close()
                raise GavelsimError(
                    f"cannot write the log in {store.path}: {error}. {self._how_to_go_on()}".strip()
                ) from None
            self.manifest |= {"finished": False, "error": str(error) or type(error).__name__}
            with contextlib.suppress(Exception):
                self.scheduler.processes.record(grace=-1)
                self.commit(checkpoint=False)
                error.run = Run(self.manifest, store.path, store)  # type: ignore[attr-defined]
            store.close()
            raise
        except BaseException as interrupt:
            store.close()
            if advice := self._how_to_go_on():
                interrupt.add_note(advice)
            raise

    def _how_to_go_on(self) -> str:
        store = self.scheduler.log.store
        if not store.lasts or "checkpoint" not in self.manifest:
            return ""
        return (
            f"The first {self.manifest['rounds']:,} rounds are kept. To go on: gavelsim resume {store.path}"
        )


@contextlib.contextmanager
def _deferred_interrupt() -> Iterator[threading.Event]:
    """Turn the first Ctrl-C into a flag, so that the run can stop between rounds. The second acts at once."""
    interrupted, usual = threading.Event(), signal.default_int_handler
    if (
        threading.current_thread() is not threading.main_thread()
        or signal.getsignal(signal.SIGINT) is not usual
    ):
        yield interrupted
        return

    def defer(*_: object) -> None:
        interrupted.set()
        signal.signal(signal.SIGINT, usual)

    signal.signal(signal.SIGINT, defer)
    try:
        yield interrupted
    finally:
        signal.signal(signal.SIGINT, usual)
