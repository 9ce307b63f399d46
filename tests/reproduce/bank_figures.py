"""What the files of bank-account claims share."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from .claim import Claim

PAPER = "Deng, Lahaie and Mirrokni 2019"
OURS = "Not in the paper; independent computation"


def agrees(
    statement: str, expected: str, replicates: Sequence[float], source: str = OURS, slack: float = 0
) -> Claim:
    """Compare a mean with a figure, allowing four standard errors, its rounding and its own `slack`."""
    decimals = len(expected.partition(".")[2])
    mean, error = float(np.mean(replicates)), float(stats.sem(replicates))
    holds = abs(mean - float(expected)) <= 4 * error + 0.5 * 10.0**-decimals + slack
    return Claim(statement, source, expected, f"{mean:.{decimals + 1}f}", f"{error:.1g}", holds)
