"""Keep an audit affordable where a run needs a plan, or a round has thousands of bids or needs a solver."""

import contextlib
import dataclasses
import time
import warnings

from gavelsim.simulator import Facts, PackageFacts

from .replays import Infeasible, Replays

_BIDS_A_RUN, _FEWEST_ROUNDS, _MANY_PACKAGES = 100_000, 10, 1_000
_LIES_BY_SHARES, _LIES_OF_MANY_PACKAGES = 6, 12

_LONG_MINUTES, _PILOT_SECONDS = 30, 0.5
_RUNS_A_LIE, _USUAL_LIES = 12, 20


def bids_a_round(facts: Facts) -> int:
    """Return the most bids that truthful bidders make in a round. A schedule counts as one."""
    return max(facts.packages, facts.seats) if isinstance(facts, PackageFacts) else facts.seats


def affordable_rounds(facts: Facts, usual: int) -> int:
    """Return the default length of a run."""
    if not isinstance(facts, PackageFacts):
        return usual
    return min(usual, max(_FEWEST_ROUNDS, _BIDS_A_RUN // bids_a_round(facts)))


def affordable_lies(facts: Facts) -> int | None:
    """Return how many lies a search starts from by default, or None for all."""
    if isinstance(facts, PackageFacts) and facts.packages > _MANY_PACKAGES:
        return _LIES_OF_MANY_PACKAGES
    return _LIES_BY_SHARES if facts.by_shares else None


def warn_if_slow(replays: Replays, liars: int, lies: int | None, replicates: int) -> None:
    """Time a few rounds, and warn if the audit will take long.

    Time neither changes nor refuses an audit, which must end the same way on every machine.
    """
    pilot = dataclasses.replace(replays, rounds=1)

    def timed() -> float:
        started = time.process_time()
        with contextlib.suppress(Infeasible):
            pilot.play(pilot.seed)
        return time.process_time() - started

    # The first run may have a solver to load.
    timed()
    while (seconds := timed()) < _PILOT_SECONDS and pilot.rounds < replays.rounds:
        pilot.rounds = min(4 * pilot.rounds, replays.rounds)
    a_round = seconds / pilot.rounds
    runs = 4 * replicates + liars * _RUNS_A_LIE * min(lies or _USUAL_LIES, _USUAL_LIES)
    if (minutes := runs * replays.rounds * a_round / 60) > _LONG_MINUTES:
        warnings.warn(
            f"a round takes {a_round:.2g} seconds, so the audit's {runs:,} or so runs of {replays.rounds:,} "
            f"rounds will take about {minutes:,.0f} minutes: to shorten it, lower rounds, lies or "
            "replicates, or name fewer bidders",
            stacklevel=3,
        )
