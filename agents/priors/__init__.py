"""What a seller believes about values: distributions, samples, and a learner."""

from .ads import AdLearner, AdPrior
from .contextual import ContextualPrior
from .learner import PreferenceLearner
from .prior import Prior
from .seller import PriorMechanism as PriorMechanism
from .share import ShareOfBound

__all__ = ["AdLearner", "AdPrior", "ContextualPrior", "PreferenceLearner", "Prior", "ShareOfBound"]
