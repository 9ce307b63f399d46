"""A scenario: who trades what, how often and over which network."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from typing import TYPE_CHECKING, Any

from .arrivals import check_arrivals
from .cast import default_names
from .errors import InputError, check_number
from .network import Link, Network, find_routes
from .protocol import Bidder, Market, Mechanism
from .roles import check_role

if TYPE_CHECKING:
    from .log.run import Run
    from .recording import Progress
    from .simulation import Simulation

MAX_BIDDERS = 10_000
"""The most bidders in a scenario."""

_OTHER_SENDERS = {"seller", "market", "learner"}


@dataclass
class Scenario:
    """A model to run. Running never changes it.

    Args:
        market: What is sold, and what it is worth.
        mechanism: The seller's policy.
        bidders: A list of strategies, or a dict of them by name.
        arrivals: The time between rounds: a number, `Poisson(rate)` or a SciPy distribution.
        network: One `Link` for every bidder, or a NetworkX graph whose edges have `latency` and `loss`.
            Its nodes are "seller", the bidders by name or number, and any others.
        deadline: How long an auction stays open. With none, it closes when the last bid arrives.
        discount: Below 1, the summary also has totals with round r weighted by discount^r.
        processes: SimPy processes of your own: generator functions, each called with the `Simulation`.
    """

    market: Market
    mechanism: Mechanism
    bidders: Sequence[Bidder] | Mapping[str, Bidder]
    arrivals: Any = 1.0
    network: Any = field(default_factory=Link)
    deadline: float | None = None
    discount: float = 1.0
    processes: Sequence[Callable[["Simulation"], Any]] = ()

    def __post_init__(self) -> None:
        self.check()

    def check(self) -> None:
        """Raise `InputError` for a setting that cannot be used."""
        bidders, names = self.roster()
        check_role("market", self.market, Market)
        check_role("mechanism", self.mechanism, Mechanism)
        for name, bidder in zip(names, bidders, strict=True):
            check_role(name, bidder, Bidder)
        check_arrivals(self.arrivals)
        if self.deadline is not None:
            check_number("deadline", self.deadline, low=0)
        check_number("discount", self.discount, 0, 1)
        Network(find_routes(self.network, names), self.deadline)
        if not isinstance(self.processes, Sequence) or not all(map(_takes_one, self.processes)):
            raise InputError("processes must be a list of generator functions, each taking the simulation")

    def roster(self) -> tuple[list[Bidder], list[str]]:
        """Return the bidders, and their names."""
        if not isinstance(self.bidders, Sequence | Mapping):
            raise InputError(
                f"bidders is a {type(self.bidders).__name__}: it must be a list, or a dict by name"
            )
        if not 1 <= len(self.bidders) <= MAX_BIDDERS:
            raise InputError(f"the scenario has {len(self.bidders):,} bidders: it needs 1 to {MAX_BIDDERS:,}")
        if not isinstance(self.bidders, Mapping):
            return list(self.bidders), default_names(len(self.bidders))
        for name in self.bidders:
            if not isinstance(name, str) or name in _OTHER_SENDERS:
                raise InputError(
                    f"a bidder is named {name!r}: a name is text, and not seller, market or learner"
                )
        return list(self.bidders.values()), list(self.bidders)

    def run(
        self,
        rounds: int,
        seed: int,
        out: str | PathLike[str] | None = None,
        log: str | range = "full",
        engine: str = "auto",
        *,
        progress: "Progress | None" = None,
        checkpoints: bool = True,
        origin: dict[str, Any] | None = None,
    ) -> "Run":
        """Run the scenario, and return its results.

        Args:
            rounds: How many rounds to run.
            seed: The source of every random number.
            out: A new or empty folder for the log. Without one, the log lasts as long as the result.
            log: "full" for every event; "series" for running totals and learning events; or a range,
                for the series and those rounds in full.
            engine: "compiled" or "messages" insists on that engine. "auto" compiles where that pays, and
                "eager" wherever it can, as suits many short runs in one process.
            progress: Called now and then with the rounds done and the rounds in all.
            checkpoints: Whether a run with `out` saves its state as it goes, for `resume`.
            origin: JSON data on where the scenario came from, kept in the manifest.
        """
        from .recording import begin

        return begin(self, rounds, seed, out, log, engine, checkpoints, origin, in_memory=False).finish(
            progress
        )

    def start(
        self,
        rounds: int,
        seed: int,
        out: str | PathLike[str] | None = None,
        log: str | range = "series",
        engine: str = "auto",
        *,
        origin: dict[str, Any] | None = None,
    ) -> "Simulation":
        """Set a run up, to be moved by `advance` and ended by `finish`.

        The arguments are those of `run`, but without `out` the log is held in memory.
        """
        from .recording import begin

        return begin(self, rounds, seed, out, log, engine, True, origin, in_memory=out is None)

    def resume(
        self, out: str | PathLike[str], rounds: int | None = None, *, progress: "Progress | None" = None
    ) -> "Run":
        """Finish an interrupted run of this scenario, or extend one to `rounds` in all."""
        from .resuming import resume

        return resume(out, rounds, scenario=self, progress=progress)


def _takes_one(function: Any) -> bool:
    try:
        inspect.signature(function).bind("simulation")
    except TypeError:
        return False
    return True
