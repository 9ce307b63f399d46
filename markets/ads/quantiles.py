"""Tables of quantiles, from which compiled code draws a chance's factor or a conversion's delay."""

from numbers import Real
from typing import Any

import numpy as np

from gavelsim.simulator import Floats, InputError, check_distribution, check_number
from gavelsim.simulator.model.quantiles import quantile

QUANTILES = 4_096


def quantiles(name: str, given: Any) -> Floats:
    """Return equally likely draws of a number or a distribution, neither of which may be negative."""
    if isinstance(given, Real):
        return np.full(QUANTILES, check_number(name, given, low=0))
    if (least := check_distribution(name, given)[0]) < 0:
        raise InputError(f"{name} can draw {least:g}: use a distribution from 0 up")
    return quantile(given, (np.arange(QUANTILES) + 0.5) / QUANTILES)


def factors(name: str, given: Any) -> Floats:
    """Return equally likely factors with a mean of 1. A number is the σ of lognormal ones."""
    if isinstance(given, Real):
        from scipy.special import ndtri

        table = np.exp(check_number(name, given, 0, 3) * ndtri((np.arange(QUANTILES) + 0.5) / QUANTILES))
    elif not (table := quantiles(name, given)).any():
        raise InputError(f"{name} is always 0: it must have a mean above 0")
    return table / table.mean()
