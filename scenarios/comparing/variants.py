"""Turn a scenario, rival mechanisms and a grid of parameters into one scenario for each combination."""

import dataclasses
import inspect
import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np

from gavelsim.simulator import InputError, Mechanism, Scenario
from gavelsim.simulator.code.describe import describe

from .. import catalog
from .paths import SCENARIO_FIELDS, fields_of, widest_first, with_setting

_BIDDERS_OFFERED = 5


@dataclass(frozen=True)
class Variant:
    """One mechanism at one point of the grid.

    Attributes:
        labels: What the tables show for it: "mechanism", and each parameter.
        scenarios: Its scenario at each horizon, or the error that building it raised.
    """

    labels: dict[str, Any]
    scenarios: list[Scenario | Exception]


def make_variants(
    source: Any, mechanisms: Any, parameters: Any, horizons: Sequence[int | None]
) -> list[Variant]:
    """Build every combination, so that a mistake is refused before any work."""
    if isinstance(source, str | PathLike):
        source = catalog.find_scenario(str(source))
    if not isinstance(source, Scenario) and not callable(source):
        raise InputError(
            f"scenario is a {type(source).__name__}: give a Scenario, a function that returns one, "
            "a gallery name or a .py file"
        )
    axes, builder, variants = grid_of(parameters), _Builder(source), []
    for name, rival in _named(mechanisms).items():
        for point in itertools.product(*(axis.items() for axis in axes.values())):
            labels = {key: label for key, (label, _) in zip(axes, point, strict=True)}
            values = {key: value for key, (_, value) in zip(axes, point, strict=True)}
            variants.append(Variant({"mechanism": name, **labels}, builder.each(rival, values, horizons)))
    built = [each for variant in variants for each in variant.scenarios]
    scenarios = [each for each in built if isinstance(each, Scenario)]
    if not scenarios:
        raise next(each for each in built if isinstance(each, Exception))
    if unused := [key for key in axes if key not in builder.used]:
        known = ", ".join(sorted(builder.offered - {"mechanism", "rounds"}))
        raise InputError(f'nothing in the comparison takes the parameter "{unused[0]}"; it takes {known}')
    if mechanisms is None:
        classes = {type(each.mechanism).__name__: None for each in scenarios[0].sellers_by_name().values()}
        for variant in variants:
            variant.labels["mechanism"] = " and ".join(classes)
    return variants


def grid_of(parameters: Any) -> dict[str, dict[Any, Any]]:
    """Return each parameter's values, by the labels that the tables show."""
    if parameters is None:
        return {}
    if not isinstance(parameters, Mapping) or not all(isinstance(key, str) for key in parameters):
        raise InputError('parameters must be a dict of lists, such as {"reserve": [0, 0.25, 0.5]}')
    return {key: _labelled(key, values) for key, values in parameters.items()}


def _labelled(key: str, values: Any) -> dict[Any, Any]:
    if isinstance(values, Mapping):
        labels, values = list(values), list(values.values())
    else:
        listed = isinstance(values, Iterable) and not isinstance(values, str)
        values = [*values] if listed else [values]
        labels = values = [each.item() if isinstance(each, np.generic) else each for each in values]
        if {type(each) for each in values} == {int, float}:
            # An agent compiles anew for each type that a setting has.
            labels = values = [float(each) for each in values]
    # A column holds one type.
    numbers = all(isinstance(each, int | float) and not isinstance(each, bool) for each in labels)
    if not numbers and not all(isinstance(each, bool) for each in labels):
        labels = [_text(describe(each)) for each in labels]
    if not values:
        raise InputError(f'the parameter "{key}" has no values')
    if len(set(labels)) < len(labels):
        raise InputError(f'the parameter "{key}" repeats a value: drop one, or name them with a dict')
    return dict(zip(labels, values, strict=True))


def _text(described: Any) -> str:
    if isinstance(described, dict) and "type" in described:
        settings = (f"{key}={_text(each)}" for key, each in described.items() if key != "type")
        return f"{described['type']}({', '.join(settings)})"
    return f"[{', '.join(map(_text, described))}]" if isinstance(described, list) else str(described)


