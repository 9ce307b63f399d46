"""Random numbers: one seed gives a stream for each named purpose, and no stream disturbs another."""

import copyreg
import hashlib
import math
import random
import sys
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from .errors import InputError
from .markers import compiled_as

FIRST_BLOCK_ROUNDS = 256
BLOCK_ROUNDS = 16_384

GLOBAL_GENERATORS: dict[int, Any] = {
    id(each): each for each in (np.random.mtrand._rand, vars(random)["_inst"])
}
"""What `np.random` and `random` draw from, by identity. A copy of an agent must still refer to these."""

_GOLDEN, _MIX_A, _MIX_B = 0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB
_MASK = 2**64 - 1

# Each bidder has a stretch of one stream, this long. Four million fit without overlapping.
_BIDDERS_APART = 0x3C6_EF37_2FE9


class Distribution(Protocol):
    """A SciPy distribution of one variable, of either generation."""

    def support(self) -> tuple[Any, Any]:
        """Return the least and the greatest draw."""


def stream_key(seed: int, *name: str | int, size: int = 8) -> bytes:
    """Hash a seed and a stream's name, the same way in every process."""
    return hashlib.blake2b(repr((seed, *name)).encode(), digest_size=size).digest()


def _bits_at(key: Any, position: Any) -> Any:
    bits = np.uint64(key) + np.uint64(position) * np.uint64(_GOLDEN)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(_MIX_A)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(_MIX_B)
    return bits ^ (bits >> np.uint64(31))


def keyed_bits(key: Any, bidder: Any, round: Any) -> Any:
    """Return the 64 bits behind `Random.at`, for NumPy's arrays or the compiler."""
    return _bits_at(key, (bidder + 1) * _BIDDERS_APART + round)


def uniform_of(bits: Any) -> Any:
    """Return the number on [0, 1) that 64 bits stand for."""
    return np.int64(bits >> np.uint64(11)) * 2.0**-53


def uniform_at_in_machine_words(key: Any, position: Any) -> Any:
    """`uniform_at` for NumPy's arrays and the compiler, whose integers wrap where Python's need a mask."""
    return uniform_of(_bits_at(key, position))


@compiled_as(uniform_at_in_machine_words)
def uniform_at(key: int, position: int) -> float:
    """Return one number of a SplitMix64 stream, on [0, 1)."""
    bits = (key + position * _GOLDEN) & _MASK
    bits = ((bits ^ (bits >> 30)) * _MIX_A) & _MASK
    bits = ((bits ^ (bits >> 27)) * _MIX_B) & _MASK
    return ((bits ^ (bits >> 31)) >> 11) * 2.0**-53


@dataclass(slots=True)
class Random:
    """An agent's own stream, `self.random`. It gives the same numbers on both engines."""

    key: int = 0
    position: int = 0

    @classmethod
    def named(cls, seed: int, *name: str | int) -> "Random":
        """Start the stream that a seed gives this name."""
        return cls(int.from_bytes(stream_key(seed, *name), "little", signed=True))

    def uniform(self, low: float = 0.0, high: float = 1.0) -> float:
        """Draw from [`low`, `high`)."""
        self.position += 1
        return low + (high - low) * uniform_at(self.key, self.position)

    def at(self, bidder: int, round: int) -> float:
        """Return the number on [0, 1) that belongs to a bidder and a round, whatever else is drawn."""
        return uniform_at(self.key, (int(bidder) + 1) * _BIDDERS_APART + int(round))

    def integer(self, count: int) -> int:
        """Draw from 0 to `count` − 1."""
        return int(self.uniform() * count)

    def normal(self, loc: float = 0.0, scale: float = 1.0) -> float:
        """Draw from the normal distribution with this mean and standard deviation."""
        radius = math.sqrt(-2.0 * math.log(1.0 - self.uniform()))
        return loc + scale * radius * math.cos(2.0 * math.pi * self.uniform())


