"""Run rival mechanisms on common random numbers, and say how sure the answer is."""

from .cluster import local_cluster
from .comparison import Comparison, open_comparison
from .sweep import compare

__all__ = ["Comparison", "compare", "local_cluster", "open_comparison"]
