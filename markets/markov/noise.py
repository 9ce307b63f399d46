"""How a felt reward scatters about its mean. Every kind keeps the mean, and stays in the public range."""

from dataclasses import dataclass
from numbers import Real

from gavelsim.simulator import InputError, Random, check_number


@dataclass
class Noise:
    """No noise: the reward is its mean."""

    low: float
    high: float

    def felt(self, mean: float, random: Random) -> float:
        """Draw a reward."""
        return mean


@dataclass
class Bernoulli(Noise):
    """The reward is one end of the range or the other."""

    def felt(self, mean: float, random: Random) -> float:
        return self.high if random.uniform() * (self.high - self.low) < mean - self.low else self.low


@dataclass
class Normal(Noise):
    """Normal noise, cut equally on both sides where it would leave the range."""

    deviation: float

    def felt(self, mean: float, random: Random) -> float:
        room = min(mean - self.low, self.high - mean)
        return mean + max(-room, min(room, self.deviation * random.normal()))


def make_noise(noise: str | float | None, bounds: tuple[float, float]) -> Noise:
    """Return the noise that a market's `noise` setting names."""
    if isinstance(noise, Real):
        return Normal(*bounds, check_number("noise", noise, low=0))
    if noise is None or noise == "none":
        return Noise(*bounds)
    if noise == "bernoulli":
        return Bernoulli(*bounds)
    raise InputError(f'noise is {noise!r}: it must be "bernoulli", None, or a standard deviation')
