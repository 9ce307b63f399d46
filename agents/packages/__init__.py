"""Auctions of packages: who wins, and what they pay."""
