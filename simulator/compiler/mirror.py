"""Keep a graph of Python objects and its flat records in step, and run one compiled method on them."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from . import access as access
from .entries import entry_for
from .records import Group, Records
from .survey import Survey

_KEPT_GROUPS, _MOST_KEPT = 8, 1_024
"""A group is slow to make, so the last few used are kept, if they have no more residents than this."""


class Mirror:
    """Calls a method of `root` as compiled code, as if it had been called in Python.

    Numbers are copied in before a call and out after it, except those of the `residents`. They stay in
    their records until Python asks to `fetch` them.

    Raises:
        CannotCompile: With the reason, here or when a later call finds the objects changed.
    """

    def __init__(self, root: Any, method: str, residents: Callable[[], Sequence[Any]] = tuple) -> None:
        self._root, self._method, self._find_residents = root, method, residents
        self._groups: dict[tuple[int, ...], Group]
        self._build()

    def call(self, check_code: bool) -> None:
        """Run the method.

        Args:
            check_code: Whether a method may have been replaced, or a global that users' code reads.
        """
        groups = [self._visitors, *dict.fromkeys(self._fetched.values())]
        is_stale = check_code and self._code_changed(groups)
        if is_stale or not all(group.push() for group in groups):
            self.fetch(None)
            self._build(None if is_stale else self._survey)
        self._fetched: dict[int, Group] = {}
        try:
            self._entry(self._records.address(self._root))
        finally:
            self._visitors.pull()

    def fetch(self, numbers: Iterable[int] | None, method: str = "") -> None:
        """Bring some residents up to date, for Python to change before the next call; or all, to be read.

        Args:
            method: The only one that will read them, if that is known.
        """
        asked = range(len(self._residents)) if numbers is None else numbers
        waiting = tuple(number for number in asked if number not in self._fetched)
        if numbers is None and len(waiting) > _MOST_KEPT:
            self._records.read(self._parts_of(waiting))
            self._groups = {}
        elif waiting:
            (group := self._group(waiting)).pull(method)
            if numbers is not None:
                self._fetched |= dict.fromkeys(waiting, group)

    def _group(self, residents: tuple[int, ...]) -> Group:
        """Return a group that knows how these residents' objects stand."""
        kept, members = list(self._groups), set(residents)
        if residents not in self._groups:
            group = Group(self._records, self._parts_of(residents))
        else:
            group = self._groups.pop(residents)
            if not all(map(members.isdisjoint, kept[kept.index(residents) + 1 :])):
                group.remember()
        if len(residents) <= _MOST_KEPT:
            self._groups = dict([*self._groups.items(), (residents, group)][-_KEPT_GROUPS:])
        else:
            self._groups = {}
        return group

    def _parts_of(self, residents: Iterable[int]) -> list[Any]:
        spans = (self._survey.spans[id(self._residents[number])] for number in residents)
        return [part for span in spans for part in self._parts[span.start : span.stop]]

    def _present_code(self) -> list[Any]:
        # Residents are not copied in before each call, so they would miss a change to their class.
        return [self._survey.code(), self._survey.class_attributes() if self._residents else None]

    def _code_changed(self, groups: list[Group]) -> bool:
        differs = self._survey.has_other_methods
        return self._present_code() != self._code or any(
            differs(part) for group in groups for part in group.parts
        )

    def _build(self, survey: Survey | None = None) -> None:
        self._residents = self._find_residents()
        if survey:
            survey.walk(self._root, self._residents)
        while not (survey and (entry := entry_for(survey, self._method)).function):
            survey = Survey(self._root, self._method, self._residents)
        self._survey: Survey = survey
        self._entry: Any = entry.function
        self._code, self._records, self._fetched = self._present_code(), Records(survey, entry.serials), {}
        self._groups = {}
        self._parts = [part for part, _ in survey.parts.values()]
        resident = {place for span in survey.spans.values() for place in span}
        self._visitors: Group = Group(
            self._records, [part for at, part in enumerate(self._parts) if at not in resident]
        )
