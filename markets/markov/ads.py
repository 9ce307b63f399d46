"""Advertising slots before an audience that tires of what it is shown."""

import functools
import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gavelsim.simulator import InputError, check_count, check_number

from .checks import check_amounts
from .limits import check_size
from .market import MarkovMarket


def ad_market(
    advertisers: Mapping[str, float],
    slots: Sequence[float] = (1.0, 0.5),
    *,
    attention: Sequence[float] = (1.0, 0.6, 0.25),
    tiring: float = 0.5,
    recovery: float = 0.4,
    impressions: int = 1_000,
    reward_range: tuple[float, float],
    **settings: Any,
) -> MarkovMarket:
    """Build a market in which each round fills the slots for one batch of impressions.

    A state is the audience's level of fatigue with each advertiser, such as (0, 2, 1). An allocation names
    the advertiser in each slot, such as ("shoes", None), where None leaves the slot empty.

    Args:
        advertisers: What a thousand impressions are worth to each, in a slot of weight 1 before a fresh
            audience: 1,000 × click rate × value of a click.
        slots: Each slot's weight: its share of the clicks that the best position would get.
        attention: The share of its clicks that an advertiser keeps at each level of fatigue.
        tiring: The chance that a round in a slot of weight 1 raises fatigue a level. It scales with weight.
        recovery: The chance that a round unseen lowers fatigue a level.
        impressions: The impressions in a round.
        reward_range: The public limits on one advertiser's reward in a round.
        **settings: Passed to `MarkovMarket`, such as `noise`.
    """
    from scipy import sparse

    names, values = check_amounts("advertisers", advertisers)
    weights = [check_number(f"slots[{at}]", weight, 0, 1) for at, weight in enumerate(slots)]
    kept = np.array([check_number(f"attention[{at}]", share, 0, 1) for at, share in enumerate(attention)])
    if not weights or not len(kept):
        raise InputError(
            "slots or attention is empty: a market needs at least one slot and one level of fatigue"
        )
    tiring, recovery = check_number("tiring", tiring, 0, 1), check_number("recovery", recovery, 0, 1)
    batch = check_count("impressions", impressions, low=1) / 1_000
    _check_size(len(names), len(weights), len(kept))

    states = list(itertools.product(range(len(kept)), repeat=len(names)))
    lineups = _lineups(len(names), len(weights))
    exposure = np.zeros((len(names), len(lineups)))
    for number, lineup in enumerate(lineups):
        for weight, advertiser in zip(weights, lineup, strict=True):
            if advertiser is not None:
                exposure[advertiser, number] = weight
    moves = {
        shown: _fatigue(len(kept), tiring * shown, 0.0 if shown else recovery)
        for shown in np.unique(exposure)
    }
    join = functools.partial(sparse.kron, format="coo")
    by_lineup = sparse.vstack(
        [functools.reduce(join, [moves[shown] for shown in column]) for column in exposure.T]
    )
    by_state = np.arange(by_lineup.shape[0]).reshape(len(lineups), -1).T.ravel()
    return MarkovMarket(
        sparse.csr_array(by_lineup)[by_state],
        batch * values[:, None, None] * kept[np.array(states).T][:, :, None] * exposure[:, None, :],
        reward_range=reward_range,
        states=states,
        allocations=[tuple(None if at is None else names[at] for at in lineup) for lineup in lineups],
        bidders=names,
        **settings,
    )


def _check_size(advertisers: int, slots: int, levels: int) -> None:
    advice = "use fewer advertisers, slots or levels of fatigue"
    check_size(states=levels**advertisers, advice=advice)
    lineups = 0
    for filled in range(min(slots, advertisers) + 1):
        lineups += math.comb(slots, filled) * math.perm(advertisers, filled)
        check_size(allocations=lineups, advice=advice)
    check_size(levels**advertisers, lineups, advertisers, lineups * (2 * levels - 1) ** advertisers, advice)


def _lineups(advertisers: int, slots: int) -> list[tuple[int | None, ...]]:
    return [
        tuple(dict(zip(places, shown, strict=True)).get(slot) for slot in range(slots))
        for filled in range(min(slots, advertisers) + 1)
        for places in itertools.combinations(range(slots), filled)
        for shown in itertools.permutations(range(advertisers), filled)
    ]


def _fatigue(levels: int, rise: float, fall: float) -> Any:
    from scipy import sparse

    moves = rise * sparse.eye_array(levels, k=1) + fall * sparse.eye_array(levels, k=-1)
    return sparse.coo_array(moves + sparse.diags_array(1 - moves.sum(axis=1)))
