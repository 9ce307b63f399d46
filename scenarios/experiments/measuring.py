"""`experiment`: run each design and each whole arm on the same seeds, and set them side by side."""

import bisect
import inspect
import math
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from gavelsim.markets import AdMarket
from gavelsim.simulator import GavelsimError, InputError, Market, Mechanism, Scenario, check_count
from gavelsim.simulator.engine.agents import Agents

from ..comparing import compare
from ..comparing.metrics import read_metrics
from .ads import AD_FIGURES
from .design import DESIGNS, Design
from .results import Experiment, figure_name, summarise, whole_name
from .splitting import check_arms, joined, split
from .totals import FIGURES, arm_totals

if TYPE_CHECKING:
    from gavelsim.simulator import Run

_SLOTS = 40
"""Where a market has no days, the rounds that count make this many slots."""

_BY_LUCK = ("welfare", "utility", "clicks", "conversions")
"""The figures of an `AdMarket` that may rest on a handful of events."""

_SETTINGS = [name for name in inspect.signature(split).parameters if name not in ("arms", "warmup")]


def experiment(
    control: Scenario,
    treatment: Scenario | Mechanism | Market | Mapping[str, Scenario | Mechanism | Market],
    rounds: int,
    *,
    seeds: int | Iterable[int] = 20,
    designs: Iterable[str] | Mapping[str, Mapping[str, Any]] | None = None,
    shares: Any = None,
    metrics: Iterable[Any] | None = None,
    warmup: int | None = None,
    confidence: float = 0.95,
    workers: int | None = None,
    cluster: Any = None,
    engine: str = "auto",
    progress: Callable[[int, int], object] | None = None,
) -> Experiment:
    """Set what each design of experiment would report beside the true effect of a treatment.

    The truth is a whole run of the treatment less a whole run of the control, on the same seed.

    Args:
        control: The scenario as it stands.
        treatment: The changed scenario, or a mechanism or market to put in the control; or a dict of
            those by name, for more than two arms.
        rounds: The length of each run, with its warm-up.
        seeds: How many replicates, on seeds 0, 1 and so on; or the seeds themselves.
        designs: Some of "traffic", "budget" and "time"; or a dict by name of `split`'s settings, as in
            `{"daily": {"by": "time", "slot": 86_400}}`. By default, those of the three that apply.
        shares: The arms' shares, the control's first, for each design that gives none.
        metrics: Columns of `arm_totals`, which are taken per round; named functions of an arm's row of
            that table; or a dict of such functions. By default, revenue and welfare; in an `AdMarket`,
            revenue and expected value.
        warmup: How many of the first rounds are left out while agents adapt. By default, a fifth; in an
            `AdMarket`, rounded up to whole days if that leaves half of the run.
        confidence: The level of each interval.
        workers: As in `compare`, and so are `cluster`, `engine` and `progress`.
    """
    arms = _arms(control, treatment)
    rounds = check_count("rounds", rounds, low=1)
    warmup = (
        _warmup(control.market, rounds) if warmup is None else check_count("warmup", warmup, 0, rounds - 1)
    )
    has_ads = all(isinstance(arm.market, AdMarket) for arm in arms.values())
    metrics = ("revenue", "value" if has_ads else "welfare") if metrics is None else metrics
    figures = _Figures(*read_metrics(metrics))
    figures.check(FIGURES + AD_FIGURES * has_ads)
    plain = Design(tuple(arms), shares=shares, warmup=warmup)
    wholes = {
        name: joined({name: arm}, Design((name,), warmup=warmup), keeps_statements=False)
        for name, arm in arms.items()
    }
    day = [Agents(each, 0, rounds).facts[0].day for each in wholes.values()][0]
    splits, notes = dict[str, Scenario](), list[str]()
    for name, settings in _designs(designs).items():
        design = replace(plain, **settings)
        if design.by == "time" and not (day or design.slot or design.slot_rounds):
            design.slot_rounds = math.ceil((rounds - warmup) / _SLOTS)
        try:
            Agents(scenario := joined(arms, design, keeps_statements=False), 0, rounds)
        except InputError as error:
            if designs is not None or (name == DESIGNS[-1] and not splits):
                raise
            notes.append(f"There is no {name} split, since {error}.")
        else:
            splits[name] = scenario
            if design.by == "time":
                length = (
                    f"{design.slot_length(day):,.10g} {'rounds' if design.slot_rounds else 'on the clock'}"
                )
                notes.append(f"In the design {name}, a slot lasts {length}.")
    variants = {whole_name(name): each for name, each in wholes.items()}
    for name in variants.keys() & splits.keys():
        raise InputError(f"a design is named {name!r}, as a whole run is: rename it")
    with warnings.catch_warnings():
        # The result has its own note for a missing figure, and a failed run is an error here.
        warnings.filterwarnings("ignore", r"Some runs gave no finite|[\d,]+ of [\d,]+ cells failed")
        comparison = compare(
            control,
            variants | splits,
            rounds=rounds,
            seeds=seeds,
            metrics=["revenue", "welfare", {"arms": figures}],
            confidence=confidence,
            workers=workers,
            cluster=cluster,
            engine=engine,
            progress=progress,
        )
    for _, failure in comparison.failures.iterrows():
        raise GavelsimError(
            f"the run of {failure['mechanism']} on seed {failure['seed']} failed with {failure['error']}"
        ) from Exception(failure["traceback"])
    by_luck = {*_BY_LUCK, *figures.functions} if has_ads else set()
    return summarise(comparison, list(arms), list(splits), figures.names, warmup, notes, by_luck)


