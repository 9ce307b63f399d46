"""Buyers who lie, and what their lies achieve."""

from .buyers import BestResponse, Poisoner
from .measures import Lies, measure_lies, misreport_bound

__all__ = ["BestResponse", "Lies", "Poisoner", "measure_lies", "misreport_bound"]
