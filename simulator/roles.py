"""Check that an agent's class can play its role, before any work starts."""

import functools
import inspect
from types import FunctionType
from typing import Any

from .errors import InputError
from .origins import is_users
from .protocol import Bidder, Market, Mechanism, StepMechanism
from .reflection import attributes_used, users_members, with_helpers

_ONE_OF: dict[type, tuple[str, ...]] = {
    Market: ("reveal",),
    Mechanism: ("clear",),
    StepMechanism: ("clear_steps",),
    Bidder: ("bid", "bid_steps", "demand"),
}


def check_role(role: str, agent: Any, base: type) -> None:
    """Raise `InputError` unless an agent is a working `Market`, `Mechanism` or `Bidder`."""
    if isinstance(agent, type):
        raise InputError(f"{role} is the class {agent.__name__}: make one, as in {agent.__name__}()")
    if not isinstance(agent, base):
        raise InputError(f"{role} is a {type(agent).__name__}: its class must derive from {base.__name__}")
    cls: type = type(agent)
    if fault := _fault(cls, StepMechanism if isinstance(agent, StepMechanism) else base):
        raise InputError(f"{role} is a {type(agent).__name__}, {fault}")


@functools.lru_cache(maxsize=256)
def _fault(cls: type, base: type) -> str | None:
    if all(getattr(cls, method) is getattr(base, method) for method in _ONE_OF[base]):
        return f"which has no method {_ONE_OF[base][0]}"
    for name, expected in inspect.getmembers(base, inspect.isfunction):
        method, parameters = inspect.getattr_static(cls, name), list(inspect.signature(expected).parameters)
        try:
            if isinstance(method, FunctionType) and not name.startswith("_") and name != "adjust":
                inspect.signature(method).bind(*parameters)
        except TypeError:
            return f"whose {name} must be defined as {name}({', '.join(parameters)})"
    if issubclass(cls, Market) and is_users(cls.settle.__module__):
        functions = [member for member in users_members(cls).values() if isinstance(member, FunctionType)]
        used = {
            name
            for function in functions
            for each in with_helpers(function)
            for name in attributes_used(each)
        }
        if not used & {"worth", "settle"}:
            return "whose settle never sets values.worth: begin it with super().settle(item, values, outcome)"
    return None
