"""What drawn and recorded traffic have in common."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gavelsim.simulator import Block, Floats, InputError, Ints

if TYPE_CHECKING:
    import pandas as pd

    from ..files.table import Table

DAY = 86_400.0
"""The clock counts seconds."""

MOST_FEATURES, MOST_PAIRS = 512, 200_000_000


@dataclass
class Requests:
    """The kinds of request, and a *pair* for each advertiser that targets each. Runs share it unchanged.

    Attributes:
        features: A row for each kind.
        feature_names: A name for each of its columns.
        starts: Where each kind's pairs start, and where the last one's stop.
        bidders: Each pair's advertiser, rising within a kind.
        chances: Each pair's chance that a full exposure brings a conversion.
        clicks: And a click; 0 where every click is a conversion. One number may stand for all.
        prices: The best bid from outside for each kind, if there is one.
        shares: How often each kind comes, if not all equally.
    """

    features: Floats
    feature_names: list[str]
    starts: Ints
    bidders: NDArray[np.int32]
    chances: Floats
    clicks: Floats
    prices: Floats | None = None
    shares: Floats | None = None

    transient = ("features", "starts", "bidders", "chances", "clicks", "prices", "shares")

    def __deepcopy__(self, memo: dict[int, Any]) -> "Requests":
        return self


class Traffic:
    """Where an `AdMarket`'s requests come from.

    Attributes:
        spread: How much an advertiser's chance varies among requests of one kind.
        rounds: How many requests there are, if they run out.
    """

    spread: Any = 0.0
    rounds: int | None = None

    def for_advertisers(self, names: list[str]) -> "Traffic":
        """Return the same traffic with its advertisers in this order, or raise `InputError`."""
        return self

    def requests(self, advertisers: "pd.DataFrame") -> Requests:
        """Return the kinds of request for these advertisers, or raise `InputError`."""
        raise NotImplementedError

    def forecast(self) -> Floats:
        """Return the expected requests in each equal part of a day."""
        raise NotImplementedError

    def count(self, days: float) -> int:
        """Return how many requests come in the first days."""
        raise NotImplementedError

    def draw(self, block: Block, time: float) -> tuple[Floats, Ints]:
        """Return the times of a block's requests and the next, and their kinds, given the first's time."""
        raise NotImplementedError


def chances_and_clicks(click: Floats, conversion: Floats) -> tuple[Floats, Floats]:
    """Return the `chances` and `clicks` of `Requests`."""
    clicks = np.where(conversion == 1, 0.0, click).ravel()
    return (click * conversion).ravel(), clicks[:1].copy() if (clicks == clicks[:1]).all() else clicks


def encode_features(table: "Table", columns: list[str]) -> tuple[Floats, list[str]]:
    """Return columns as numbers, with their names. One of text becomes a 0 or 1 for each of its labels."""
    blocks, names = [np.zeros((len(table), 0))], []
    for column in columns:
        if table.is_numeric(column):
            blocks.append(table.numbers(column, low=-np.inf)[:, None])
            names.append(column)
            continue
        coded = table.texts(column).dictionary_encode()
        labels = coded.dictionary.to_pylist()
        names += [f"{column}={label}" for label in sorted(labels)]
        if len(names) <= MOST_FEATURES:
            blocks.append(coded.indices.to_numpy()[:, None] == np.argsort(labels))
    if len(names) > MOST_FEATURES:
        raise InputError(
            f"{table.name} has {len(names):,} features, counting each label of a column of text as one: "
            f"the limit is {MOST_FEATURES}"
        )
    return np.hstack(blocks, dtype=float), names


def standardised(features: Floats) -> Floats:
    """Return each feature less its mean, in units of its standard deviation."""
    deviations = features.std(axis=0)
    return (features - features.mean(axis=0)) / np.where(np.ptp(features, axis=0) > 0, deviations, np.inf)
