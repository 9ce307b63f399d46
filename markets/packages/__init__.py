"""Goods that are worth more together."""
