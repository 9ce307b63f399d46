"""Check what truthful bidders gain, and that the books balance."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from gavelsim.simulator import Facts

from .evidence import ROUNDING, limits, limits_of_sum
from .liar import Liar
from .replays import Attempt, Infeasible, Replay, Replays
from .wording import amount, estimate

if TYPE_CHECKING:
    import pandas as pd

Verdict = tuple[bool | None, str]
"""Whether something was found, or None if there is no telling; and the evidence either way."""


class Losses:
    """The worst that any truthful bidder did in one round, and on one path."""

    def __init__(self, names: list[str], kept: frozenset[int]) -> None:
        self._names, self._kept = names, list(kept)
        self._worst: dict[str, tuple[float, str]] = {}
        self._paths = 0

    def add(self, bids: "pd.DataFrame", where: str) -> None:
        """Look through a run's bids."""
        bids = bids[~bids["bidder"].isin(self._kept)]
        stakes = bids["surplus"].abs() + bids["payment"].abs()
        totals, total_stakes = (each.groupby(bids["bidder"]).cumsum() for each in (bids["surplus"], stakes))
        self._paths += bids["bidder"].nunique()
        for span, gains, sums in (("round", bids["surplus"], stakes), ("path", totals, total_stakes)):
            losses = -gains[gains < -ROUNDING * (sums + stakes.mean())]
            if len(losses) and losses.max() > self._worst.get(span, (0.0,))[0]:
                row = losses.idxmax()
                who, round = self._names[bids.at[row, "bidder"]], bids.at[row, "round"]
                when = f"in round {round:,}" if span == "round" else f"in all by the end of round {round:,}"
                self._worst[span] = losses[row], f"{who} loses {amount(losses[row])} {when}, {where}"

    def verdict(self, span: str) -> Verdict:
        """Return the worst loss in a "round", or on a "path"."""
        if span in self._worst:
            return True, self._worst[span][1]
        return (
            False,
            f"no loss {'in any round' if span == 'round' else 'at any point'} of {self._paths:,} paths",
        )


