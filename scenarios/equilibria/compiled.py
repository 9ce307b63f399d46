"""Run a loop over agents' methods as compiled code where they compile, and as Python where they don't."""

from typing import Any

import numpy as np

from gavelsim.simulator import Facts, InputError, Item, PackageBook, PackageFacts, Tags, Values
from gavelsim.simulator.engine.probe import declared
from gavelsim.simulator.model.markers import CannotCompile
from gavelsim.simulator.model.round import new_schedules
from gavelsim.simulator.model.seller import Seller

DRAWS_A_ROUND = 2**16
"""Each round has a stretch of an agent's random stream, so that one round's draws cannot shift the next."""


class Runner:
    """Calls `loop.run()`.

    Attributes:
        reason: Why it runs as Python, or "" if it is compiled.
    """

    def __init__(self, loop: Any, engine: str) -> None:
        self._loop, self._insists, self.reason = loop, engine == "compiled", "it was asked for"
        self._mirror = None
        if engine != "messages":
            from gavelsim.simulator.compiler.mirror import Mirror

            try:
                self._mirror, self.reason = Mirror(loop, "run"), ""
            except CannotCompile as failure:
                self._give_up(failure)

    def __call__(self) -> None:
        if self._mirror:
            try:
                return self._mirror.call(check_code=False)
            except CannotCompile as failure:
                self._give_up(failure)
        return self._loop.run()

    def _give_up(self, failure: CannotCompile) -> None:
        if self._insists:
            raise InputError(f"the scenario cannot run on the compiled engine: {failure}")
        self._mirror, self.reason = None, str(failure)


def new_item(seller: Seller, facts: Facts) -> Item:
    """Return an item as it is before the market announces it."""
    tags = Tags([*declared(seller.market, "tagged"), *declared(seller.mechanism, "tagged")])
    item = Item(0, 0.0, 0, facts.seats, np.arange(facts.seats), np.zeros(facts.features), tags=tags)
    item.qualities = np.ones(facts.seats * facts.qualities)
    return item


def new_values(facts: Facts) -> Values:
    """Return values as they are before the market reveals them."""
    values = Values(np.zeros(facts.seats), new_schedules(facts.seats, facts.steps), np.zeros(facts.seats))
    if isinstance(facts, PackageFacts):
        values.packages = PackageBook(len(facts.goods), facts.seats, facts.packages, facts.packages)
    return values
