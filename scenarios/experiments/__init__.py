"""Experiments inside a run, and how far each design's answer is from the truth."""

from .measuring import experiment
from .results import Experiment
from .splitting import split
from .totals import arm_totals

__all__ = ["Experiment", "arm_totals", "experiment", "split"]