@dataclass(frozen=True)
class Block:
    """A run of rounds whose random numbers are drawn at once.

    Blocks have fixed limits, because some SciPy distributions give other numbers in a batch of another
    size. They double up to `BLOCK_ROUNDS`, so that a short run draws little. With several sellers, each
    counts only its own rounds.
    """

    seed: int
    start: int
    rounds: int

    @classmethod
    def holding(cls, round: int, seed: int) -> "Block":
        """Return the block that holds a round."""
        if round < FIRST_BLOCK_ROUNDS:
            return cls(seed, 0, FIRST_BLOCK_ROUNDS)
        rounds = min(BLOCK_ROUNDS, 1 << (round.bit_length() - 1))
        return cls(seed, round - round % rounds, rounds)

    @property
    def stop(self) -> int:
        """The first round of the next block."""
        return self.start + self.rounds

    def generator(self, *name: str | int) -> np.random.Generator:
        """Return this block's generator for a named stream."""
        key: Any = _Key(stream_key(self.seed, self.start, *name, size=24))
        return np.random.Generator(np.random.SFC64(key))

    def fill(self, out: NDArray[np.float64], distribution: Any, *name: str | int) -> None:
        """Fill a contiguous array with draws from a SciPy distribution, on a named stream."""
        family = type(getattr(distribution, "dist", None))
        if standard := _STANDARD_DRAWS.get(family.__name__):
            # SciPy's own draws, without its three copies.
            getattr(self.generator(*name), standard)(out=out)
            location, scale = _location_and_scale(*distribution.args, **distribution.kwds)
            if scale != 1:
                out *= scale
            if location != 0:
                out += location
        elif hasattr(getattr(distribution, "dist", None), "pmf"):
            # SciPy casts discrete draws to integers after adding the location.
            shapes, location, _ = distribution.dist._parse_args(*distribution.args, **distribution.kwds)
            out[...] = distribution.dist.rvs(*shapes, size=out.shape, random_state=self.generator(*name))
            out += location
        elif family.__module__ == "scipy.stats._continuous_distns" and "rvs" not in vars(family):
            # The same again, for the rest of SciPy's families.
            shapes, location, scale = distribution.dist._parse_args(*distribution.args, **distribution.kwds)
            shapes = map(np.asarray, shapes)
            drawn = distribution.dist._rvs(*shapes, size=out.shape, random_state=self.generator(*name))
            np.multiply(drawn, scale, out=out)
            out += location
        elif hasattr(distribution, "rvs"):
            out[...] = distribution.rvs(size=out.shape, random_state=self.generator(*name))
        else:
            out[...] = distribution.sample(out.shape, rng=self.generator(*name))


_STANDARD_DRAWS = {
    "uniform_gen": "random",
    "norm_gen": "standard_normal",
    "expon_gen": "standard_exponential",
}


def _location_and_scale(loc: float = 0.0, scale: float = 1.0) -> tuple[float, float]:
    return loc, scale


@dataclass
class _Key(np.random.bit_generator.ISeedSequence):
    """Seeds a generator with bytes that are already hashed."""

    digest: bytes

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> NDArray[Any]:
        return np.frombuffer(self.digest, np.dtype(dtype).newbyteorder("<"), n_words).astype(dtype)


def check_distribution(name: str, distribution: Any) -> tuple[float, float]:
    """Refuse what is not a SciPy distribution of one variable, and return its support."""
    if not hasattr(distribution, "support") or isinstance(distribution, type):
        raise InputError(
            f"{name} is {distribution!r}: it must be a SciPy distribution, such as stats.uniform()"
        )
    mend_scipys_normal()
    try:
        low, high = distribution.support()
    except TypeError:
        raise InputError(f"{name} lacks its shape parameters, as in stats.beta(2, 5)") from None
    if np.ndim(low) or np.ndim(high):
        raise InputError(f"{name} has arrays for parameters: it must be a distribution of one number")
    if math.isnan(low) or math.isnan(high):
        raise InputError(f"{name} has parameters that SciPy rejects, such as a negative or NaN scale")
    return float(low), float(high)


def mend_scipys_normal() -> None:
    """Copying or pickling `stats.Normal(mu=3)` calls its `__new__` bare, which gives a standard normal."""
    if stats := sys.modules.get("scipy.stats"):
        copyreg.pickle(stats.Normal, lambda normal: (_bare_normal, (), vars(normal)))


def _bare_normal() -> Any:
    from scipy import stats

    return object.__new__(stats.Normal)
