"""A mechanism that runs as Python may draw from `np.random`, `random` or a generator of its own."""

import random
from typing import Any

import numpy as np

from gavelsim.simulator.code.reflection import state_of
from gavelsim.simulator.engine.copying import holdings
from gavelsim.simulator.model.randomness import GLOBAL_GENERATORS, stream_key


class OtherGenerators:
    """Gives such draws the same numbers in each trial of a round, as `self.random` has."""

    def __init__(self, agent: Any, seed: int, draws_globally: bool) -> None:
        parts = (part for part in holdings(agent).values() if hasattr(part, "__dict__"))
        held = [*(each for part in parts for each in state_of(part).values())]
        held += GLOBAL_GENERATORS.values() if draws_globally else ()
        self._seed = int.from_bytes(stream_key(seed, "trials", size=4))
        self._seeded = [each for each in held if isinstance(each, np.random.RandomState | random.Random)]
        self._bits = [each.bit_generator for each in held if isinstance(each, np.random.Generator)]

    def rewind(self, draws: int) -> None:
        """Put every generator at the start of a round's numbers."""
        for generator in self._seeded:
            generator.seed((self._seed + draws) % 2**32)
        for bits in self._bits:
            bits.state = type(bits)([self._seed, draws]).state
