"""Find the most promising lie on some seeds, and then test that one lie on fresh seeds."""

import math

import numpy as np

from gavelsim.simulator import Floats, InputError

from .evidence import ROUNDING, detectable, limits
from .menu import neighbours
from .replays import Attempt, Infeasible, Replay, Replays
from .results import Lie
from .wording import in_words

FIRST_SEEDS, MOST_SEEDS = 3, 12
_KEPT = 4
_MOST_REFINEMENTS, _LIES_A_REFINEMENT = 4, 5


class Search:
    """Measures lies against the truth, on the same random numbers.

    Attributes:
        honest: The truthful runs on the seeds that the search uses.
        infeasible: What the mechanism did that it cannot, under some lie.
        refused: The lies whose bids the mechanism would not take.
    """

    def __init__(self, replays: Replays, names: list[str], long_run: bool) -> None:
        self._replays, self._names, self._long_run = replays, names, long_run
        self._seeds = replays.seeds("search", MOST_SEEDS)
        self._weights = replays.scenario.discount ** np.arange(replays.rounds)
        self._gains: dict[Attempt, list[float]] = {}
        self.honest = [replays.play(seed) for seed in self._seeds[:FIRST_SEEDS]]
        self.infeasible: list[str] = []
        self.refused: dict[Attempt, str] = {}
        sums = self.honest[0].bids[["utility", "payment"]].abs().mean().sum()
        self._negligible = ROUNDING * float(sums)

    def best(self, attempts: list[Attempt]) -> Attempt | None:
        """Return the lie that seems to gain most surely, after trying milder and bolder forms of it."""
        best = self._race(attempts, FIRST_SEEDS)
        for _ in range(min(_MOST_REFINEMENTS, len(attempts) // _LIES_A_REFINEMENT) if best else 0):
            assert best
            rivals = [Attempt(best.bidder, liar) for liar in neighbours(best.liar)]
            before, best = best, self._race([best, *rivals], 2 * FIRST_SEEDS)
            if best in (before, None):
                break
        return best

    def confirm(self, attempt: Attempt, tried: list[Attempt], fresh: list[Replay], risk: float) -> Lie | None:
        """Measure one lie on seeds that played no part in choosing it."""
        measured = [self._gain(attempt, honest) for honest in fresh]
        if attempt in self.refused:
            return None
        gains, at_once = np.array(measured).T
        low, high = map(float, limits(gains, risk))
        # The winner of a search is often a lie that changes little, whose own noise would flatter the audit.
        noises = [np.var(self._gains[each], ddof=1) for each in tried if each not in self.refused]
        spread = max(gains.std(ddof=1), math.sqrt(np.mean(noises)))
        return Lie(
            bidder=self._names[attempt.bidder],
            description=self.describe(attempt),
            gain=float(gains.mean()),
            ci_low=low,
            ci_high=high,
            confirmed=low > self._negligible,
            while_lying=float(at_once.mean()),
            detectable=max(detectable(spread, len(gains), risk), self._negligible),
            liar=attempt.liar,
            scenario=self._replays.with_lie(attempt),
        )

    def describe(self, attempt: Attempt) -> str:
        """Say who tells what lie."""
        lie = in_words(attempt.liar, self._replays.facts, self._replays.rounds)
        return f"{self._names[attempt.bidder]} {lie}"

    def _race(self, attempts: list[Attempt], seeds: int) -> Attempt | None:
        """Keep the best quarter and double the seeds, until one lie is left."""
        while True:
            scores = {attempt: self._score(attempt, seeds) for attempt in attempts}
            ranked = sorted(
                (each for each in scores if each not in self.refused), key=lambda each: -scores[each]
            )
            attempts, seeds = ranked[: math.ceil(len(ranked) / _KEPT)], min(2 * seeds, MOST_SEEDS)
            if len(attempts) <= 1:
                return attempts[0] if attempts else None

    def _score(self, attempt: Attempt, seeds: int) -> float:
        self.honest += [self._replays.play(seed) for seed in self._seeds[len(self.honest) : seeds]]
        gains = self._gains.setdefault(attempt, [])
        gains += [self._gain(attempt, honest)[0] for honest in self.honest[len(gains) : seeds]]
        if np.abs(gains).max() <= self._negligible:
            return -math.inf
        return float(np.mean(gains) - np.std(gains, ddof=1) / math.sqrt(len(gains)))

    def _gain(self, attempt: Attempt, honest: Replay) -> tuple[float, float]:
        """Return the gain a round, and the part of it that comes in the rounds of the lie."""
        if attempt in self.refused:
            return 0.0, 0.0
        try:
            lying = self._replays.play(honest.seed, attempt)
        except (Infeasible, InputError) as error:
            self.refused[attempt] = told = f"when {self.describe(attempt)}: {error}"
            self.infeasible += [told] * isinstance(error, Infeasible)
            return 0.0, 0.0
        except Exception as error:
            error.add_note(f"In that run of the audit, on seed {honest.seed}, {self.describe(attempt)}.")
            raise
        gains: Floats = lying.utilities(attempt.bidder) - honest.utilities(attempt.bidder)
        if self._long_run:
            return (float(gains[self._replays.late_rounds(honest.seed)].mean()),) * 2
        gains = gains * self._weights / self._weights.sum()
        return float(gains.sum()), float(gains[attempt.liar.told_in(len(gains))].sum())
