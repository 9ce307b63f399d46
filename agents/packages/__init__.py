"""Auctions of packages: who wins, and what they pay."""

from .mechanisms import CoreSelecting, PackageAuction, PackagePayAsBid, PackageVCG

__all__ = ["CoreSelecting", "PackageAuction", "PackagePayAsBid", "PackageVCG"]
