"""Settings, as a manifest describes them, in words of bounded length."""

import collections
import itertools
import json
import math
from pathlib import PurePath
from typing import Any

from ..plots.canvas import shorten

Group = tuple[str, list[tuple[str, str]]]

_MOST_ENTRIES, _MOST_ROWS, _MOST_NUMBERS, _LONGEST = 12, 30, 30, 400


def brief(value: Any, most: int = _LONGEST) -> str:
    """Write a described value much as it would be typed, and cut what is long."""
    return shorten(_written(value), most)


def group(title: str, settings: dict[str, Any]) -> Group:
    """Return a titled list of settings. A part with too many of its own for one entry gives each a row."""
    flat: dict[str, Any] = {}
    for name, value in settings.items():
        spread = isinstance(value, dict) and len(_written(value)) > _LONGEST
        flat |= {f"{name}.{key}": each for key, each in value.items()} if spread else {name: value}
    rows = [(shorten(name, 60), brief(value)) for name, value in itertools.islice(flat.items(), _MOST_ROWS)]
    return title, rows + [("…", f"{len(flat) - len(rows):,} more")] * (len(flat) > len(rows))


def scenario_groups(scenario: dict[str, Any]) -> list[Group]:
    """Return the settings of the mechanism, the market, the bidders and the rest of a scenario."""
    apart: tuple[str, ...] = ("type", "mechanism", "market", "bidders", "sellers")
    if sellers := scenario.get("sellers"):
        named = sellers if isinstance(sellers, dict) else {str(at): each for at, each in enumerate(sellers)}
        groups = [group(f"Seller {shorten(name, 40)}", named[name]) for name in list(named)[:_MOST_ENTRIES]]
        apart += ("arrivals", "deadline")
    else:
        groups = [group("Mechanism", scenario["mechanism"]), group("Market", scenario["market"])]
    rest = {name: value for name, value in scenario.items() if name not in apart}
    return [*groups, group("Bidders", strategies(scenario["bidders"])), group("Timing", rest)]


def strategies(bidders: list[Any] | dict[str, Any]) -> dict[str, Any]:
    """Return each distinct strategy, under the name of its first bidder and a count of the others."""
    if isinstance(bidders, dict) and bidders.get("type") == "list":
        return {name: f"{count:,} bidders" for name, count in bidders["counts"].items()}
    named = (
        bidders if isinstance(bidders, dict) else {f"bidder {at}": each for at, each in enumerate(bidders)}
    )
    alike = collections.defaultdict(list)
    for name, strategy in named.items():
        alike[json.dumps(strategy)].append(name)
    return {
        names[0] + f" and {len(names) - 1:,} more" * (len(names) > 1): named[names[0]]
        for names in alike.values()
    }


def _written(value: Any) -> str:
    if isinstance(value, dict):
        return _written_part(value)
    if isinstance(value, list):
        shape = _shape(value)
        if len(shape) > 1 and math.prod(shape) > _MOST_NUMBERS:
            return _array(shape)
        more = [f"… {len(value):,} in all"] * (len(value) > _MOST_ENTRIES)
        return f"[{', '.join([*(_written(each) for each in value[:_MOST_ENTRIES] if each != {}), *more])}]"
    if isinstance(value, str) and PurePath(value).is_absolute():
        # A report gets passed around, and the folders on its author's disk are no one else's business.
        return f"…/{PurePath(value).name}"
    return "none" if value is None else f"{value:.10g}" if isinstance(value, float) else str(value)


def _written_part(part: dict[str, Any]) -> str:
    if isinstance(part.get("shape"), list) and ("sha256" in part or "indices" in part):
        return _array(part["shape"])
    entries = [
        _written(each)[1:-1] if name == "args" and isinstance(each, list) else f"{name}={_written(each)}"
        for name, each in part.items()
        if name != "type" and each is not None
    ]
    inside = ", ".join(entries[:_MOST_ENTRIES] + ["…"] * (len(entries) > _MOST_ENTRIES))
    return f"{part['type']}({inside})" if "type" in part else inside or "none"


def _shape(value: Any) -> list[int]:
    """Return the shape of nested lists of numbers. It is empty for anything else."""
    if not isinstance(value, list) or not value:
        return []
    if all(isinstance(each, int | float) for each in value):
        return [len(value)]
    inner, *others = map(_shape, value)
    return [len(value), *inner] if inner and all(other == inner for other in others) else []


def _array(shape: list[int]) -> str:
    return f"an array of {' × '.join(f'{size:,}' for size in shape)}"
