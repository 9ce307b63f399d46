"""Settings, as a manifest describes them, in words of bounded length."""

import collections
import itertools
import json
from typing import Any

from ..plots.canvas import shorten

Group = tuple[str, list[tuple[str, str]]]

_MOST_ENTRIES, _MOST_ROWS, _MOST_NUMBERS, _LONGEST = 12, 30, 30, 400


def brief(value: Any, most: int = _LONGEST) -> str:
    """Write a described value much as it would be typed, and cut what is long."""
    return shorten(_written(value), most)


def group(title: str, settings: dict[str, Any]) -> Group:
    """Return a titled list of settings."""
    rows = [
        (shorten(name, 60), brief(value)) for name, value in itertools.islice(settings.items(), _MOST_ROWS)
    ]
    return title, rows + [("…", f"{len(settings) - len(rows):,} more")] * (len(settings) > len(rows))


def scenario_groups(scenario: dict[str, Any]) -> list[Group]:
    """Return the settings of the mechanism, the market, the bidders and the rest of a scenario."""
    rest = {
        name: value
        for name, value in scenario.items()
        if name not in ("type", "mechanism", "market", "bidders")
    }
    return [
        group("Mechanism", scenario["mechanism"]),
        group("Market", scenario["market"]),
        group("Bidders", strategies(scenario["bidders"])),
        group("Timing", rest),
    ]


def strategies(bidders: list[Any] | dict[str, Any]) -> dict[str, Any]:
    """Return each distinct strategy, under the name of its first bidder and a count of the others."""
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
        if value.get("type") == "array" and "shape" in value:
            return _array(value["shape"])
        entries = [
            f"{name}={_written(each)}"
            for name, each in itertools.islice(value.items(), _MOST_ENTRIES)
            if name != "type"
        ]
        inside = ", ".join(entries + ["…"] * (len(value) > _MOST_ENTRIES))
        return f"{value['type']}({inside})" if "type" in value else inside or "none"
    if isinstance(value, list):
        shape = _shape(value)
        if len(shape) > 1 and len(value) * shape[1] * max(shape[2:], default=1) > _MOST_NUMBERS:
            return _array(shape)
        more = [f"… {len(value):,} in all"] * (len(value) > _MOST_ENTRIES)
        return f"[{', '.join([*map(_written, value[:_MOST_ENTRIES]), *more])}]"
    return "none" if value is None else f"{value:.12g}" if isinstance(value, float) else str(value)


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
