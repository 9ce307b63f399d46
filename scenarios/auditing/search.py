"""Find the most promising lie on some seeds, and then test that one lie on fresh seeds."""

import math

import numpy as np

from gavelsim.simulator import Floats, InputError

from .evidence import ROUNDING, detectable, limits_of_sum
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
        negligible: A sum a round that may be rounding.
        infeasible: What the mechanism did that it cannot, under some lie.
        refused: The lies whose bids the mechanism would not take.
    """

    def __init__(self, replays: Replays, names: list[str], long_run: bool) -> None:
        self._replays, self._names, self._long_run = replays, names, long_run
        self._seeds = replays.seeds("search", MOST_SEEDS)
        self._weights = replays.scenario.discount ** np.arange(replays.rounds)
        self._sums: dict[Attempt, list[tuple[float, float]]] = {}
        self.honest = [replays.play(seed) for seed in self._seeds[:FIRST_SEEDS]]
        self.infeasible: list[str] = []
        self.refused: dict[Attempt, str] = {}
        sums = self.honest[0].bids[["utility", "payment"]].abs().mean().sum()
        self.negligible = ROUNDING * float(sums)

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

    def sums(self, attempt: Attempt, seeds: int) -> Floats:
        """Return the liar's gains a round, and the seller's losses, on `seeds` of the search's or more."""
        self.honest += [self._replays.play(seed) for seed in self._seeds[len(self.honest) : seeds]]
        sums = self._sums.setdefault(attempt, [])
        for honest in self.honest[len(sums) : seeds]:
            lying = self._play(attempt, honest)
            gain, takings = (self._terms(attempt, lying or honest) - self._terms(attempt, honest)).sum(axis=1)
            sums.append((gain, -takings))
        return np.array(sums).T

    def confirm(
        self, attempt: Attempt, tried: list[Attempt], fresh: list[Replay], risk: float
    ) -> tuple[Lie, float] | None:
        """Measure one lie on seeds that played no part in choosing it. Also bound the seller's loss below."""
        told = [self._terms(attempt, self._play(attempt, honest) or honest) for honest in fresh]
        if attempt in self.refused:
            return None
        utilities, takings = np.stack(told, axis=1)
        true_utilities, true_takings = np.stack([self._terms(attempt, honest) for honest in fresh], axis=1)
        terms, (low, high) = utilities - true_utilities, limits_of_sum(utilities, risk, true_utilities)
        gains = terms.sum(axis=1)
        at_once = (
            gains if self._long_run else terms[:, attempt.liar.told_in(self._replays.rounds)].sum(axis=1)
        )
        # The winner of a search is often a lie that changes little, whose own noise would flatter the audit.
        noises = [np.var(self.sums(each, 0)[0], ddof=1) for each in tried if each not in self.refused]
        spread = max(gains.std(ddof=1), math.sqrt(np.mean(noises)))
        lie = Lie(
            bidder=self._names[attempt.bidder],
            description=self.describe(attempt),
            gain=float(gains.mean()),
            ci_low=low,
            ci_high=high,
            confirmed=low > self.negligible,
            while_lying=float(at_once.mean()),
            detectable=max(detectable(spread, len(gains), risk), self.negligible)
            if low > -math.inf
            else math.inf,
            sellers_loss=float((true_takings - takings).sum(axis=1).mean()),
            liar=attempt.liar,
            scenario=self._replays.with_lie(attempt),
        )
        return lie, limits_of_sum(true_takings, risk, takings)[0]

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
        gains = self.sums(attempt, seeds)[0]
        if np.abs(gains).max() <= self.negligible:
            return -math.inf
        return float(np.mean(gains) - np.std(gains, ddof=1) / math.sqrt(len(gains)))

    def _play(self, attempt: Attempt, honest: Replay) -> Replay | None:
        if attempt in self.refused:
            return None
        try:
            return self._replays.play(honest.seed, attempt)
        except (Infeasible, InputError) as error:
            self.refused[attempt] = told = f"when {self.describe(attempt)}: {error}"
            self.infeasible += [told] * isinstance(error, Infeasible)
            return None
        except Exception as error:
            error.add_note(f"In that run of the audit, on seed {honest.seed}, {self.describe(attempt)}.")
            raise

    def _terms(self, attempt: Attempt, replay: Replay) -> Floats:
        """Return rows of the bidder's utilities and the seller's takings, which sum to figures a round."""
        terms = np.array([replay.utilities(attempt.bidder), replay.takings()])
        if self._long_run:
            terms = terms[:, self._replays.late_rounds(replay.seed)]
            return terms / terms.shape[1]
        return terms * self._weights / self._weights.sum()