def _named(mechanisms: Any) -> dict[str, Any]:
    if mechanisms is None:
        return {"": None}
    if isinstance(mechanisms, Mapping):
        names, rivals = [str(name) for name in mechanisms], list(mechanisms.values())
    else:
        listed = isinstance(mechanisms, Iterable) and not isinstance(mechanisms, str)
        rivals = [*mechanisms] if listed else [mechanisms]
        sellers = [each.mechanism or each if isinstance(each, Scenario) else each for each in rivals]
        short = [
            each if isinstance(each, str) else getattr(each, "__name__", type(each).__name__)
            for each in sellers
        ]
        names = [
            name if short.count(name) == 1 else _text(describe(each))
            for name, each in zip(short, sellers, strict=True)
        ]
    if not rivals:
        raise InputError("mechanisms is empty: give at least one, or leave it out")
    for name, rival in zip(names, rivals, strict=True):
        if names.count(name) > 1:
            raise InputError(f"two mechanisms are both called {name}: name them with a dict")
        if not isinstance(rival, Mechanism | Scenario | str) and not callable(rival):
            raise InputError(f"{rival!r} is not a mechanism, a scenario, a name or a function that makes one")
    return dict(zip(names, rivals, strict=True))


class _Builder:
    """Hands each parameter to whatever takes it, and notes which were taken."""

    def __init__(self, source: Any) -> None:
        self.source = source
        self.used: set[str] = set()
        self.offered: set[str] = set()
        self._taken: set[str] = set()

    def each(
        self, rival: Any, values: dict[str, Any], horizons: Sequence[int | None]
    ) -> list[Scenario | Exception]:
        """Return a scenario for each horizon: the same one, unless a function takes `rounds`."""
        scenarios: list[Scenario | Exception] = []
        for rounds in horizons:
            if scenarios and "rounds" not in self._taken:
                scenarios.append(scenarios[0])
                continue
            self._taken = set()
            try:
                scenarios.append(self._build(rival, values, rounds))
            except InputError:
                raise
            except Exception as error:
                scenarios.append(error)
            self.used |= self._taken
        return scenarios

    def _build(self, rival: Any, values: dict[str, Any], rounds: int | None) -> Scenario:
        scenario, keywords = self.source, values | ({"rounds": rounds} if rounds else {})
        if isinstance(rival, str) and callable(scenario) and "mechanism" in keywords_of(scenario):
            keywords["mechanism"], rival = rival, None
        if callable(scenario):
            scenario = self._call(scenario, keywords)
            if not isinstance(scenario, Scenario):
                raise InputError(f"the scenario's function returned a {type(scenario).__name__}, no Scenario")
        if isinstance(rival, str):
            rival = catalog.mechanisms().get(rival) or catalog.make_mechanism(rival)
        if isinstance(rival, Mechanism | Scenario):
            # It replaces what the function built, so it must get the parameters too.
            self.used |= self._taken
            self._taken &= {"rounds"} | (SCENARIO_FIELDS if isinstance(rival, Mechanism) else set())
        elif rival is not None:
            rival = self._call(rival, keywords)
        if rival is not None:
            whole = isinstance(rival, Scenario)
            scenario = rival if whole else dataclasses.replace(scenario, mechanism=rival)
        for key in widest_first(scenario, [key for key in values if key not in self._taken]):
            scenario = self._set(scenario, key, values[key])
        for seller in scenario.sellers_by_name().values():
            self.offered |= fields_of(seller.mechanism) | SCENARIO_FIELDS
            self.offered |= {f"market.{name}" for name in fields_of(seller.market)}
        self.offered |= {f"bidders.{name}" for each in scenario.roster()[0] for name in fields_of(each)}
        if isinstance(scenario.bidders, Mapping):
            named = itertools.islice(scenario.bidders.items(), _BIDDERS_OFFERED)
            self.offered |= {f"bidders.{who}.{name}" for who, each in named for name in fields_of(each)}
        return scenario

    def _call(self, function: Any, values: dict[str, Any]) -> Any:
        signature, names = inspect.signature(function), keywords_of(function)
        takes_any = any(each.kind is each.VAR_KEYWORD for each in signature.parameters.values())
        given = {
            key: value
            for key, value in values.items()
            if key in names or (takes_any and key.isidentifier() and key != "rounds")
        }
        try:
            signature.bind(**given)
        except TypeError as error:
            name = getattr(function, "__name__", "the function")
            raise InputError(f"{name} is {error}: give it among the parameters") from None
        self.offered |= names
        self._taken |= given.keys()
        return function(**given)

    def _set(self, scenario: Scenario, key: str, value: Any) -> Scenario:
        changed = with_setting(scenario, key, value)
        if changed is not scenario:
            self.used.add(key)
        return changed


def keywords_of(function: Any) -> set[str]:
    """Return the keyword parameters of a function or class."""
    named = inspect.signature(function).parameters.values()
    return {each.name for each in named if each.kind in (each.KEYWORD_ONLY, each.POSITIONAL_OR_KEYWORD)}
