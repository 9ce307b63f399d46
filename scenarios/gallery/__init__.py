"""Scenarios to run by name, and to copy from. Each file defines a function `scenario`."""
