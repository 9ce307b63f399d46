"""Display advertising: impressions with a click rate."""

from .impressions import ClickValues

__all__ = ["ClickValues"]
