"""The compiled engine's loop: every round up to the next event, with no messages in between.

This is ordinary Python, compiled in the same way as the agents. Each choice that a scenario fixes is a
choice of part, so that the loop holds only the code that it needs.
"""

from .loop import Window

__all__ = ["Window"]
