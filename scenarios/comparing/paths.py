"""Change the setting of a scenario that a dotted path names, such as "market.distribution"."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

from gavelsim.simulator import Scenario, Seller


def fields_of(owner: Any) -> set[str]:
    """Return the settings that a dataclass is made with."""
    return (
        {each.name for each in dataclasses.fields(owner) if each.init}
        if dataclasses.is_dataclass(owner)
        else set()
    )


SCENARIO_FIELDS = fields_of(Scenario)


def widest_first(scenario: Scenario, keys: Iterable[str]) -> list[str]:
    """Order paths so that none undoes another that names a part of it, or one of its bidders."""
    names = scenario.roster()[1]
    singles = {f"bidders.{name}" for name in (*names, *range(len(names)))}
    return sorted(keys, key=lambda key: (key.count("."), key in singles))


def with_setting(scenario: Scenario, key: str, value: Any) -> Scenario:
    """Return a copy with a setting changed, or `scenario` itself if it has no such setting."""
    path = key.split(".")
    if path[0] not in SCENARIO_FIELDS:
        path.insert(0, "mechanism")
    if scenario.sellers and path[0] in fields_of(Seller):
        path.insert(0, "sellers")
    changed = _replaced(scenario, path, value)
    if changed is scenario and path[0] == "bidders":
        return _with_one_bidder(scenario, path[1:], value)
    return changed


def _with_one_bidder(scenario: Scenario, path: list[str], value: Any) -> Scenario:
    """Follow a path that starts with a bidder's name, which may itself have dots, or else its number."""
    bidders, names = scenario.roster()
    numbers = {name: at for each in (map(str, range(len(names))), names) for at, name in enumerate(each)}
    for length in range(len(path), 0, -1):
        if (at := numbers.get(".".join(path[:length]))) is None:
            continue
        rest, old = path[length:], bidders[at]
        bidders[at] = _replaced(old, rest, value) if rest else value
        if not rest or bidders[at] is not old:
            named = isinstance(scenario.bidders, Mapping)
            return dataclasses.replace(
                scenario, bidders=dict(zip(names, bidders, strict=True)) if named else bidders
            )
    return scenario


def _replaced(owner: Any, path: list[str], value: Any) -> Any:
    """Return a copy with a dotted field set, or `owner` itself if it has no such field."""
    if isinstance(owner, list | tuple | Mapping):
        old = list(owner.values() if isinstance(owner, Mapping) else owner)
        new = [_replaced(each, path, value) for each in old]
        if all(after is before for after, before in zip(new, old, strict=True)):
            return owner
        return dict(zip(owner, new, strict=True)) if isinstance(owner, Mapping) else new
    name, *rest = path
    if name not in fields_of(owner):
        return owner
    if rest and (value := _replaced(getattr(owner, name), rest, value)) is getattr(owner, name):
        return owner
    return dataclasses.replace(owner, **{name: value})
