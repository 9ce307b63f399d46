"""The VCG mechanisms by name, for scenarios that set them side by side."""

from typing import Any

from gavelsim.simulator import InputError, Mechanism

from .known import DynamicVCG, MyopicVCG
from .learning import Decay, LearningVCG
from .published import IHMDPVCG


def vcg_mechanism(
    name: str, *, delta: float = 0.005, explore: float = 0.05, decay: float = 0.0, **learning: Any
) -> Mechanism:
    """Return "dynamic-vcg", "myopic-vcg", "learning-vcg" or "ihmdp-vcg", with the settings that apply to it.

    `decay` is the power at which `explore` falls with the rounds. Other settings, such as `delay`, go to
    either learner.
    """
    match name:
        case "dynamic-vcg":
            return DynamicVCG()
        case "myopic-vcg":
            return MyopicVCG()
        case "learning-vcg":
            return LearningVCG(Decay(explore, power=decay) if decay else explore, **learning)
        case "ihmdp-vcg":
            return IHMDPVCG(delta, **learning)
    raise InputError(f"mechanism is {name!r}: it must be dynamic-vcg, myopic-vcg, learning-vcg or ihmdp-vcg")
