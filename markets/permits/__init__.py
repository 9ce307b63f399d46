"""Emission permits: firms that abate, bank permits, and pay a penalty when short."""

from .firms import PermitMarket

__all__ = ["PermitMarket"]