def _warmup(market: Any, rounds: int) -> int:
    """Budgets are daily, so counting from the middle of a day would take a shift in spending for a gain."""
    if isinstance(market, AdMarket):
        days = bisect.bisect_left(range(rounds), rounds // 5, key=market.requests)
        if (whole := market.requests(days)) <= (rounds + 1) // 2 < rounds:
            return max(whole, rounds // 5)
    return rounds // 5


def _arms(control: Any, treatment: Any) -> dict[str, Scenario]:
    if not isinstance(control, Scenario):
        raise InputError(f"control is a {type(control).__name__}: it must be a Scenario")
    arms = {"control": control}
    for name, each in (treatment if isinstance(treatment, Mapping) else {"treatment": treatment}).items():
        if name == "control":
            raise InputError('a treatment is named "control", as the control is: rename it')
        if isinstance(each, Mechanism | Market) and not control.sellers:
            changed: Any = {"mechanism" if isinstance(each, Mechanism) else "market": each}
            each = replace(control, **changed)
        arms[name] = each
    check_arms(arms)
    return arms


def _designs(designs: Any) -> dict[str, Mapping[str, Any]]:
    if not isinstance(designs, Mapping):
        listed = isinstance(designs, Iterable) and not isinstance(designs, str)
        names = DESIGNS if designs is None else list(designs) if listed else [designs]
        for name in (name for name in names if not isinstance(name, str) or name not in DESIGNS):
            raise InputError(
                f'designs has {name!r}: list "traffic", "budget" or "time", or give a dict by name'
            )
        designs = {name: {} for name in names}
    if not designs:
        raise InputError("designs is empty: give at least one, or leave it out")
    for name, settings in designs.items():
        if not isinstance(settings, Mapping) or not settings.keys() <= set(_SETTINGS):
            raise InputError(f"designs[{name!r}] must be a dict, with keys among {', '.join(_SETTINGS)}")
        if "by" not in settings and name not in DESIGNS:
            raise InputError(f'designs[{name!r}] must say how it splits, as in {{"by": "time"}}')
    return {str(name): {"by": name, **settings} for name, settings in designs.items()}


@dataclass
class _Figures:
    """Gives every metric for each of a run's arms."""

    names: list[str]
    functions: dict[str, Callable[..., Any]]

    def check(self, known: tuple[str, ...]) -> None:
        for name in self.names:
            if name not in known and name not in self.functions:
                raise InputError(
                    f'there is no metric "{name}": choose from {", ".join(known)}, or give a function of '
                    "an arm's totals"
                )

    def __call__(self, run: "Run") -> dict[str, float]:
        return {
            figure_name(arm, name): self._figure(name, totals) if totals["rounds"] else math.nan
            for arm, totals in arm_totals(run).iterrows()
            for name in self.names
        }

    def _figure(self, name: str, totals: Any) -> float:
        return self.functions[name](totals) if name in self.functions else totals[name] / totals["rounds"]
