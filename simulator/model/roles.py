"""Check that an agent's class can play its role, before any work starts."""

import functools
import inspect
from types import FunctionType

from ..code.origins import is_users
from ..code.reflection import attributes_used, users_members, with_helpers
from .agents import Agent, Bidder, Market, Mechanism
from .errors import InputError


def check_role(role: str, agent: object, base: type) -> None:
    """Raise `InputError` unless an agent is a working `Market`, `Mechanism`, `Bidder` or `Seller`."""
    if isinstance(agent, type):
        raise InputError(f"{role} is the class {agent.__name__}: make one, as in {agent.__name__}()")
    if not isinstance(agent, base):
        raise InputError(f"{role} is a {type(agent).__name__}: its class must derive from {base.__name__}")
    cls: type = type(agent)
    if fault := _fault(cls, next((each for each in cls.__mro__ if "_one_of" in vars(each)), base)):
        raise InputError(f"{role} is a {type(agent).__name__}, {fault}")


@functools.lru_cache(maxsize=256)
def _fault(cls: type, base: type) -> str | None:
    needed = getattr(base, "_one_of", ())
    if needed and all(getattr(cls, method) is getattr(base, method) for method in needed):
        return f"which has no method {needed[0]}"
    for name, expected in inspect.getmembers(base, inspect.isfunction):
        method = inspect.getattr_static(cls, name)
        # An agent that never sets `next_update` may well have a `learn` for its own use.
        if isinstance(method, FunctionType) and name[0] != "_" and name not in ("adjust", "learn", "install"):
            if fault := _method_fault(name, method, list(inspect.signature(expected).parameters)):
                return fault
    if issubclass(cls, Mechanism) and _yields(getattr(cls, "process", None)):
        return "whose process would never run: a mechanism is a policy, so put it in a subclass of Seller"
    if issubclass(cls, Bidder) and hasattr(cls, "logged_by_bidder"):
        return "which has logged_by_bidder: a bidder lists its own numbers in logged"
    if not issubclass(cls, Agent) and any(hasattr(cls, name) for name in ("logged", "tagged", "next_update")):
        return "which would not log, tag or learn: its mechanism does those"
    if issubclass(cls, Market) and is_users(cls.settle.__module__):
        functions = [member for member in users_members(cls).values() if isinstance(member, FunctionType)]
        helpers = [each for function in functions for each in with_helpers(function)]
        if not any({"worth", "settle"}.intersection(attributes_used(each)) for each in helpers):
            return "whose settle never sets values.worth: begin it with super().settle(item, values, outcome)"
    return None


def _yields(method: object) -> bool:
    return callable(method) and inspect.isgeneratorfunction(inspect.unwrap(method))


def _method_fault(name: str, method: FunctionType, parameters: list[str]) -> str | None:
    try:
        inspect.signature(method).bind(*parameters)
    except TypeError:
        return f"whose {name} must be defined as {name}({', '.join(parameters)})"
    if name == "process" and not _yields(method):
        return "whose process is no generator: it must yield events, as in `call = yield me.receive(Call)`"
    if name != "process" and (_yields(method) or inspect.iscoroutinefunction(method)):
        return f"whose {name} is a generator: it must answer at once. To wait, override process(self, me)"
    return None
