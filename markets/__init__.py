"""What is sold, what it is worth, and how the state moves."""

from .contextual import *  # noqa: F403
from .files import *  # noqa: F403
from .markov import *  # noqa: F403
from .private import PrivateValues as PrivateValues
from .units import *  # noqa: F403
