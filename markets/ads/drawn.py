"""Traffic that is drawn: requests come at a rate that follows the day, each of one of some kinds."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from gavelsim.simulator import Block, Floats, InputError, Ints, Poisson, check_count, check_number

from ..files.text import quoted
from .quantiles import factors
from .traffic import (
    DAY,
    MOST_FEATURES,
    MOST_PAIRS,
    Requests,
    Traffic,
    chances_and_clicks,
    encode_features,
    standardised,
)

if TYPE_CHECKING:
    import pandas as pd

HOURS = 24

USUAL_DAY = (6, 4, 3, 2, 2, 3, 5, 8, 10, 11, 12, 12, 13, 13, 12, 12, 12, 12, 13, 15, 17, 17, 14, 10)
"""A made-up day of online traffic, by hour: a quiet night, a plateau and an evening peak."""


@dataclass
class DrawnTraffic(Traffic):
    """Requests that arrive at random. Each has features, on which every advertiser's chances depend.

    An advertiser's chances of a click and of a conversion are logistic in the features and the hour, with
    the means that its row gives. Advertisers of one category share half of their tastes.

    Args:
        per_day: How many requests a day brings on average.
        shape: The relative rate in each equal part of the day. `[1]` is a steady rate.
        features: How many standard normal features a request has. Or a table of kinds of request, with a
            column for each feature and perhaps `share`. Two more features give the time of day.
        contrast: The standard deviation of the log-odds that the features explain, among the kinds.
        spread: How much a chance varies besides, from request to request: the standard deviation of a
            lognormal factor's logarithm, or a SciPy distribution of the factor, scaled to a mean of 1.
        targeting: For some advertisers, by name, a function that takes a DataFrame of features and `hour`,
            and says which rows it targets.
        kinds: How many kinds of request each hour has, if `features` is a number.
        world: The seed of the kinds and the tastes. A run's seed does not change them.
    """

    per_day: float = 100_000
    _: KW_ONLY
    shape: Sequence[float] = USUAL_DAY
    features: Any = 4
    contrast: float = 0.5
    spread: Any = 0.5
    targeting: Mapping[str, Callable[..., Any]] = field(default_factory=dict)
    kinds: int = 200
    world: int = 0

    transient = ("features", "_encoded")

    def __post_init__(self) -> None:
        if check_number("per_day", self.per_day, low=0) == 0:
            raise InputError("per_day is 0: no request would ever come")
        if np.ndim(self.shape) != 1 or not len(self.shape):
            raise InputError(f"shape is {self.shape!r}: it must list a rate for each part of the day")
        self.shape = tuple(check_number(f"shape[{at}]", each, low=0) for at, each in enumerate(self.shape))
        if not any(self.shape):
            raise InputError("shape is all zeros: no request would ever come")
        self.contrast = check_number("contrast", self.contrast, 0, 5)
        self.kinds, self.world = check_count("kinds", self.kinds, 1), check_count("world", self.world)
        factors("spread", self.spread)
        if not isinstance(self.targeting, Mapping) or not all(map(callable, self.targeting.values())):
            raise InputError('targeting must give functions by name, as in {"acme": lambda r: r.hour >= 18}')
        self._shares: Floats | None = None
        if isinstance(self.features, Real):
            self._rows, self.features = self.kinds, check_count("features", self.features, 0, MOST_FEATURES)
        else:
            self._read_kinds()

    def forecast(self) -> Floats:
        return self.per_day * np.array(self.shape) / sum(self.shape)

    def count(self, days: float) -> int:
        return round(days // 1 * self.per_day + self._expected_by(days % 1))

    def _expected_by(self, part_of_day: Any) -> Any:
        so_far = np.r_[0, self.forecast().cumsum()]
        return np.interp(part_of_day, np.linspace(0, 1, len(so_far)), so_far)

    def draw(self, block: Block, time: float) -> tuple[Floats, Ints]:
        every, is_first = DAY / len(self.shape), block.start == 0
        arrivals = Poisson(list(self.forecast() / every), every)
        times = arrivals.after(time, block.rounds + is_first, block.generator("arrivals"))
        times, generator = times if is_first else np.r_[time, times], block.generator("kinds")
        hours = (times[:-1] * (HOURS / DAY)).astype(np.int64)
        hours -= hours // HOURS * HOURS
        return times, hours * self._rows + generator.choice(self._rows, block.rounds, p=self._shares)

    def requests(self, advertisers: "pd.DataFrame") -> Requests:
        names = list(advertisers.advertiser)
        if not {"click", "conversion"}.intersection(advertisers):
            raise InputError(
                'drawn traffic needs each advertiser\'s mean chances: give the table a column "click", '
                'a column "conversion", or both'
            )
        for name in self.targeting.keys() - set(names):
            raise InputError(f"targeting names {quoted(name)}, which is not in the table of advertisers")
        if (pairs := HOURS * self._rows * len(names)) > MOST_PAIRS:
            raise InputError(
                f"24 hours of {self._rows:,} kinds for {len(names):,} advertisers make {pairs:,} pairs, and "
                f"the limit is {MOST_PAIRS:,}: use fewer kinds"
            )
        features, feature_names, shown = self._kinds()
        by_hour = np.diff(self._expected_by(np.linspace(0, 1, HOURS + 1))) / self.per_day + 1e-12
        weights = np.outer(by_hour, np.ones(self._rows) if self._shares is None else self._shares).ravel()
        scores, (click, conversion) = standardised(features), np.ones((2, len(names), len(features)))
        targets = np.empty(click.shape, bool)
        for at, row in enumerate(advertisers.to_dict("records")):
            targets[at] = self._targeted(row, scores, weights, shown)
            for chances, stage in ((click, "click"), (conversion, "conversion")):
                odds = self.contrast * self._liking(row, stage, scores)
                seen = weights * targets[at] * (click[at] if stage == "conversion" else 1.0)
                chances[at] = _logistic_with_mean(odds, row.get(stage, 1.0), seen)
        starts = np.r_[0, targets.sum(axis=0).cumsum()]
        bidders = np.nonzero(targets.T)[1].astype(np.int32)
        chances, clicks = chances_and_clicks(click.T[targets.T], conversion.T[targets.T])
        return Requests(features, feature_names, starts, bidders, chances, clicks, shares=weights)

    def _read_kinds(self) -> None:
        import pandas as pd

        from ..files.table import Table

        table = Table(self.features, "the table of features", (), {})
        share = table.find("share")
        columns = [name for name in table.names if name != share]
        self._rows, self._encoded = len(table), encode_features(table, columns)
        self.features = {
            name: table.numbers(name, -np.inf) if table.is_numeric(name) else table.texts(name).to_pylist()
            for name in table.names
        }
        self._shown = pd.DataFrame(self.features, columns=columns)
        if share:
            if not (shares := table.numbers(share)).any():
                raise InputError(f"every {quoted(share)} in {table.name} is 0")
            self._shares = shares / shares.sum()

    def _kinds(self) -> tuple[Floats, list[str], "pd.DataFrame"]:
        """Return every kind's features, their names, and the same as `targeting` sees them."""
        import pandas as pd

        hours = np.arange(HOURS).repeat(self._rows)
        if isinstance(self.features, int):
            own = self._generator("features").standard_normal((len(hours), self.features))
            shown = pd.DataFrame(own, columns=(names := [f"x{at}" for at in range(self.features)]))
        else:
            rows = np.tile(np.arange(self._rows), HOURS)
            own, names, shown = self._encoded[0][rows], self._encoded[1], self._shown.iloc[rows]
        angle = 2 * math.pi * (hours + 0.5) / HOURS
        features = np.c_[own, np.cos(angle), np.sin(angle)]
        return features, [*names, "cos hour", "sin hour"], shown.reset_index(drop=True).assign(hour=hours)

    def _generator(self, *name: str) -> np.random.Generator:
        return Block(self.world, 0, 0).generator(*name)

    def _liking(self, advertiser: dict[Any, Any], stage: str, scores: Floats) -> Floats:
        """Return a standard score for each kind. It depends on the name, so rivals can come and go."""
        taste = self._generator(stage, "advertiser", advertiser["advertiser"]).normal(size=scores.shape[1])
        if isinstance(category := advertiser.get("category"), str):
            taste += self._generator(stage, "category", category).normal(size=scores.shape[1])
        return standardised((scores @ taste)[:, None])[:, 0]

    def _targeted(self, advertiser: dict[Any, Any], scores: Floats, weights: Floats, shown: Any) -> Any:
        name, targets = advertiser["advertiser"], np.ones(len(scores), bool)
        if name in self.targeting:
            targets = np.asarray(self.targeting[name](shown.copy()))
            if targets.dtype != bool or targets.shape != weights.shape:
                raise InputError(f"targeting[{quoted(name)}] must return True or False for each row")
        if (reach := advertiser.get("reach", 1.0)) < 1:
            # Its audience is the same at all hours, so the last two features play no part.
            jitter = 1e-6 * self._generator("ties", name).random(len(scores))
            order = np.argsort(self._liking(advertiser, "audience", scores[:, :-2]) + jitter)
            shares, reached = (weights * targets)[order], np.empty(len(order), bool)
            reached[order] = shares.cumsum() - shares / 2 < reach * shares.sum()
            targets = targets & reached
        return targets


def _logistic_with_mean(odds: Floats, mean: float, weights: Floats) -> Floats:
    """Return chances whose log-odds differ as `odds` do, and whose weighted mean is `mean`."""
    from scipy import optimize, special

    if mean in (0, 1) or not weights.any() or not odds.any():
        return np.full(len(odds), mean)
    shares, middle, width = weights / weights.sum(), special.logit(mean), np.abs(odds).max() + 1
    level = optimize.brentq(
        lambda level: shares @ special.expit(level + odds) - mean, middle - width, middle + width
    )
    return special.expit(level + odds)
