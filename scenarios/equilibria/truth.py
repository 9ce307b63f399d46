"""Is it best to bid the value? A quick test, on a sample of rounds."""

from typing import Literal

import numpy as np

from gavelsim.simulator import Scenario
from gavelsim.simulator.engine.global_draws import GlobalDraws

from .dealer import Deal
from .reading import Boxes
from .refusals import MemoryProbe
from .trials import Trials

_LIES = np.array([-0.6, -0.3, -0.1, -0.03, -0.003, 0.003, 0.03, 0.1, 0.3])


def rewards_lies(scenario: Scenario) -> bool:
    """Return whether a lie plainly pays, or may pay in a mechanism that does not claim to be truthful.

    It takes a few thousand calls in Python.

    Raises:
        InputError: If the scenario is not one whose equilibrium could be sought.
    """
    draws = GlobalDraws(scenario, 0)
    with draws.lent():
        boxes = Boxes(scenario, 0, "messages", draws.may_be_used)
        deal = boxes.dealer.deal(256)
        boxes.check_terms()
        probe = MemoryProbe(boxes.seller.mechanism, boxes.trials, deal.signals[:32])
        lies = try_lies(boxes.trials, deal)
        probe.check()
    return lies == "pay" or (lies == "unclear" and not boxes.seller.mechanism.guarantees.truthful)


def try_lies(trials: Trials, deal: Deal) -> Literal["never pay", "pay", "unclear"]:
    """Say whether lies never pay in any round, or one plainly pays on average."""
    signals, rows = deal.signals, np.arange(len(deal.signals))
    is_private = np.array_equal(signals, deal.worths)
    seats = rows % signals.shape[1]
    own = signals[rows, seats]
    spread = np.ptp(np.quantile(signals, [0.05, 0.95])) or np.abs(own).max()
    tried = (
        own[:, None]
        + np.c_[np.zeros(len(own)), np.outer(np.abs(own), _LIES), np.tile(spread * _LIES, (len(own), 1))]
    )
    if signals.min() >= 0:
        tried = tried.clip(0)
    allocations, payments = trials.outcomes(signals, seats, tried)
    utilities = deal.worths[rows, seats, None] * allocations - payments
    gains = utilities[:, 1:] - utilities[:, :1]
    gains[np.abs(gains) <= 1e-10 * np.abs(payments).max()] = 0.0
    if is_private and gains.max() <= 0 <= utilities[:, 0].min() + 1e-10 * np.abs(payments).max():
        return "never pay"
    return "pay" if (gains.mean(axis=0) * len(gains) ** 0.5 > 4.5 * gains.std(axis=0)).any() else "unclear"
