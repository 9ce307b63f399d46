"""A scenario: who trades what, how often and over which network."""

from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING, Any

from .model.setup import Setup

if TYPE_CHECKING:
    from .engine.simulation import Simulation
    from .log.run import Run
    from .saving.recording import Progress


@dataclass
class Scenario(Setup):
    """A model to run. Running never changes it.

    Args:
        market: What is sold, and what it is worth.
        mechanism: The seller's policy.
        bidders: A list of strategies, or a dict of them by name. Where a market says how many bidders it
            has and only some take part in a round, one strategy is enough: each bidder gets a copy.
        arrivals: When rounds open: a period, `Poisson(rate)`, a SciPy distribution of the gaps, or a list
            of times.
        network: One `Link` between any two agents, or a NetworkX graph whose edges have `latency` and
            `loss`. Its nodes are the sellers by name, the bidders by name or number, and any others.
        deadline: How long an auction stays open. With none, it closes when the last bid arrives.
        discount: Below 1, the summary also has totals with round r weighted by discount^r.
        processes: SimPy processes of your own: generator functions, each called with the `Simulation`.
        sellers: In place of `market`, `mechanism`, `arrivals` and `deadline`: a list of `Seller`s, or a
            dict of them by name. The short form's one seller is named "seller".
        until: A function of the `Simulation`, asked before each round. The run ends once it is true.
    """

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
            rounds: How many rounds to run, those of all sellers together.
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
        from .saving.recording import begin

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
        from .saving.recording import begin

        return begin(self, rounds, seed, out, log, engine, True, origin, in_memory=out is None, steered=True)

    def resume(
        self, out: str | PathLike[str], rounds: int | None = None, *, progress: "Progress | None" = None
    ) -> "Run":
        """Finish an interrupted run of this scenario, or extend one to `rounds` in all."""
        from .saving.resuming import resume

        return resume(out, rounds, scenario=self, progress=progress)
