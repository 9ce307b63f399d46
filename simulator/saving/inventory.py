"""List the objects that a run starts with, in an order that a rebuilt run repeats."""

from collections.abc import Iterable, Mapping
from types import FunctionType
from typing import Any

from ..code.digest import Digests, digest
from ..code.origins import is_library, is_users
from ..code.reflection import SCALARS, outside_values, state_of, users_members
from ..model.randomness import GLOBAL_GENERATORS
from .codec import CONTAINERS, PLAIN, is_allowed


class Inventory:
    """What a checkpoint refers to by number, and what users' code reaches that no checkpoint holds.

    Attributes:
        objects: Parts, and the classes, functions and library objects that they hold.
        parts: Those objects whose attributes a checkpoint saves.
    """

    def __init__(self, roots: Iterable[Any]) -> None:
        self.objects: list[Any] = []
        self.parts: list[Any] = []
        self.numbers: dict[int, int] = {}
        self._containers: set[int] = set()
        self._code: list[type | FunctionType] = []
        self._unsaved: list[Any] = []
        for root in roots:
            self._visit(root, users=False)

    def code_digest(self) -> str:
        """Return a digest of users' code and all that it reads."""
        return digest(self._code)

    def unsaved_digest(self) -> str | None:
        """Return a digest of the state that users' code keeps outside the agents, if that can be read."""
        digests = Digests()
        found = digests.of([self._code, self._unsaved] if self._code else [])
        return found if digests.is_whole else None

    def _visit(self, value: Any, users: bool) -> None:
        if (
            type(value) in SCALARS
            or id(value) in self.numbers
            or id(value) in self._containers
            or isinstance(value, PLAIN)
        ):
            return
        if isinstance(value, CONTAINERS):
            self._containers.add(id(value))
            self._visit(type(value), users)
            if not isinstance(value, set | frozenset):
                for each in value.values() if isinstance(value, Mapping) else value:
                    self._visit(each, users)
            return
        module = type(value).__module__
        if is_library(module) and is_allowed(type(value)) and not module.startswith("networkx"):
            return
        self.numbers[id(value)] = len(self.objects)
        self.objects.append(value)
        if isinstance(value, type | FunctionType):
            self._visit_code(value)
        elif not is_library(module):
            self.parts.append(value)
            self._visit(type(value), users)
            users = is_users(module)
            for each in state_of(value).values():
                self._visit(each, users)
        elif users:
            # A distribution may have a generator of its own, which its digest leaves out.
            held = value, getattr(value, "random_state", None)
            self._unsaved += [each for each in held if id(each) not in GLOBAL_GENERATORS]

    def _visit_code(self, code: type | FunctionType) -> None:
        """Number the users' classes and functions that some code can put in an agent's state."""
        if not is_users(code.__module__):
            return
        self._code.append(code)
        if isinstance(code, type):
            reached = [
                member for _, member in sorted(users_members(code).items(), key=lambda pair: pair[0][1])
            ]
        else:
            reached = outside_values(code)
        for value in reached:
            kind = value if isinstance(value, type | FunctionType) else type(value)
            if is_users(kind.__module__):
                self._visit(kind, users=True)
