"""The PID controller, which is the usual baseline for an autobidder."""

from dataclasses import KW_ONLY, dataclass

from gavelsim.simulator import check_count, check_number

from .autobidder import Autobidder
from .control import Control


class PID(Control):
    """A PID controller in its velocity form, so that holding the level back winds nothing up."""

    def __init__(self, proportional: float, integral: float, derivative: float) -> None:
        self.proportional, self.integral, self.derivative = proportional, integral, derivative
        self.level = self._error = self._change = self._usual = self._weight = 0.0

    def move(self, allowed: float, paid: float, noise: float, fading: float) -> None:
        self._usual = 0.9 * self._usual + (abs(allowed) + abs(paid)) / 2.0
        self._weight = 0.9 * self._weight + 1.0
        error = (allowed - paid) * self._weight / self._usual if self._usual > 0.0 else 0.0
        change = error - self._error
        self.level += self.proportional * change + self.integral * error
        self.level += self.derivative * (change - self._change)
        self._error, self._change = error, change


@dataclass
class PIDBidder(Autobidder):
    """An `Autobidder` whose multiplier is moved by a PID controller for each limit, with fixed gains.

    The error is what the limit allowed in the last interval less what was spent, over the usual size of
    the two. The controller's output is the log of the multiplier.

    Args:
        proportional: The gain on the error.
        integral: The gain on the sum of the errors.
        derivative: The gain on the change in the error.
        updates: How many intervals a period has, at least 48.
    """

    _: KW_ONLY
    proportional: float = 0.05
    integral: float = 0.05
    derivative: float = 0.0
    updates: int = 96

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("proportional", "integral", "derivative"):
            setattr(self, name, check_number(name, getattr(self, name), 0, 10))
        self.updates = check_count("updates", self.updates, low=48)

    def control(self) -> Control:
        return PID(self.proportional, self.integral, self.derivative)

    def requests_between_plans(self) -> float:
        return min(self._outlook.seen, self._outlook.in_a_period / self.updates)
