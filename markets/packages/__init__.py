"""Goods that are worth more together."""

from .enumerated import GSVM, BundleValues
from .single_minded import LLG, SingleMinded

__all__ = ["GSVM", "LLG", "BundleValues", "SingleMinded"]
