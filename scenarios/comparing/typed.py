"""Read the mechanisms and grids that users type on the command line."""

import functools
import re
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from gavelsim.simulator import InputError, Mechanism, Scenario, check_count, check_number

from .. import catalog
from .plan import MAX_CELLS
from .variants import keywords_of, make_variants

# A comma inside brackets belongs to a value.
_COMMA = re.compile(r",(?![^(\[]*[)\]])")


def scenario_and_rivals(
    source: str, settings: Mapping[str, Any], texts: Iterable[str]
) -> tuple[Any, dict[str, Any]]:
    """Return what `compare` takes for a scenario with its settings, and for each NAME[:KEY=VALUE,…]."""
    scenario = catalog.find_scenario(source)
    if unknown := [key for key in settings if not callable(scenario) or key not in keywords_of(scenario)]:
        known = ", ".join(sorted(keywords_of(scenario))) if callable(scenario) else "none"
        raise InputError(f'{source} has no setting "{unknown[0]}"; its settings are {known}')
    rivals = {}
    for text in texts:
        if text in rivals:
            raise InputError(f'the mechanism "{text}" is given twice')
        rivals[text] = _rival(text, _defined_in(source))
    return functools.partial(scenario, **settings) if settings else scenario, rivals


def scenario_with(source: str, settings: Mapping[str, Any], text: str | None) -> Scenario:
    """Return a scenario with its settings, and with another mechanism if one is named."""
    if text is None:
        return catalog.load_scenario(source, settings)
    scenario, rivals = scenario_and_rivals(source, settings, [text])
    built = make_variants(scenario, rivals, None, [None])[0].scenarios[0]
    assert isinstance(built, Scenario)
    return built


def _defined_in(source: str) -> dict[str, Any]:
    """Return the names in a scenario file that has been loaded."""
    file = str(Path(source).expanduser().resolve())
    modules = [each for name, each in sys.modules.items() if name.startswith("_scenario_")]
    return next((vars(each) for each in modules if each.__file__ == file), {})


def _rival(text: str, defined: dict[str, Any]) -> Any:
    name, _, arguments = text.partition(":")
    settings = catalog.parse_settings(_COMMA.split(arguments) if arguments else [])
    own = defined.get(name)
    if isinstance(own, Mechanism | Scenario) and not settings:
        return own
    if not callable(own) and not settings:
        return name
    maker: Any = own if callable(own) else catalog.mechanisms().get(name) or catalog.make_mechanism(name)
    if unknown := settings.keys() - keywords_of(maker):
        known = ", ".join(sorted(keywords_of(maker))) or "none"
        raise InputError(f'{name} has no setting "{min(unknown)}"; its settings are {known}')
    return functools.partial(maker, **settings)


def parse_grid(texts: Iterable[str]) -> dict[str, list[Any]]:
    """Read each KEY=A,B,… or KEY=FIRST:LAST:COUNT."""
    grid: dict[str, list[Any]] = {}
    for text in texts:
        key, equals, values = text.partition("=")
        # A bidder's name keeps its hyphens.
        owner, dot, field = key.strip().rpartition(".")
        key = (
            (owner if owner.startswith("bidders.") else owner.replace("-", "_"))
            + dot
            + field.replace("-", "_")
        )
        if not equals or not values or key in grid:
            raise InputError(
                f'"{text}" must have the form KEY=A,B,… or KEY=FIRST:LAST:COUNT, once for each key'
            )
        if values.count(":") == 2 and "," not in values:
            first, last, count = map(catalog.parse_value, values.split(":"))
            ends = check_number(f"the first {key}", first), check_number(f"the last {key}", last)
            points = np.linspace(*ends, check_count(f"the count of {key}", count, 1, MAX_CELLS))
            whole = isinstance(first, int) and isinstance(last, int) and (points % 1 == 0).all()
            grid[key] = [int(each) if whole else float(f"{each:.15g}") for each in points]
        else:
            grid[key] = [catalog.parse_value(each.strip()) for each in _COMMA.split(values)]
    return grid


def parse_baseline(text: str | None, rivals: Mapping[str, Any]) -> Any:
    """Read a mechanism's name, or KEY=VALUE,…."""
    if text is None or text in rivals or "=" not in text:
        return text
    return catalog.parse_settings(_COMMA.split(text))
