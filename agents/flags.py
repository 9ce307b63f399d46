"""The check on a setting that is on or off."""

import numpy as np

from gavelsim.simulator import InputError


def check_flag(name: str, value: object) -> bool:
    """Return `value` as a bool if it is one, or 0 or 1. Text such as "no" would otherwise count as true."""
    if not isinstance(value, int | np.integer | np.bool_) or value not in (0, 1):
        raise InputError(f"{name} is {value!r}: it must be True or False")
    return bool(value)
