"""Auctions of packages: who wins, and what they pay."""

from .mechanisms import CoreSelecting, PackagePayAsBid, PackageVCG

__all__ = ["CoreSelecting", "PackagePayAsBid", "PackageVCG"]
