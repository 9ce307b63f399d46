"""Bidders, mechanisms, learners and their planners."""

from .adaptive import *  # noqa: F403
from .bank import *  # noqa: F403
from .basic import *  # noqa: F403
from .formats import *  # noqa: F403
from .vcg import *  # noqa: F403