def unlucky_paths(
    replays: Replays, honest: list[Replay], bidders: list[int]
) -> Iterator[tuple["pd.DataFrame", str]]:
    """Yield paths on which a bidder's value drops for good to the lowest that it has had.

    Chance seldom gives such a path, and it is the one that empties an account. The mechanism cannot tell it
    from a lie, so the bidder's bids stand in for its values.
    """
    facts = replays.facts
    if facts.kind not in ("item", "slots") or facts.steps or facts.features or facts.crowd:
        return
    for bidder in bidders:
        lowest = min(float(each.bids["value"][each.bids["bidder"] == bidder].min()) for each in honest)
        for first in sorted({0, 1, replays.rounds // 2} - {replays.rounds}):
            seed = honest[0].seed
            where = f"on seed {seed} if its value is {lowest:.4g} from round {first:,} on"
            try:
                bids = replays.play(seed, Attempt(bidder, Liar(factor=0.0, shift=lowest, first=first))).bids
            except Infeasible as error:
                raise Infeasible(f"{where}: {error}") from None
            bids = bids[bids["bidder"] == bidder]
            values = bids["bid"].fillna(bids["value"])
            yield bids.assign(surplus=values * bids["allocation"] - bids["payment"]), where


def average_loss(
    replays: Replays, honest: list[Replay], names: list[str], late: bool, risk: float
) -> Verdict:
    """Test whether some truthful bidder loses in expectation: over a whole run, or in its `late` rounds."""
    spans = [replays.late_rounds(each.seed) if late else slice(0, replays.rounds) for each in honest]
    count = spans[0].stop - spans[0].start

    def runs() -> Iterator[tuple["pd.DataFrame", int]]:
        for each, span in zip(honest, spans, strict=True):
            yield each.bids[each.bids["round"].between(span.start, span.stop - 1)], span.start

    def judged(bidder: int) -> Verdict:
        own = ((bids[bids["bidder"] == bidder], first) for bids, first in runs())
        terms = np.array([np.bincount(bids["round"] - first, bids["surplus"], count) for bids, first in own])
        mean, (low, high) = terms.mean(), limits_of_sum(terms / count, risk / len(truthful))
        told = f"the worst off, {names[bidder]}, gains {estimate(mean, low, high)}"
        if mean < 0 and high == np.inf:
            return None, f"{told}: gains too rare for these runs may outweigh that loss"
        return high < -negligible, told

    negligible = ROUNDING * float(max(0.0, *(bids["payment"].abs().mean() for bids, _ in runs())))
    truthful = np.setdiff1d(np.arange(len(names)), list(replays.kept))
    means = np.array([np.bincount(bids["bidder"], bids["surplus"], len(names)) / count for bids, _ in runs()])
    highs = limits(means[:, truthful], risk / len(truthful))[1]
    # A tail can only clear a bidder, so only those who seem to lose need theirs looked at.
    worst, *others = truthful[np.argsort(highs)[: max(1, np.sum(highs < -negligible))]]
    verdict = judged(worst)
    return verdict if verdict[0] else next((each for each in map(judged, others) if each[0]), verdict)


def unbalanced_books(replays: Replays, honest: list[Replay]) -> Verdict:
    """Add up the bids of each run afresh, and hold the sums against its other records."""
    for each in honest:
        for what, ours, theirs in _identities(each, replays.facts):
            stakes = np.abs(ours).mean() + np.abs(theirs).mean() + each.bids["payment"].abs().mean()
            for at in np.flatnonzero(np.abs(ours - theirs) > ROUNDING * (stakes + np.abs(ours)))[:1]:
                return (
                    True,
                    f"on seed {each.seed}, {what.format(at)}: {ours[at]:.10g} against {theirs[at]:.10g}",
                )
    revenue = np.mean([each.run.summary.revenue / each.run.summary.rounds for each in honest])
    # What buyers pay and what sellers get may differ by rounding alone.
    revenue *= abs(revenue) > ROUNDING * honest[0].bids["payment"].abs().mean()
    verb = "pays" if honest[0].run.trade.sign * revenue < 0 else "takes"
    takings = f"the {replays.host} {verb} {amount(abs(float(revenue)))} a round"
    return False, f"every sum agrees in {len(honest):,} runs; {takings}"


def _identities(replay: Replay, facts: Facts) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    bids, rounds, summary = replay.bids, replay.run.table("rounds"), replay.run.summary
    paid = np.bincount(bids["round"], bids["payment"], len(rounds))
    yield "the payments of round {} are not its revenue", paid, rounds["revenue"].to_numpy()
    by_bidder = np.bincount(bids["bidder"], bids["payment"], facts.bidders)
    yield "the payments of bidder {} are not its total", by_bidder, np.array(summary.payments)
    if summary.utilities is not None:
        sellers = rounds["seller_reward"].sum() + replay.run.trade.sign * paid.sum()
        yield (
            "all gains together are not the welfare",
            np.r_[sum(summary.utilities) + sellers],
            np.r_[summary.welfare],
        )


def uncovered_balance(honest: list[Replay]) -> Verdict:
    """Check that a logged `balance` is never overdrawn, and holds no more than the buyers have gained."""
    for each in honest:
        balance = each.run.table("rounds")["balance"].to_numpy()
        gained = np.bincount(each.bids["round"], each.bids["surplus"], len(balance)).cumsum()
        slack = ROUNDING * (np.abs(gained) + each.bids["payment"].abs().mean())
        for round in np.flatnonzero((balance < -slack) | (balance > gained + slack))[:1]:
            return True, (
                f"the balance is {amount(balance[round])} after round {round:,}, when truthful buyers have "
                f"gained {amount(gained[round])}, on seed {each.seed}"
            )
    return False, f"from 0 to what the buyers have gained, throughout {len(honest):,} runs"
