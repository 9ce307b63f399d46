"""Get the compiled code for a survey: from this process, from the cache, or else by compiling it."""

import contextlib
import gc
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from ..model.markers import CannotCompile
from . import cache, linking
from .assignments import TooNarrow
from .calls import compile_call
from .inheritance import method_of
from .keys import examples_of, key_for
from .parts import PartType
from .survey import WIDENED, Survey

# A refusal that comes of one of these says nothing about the code.
_ACCIDENTS = (ImportError, MemoryError, OSError, RecursionError, Warning)


@dataclass
class Entry:
    """What came of compiling a method.

    Attributes:
        findings: What compiling found out, as plain data. It names a class by its place in `examples_of`.
        function: The code, which takes the address of the root's record.
        serials: For each type's serial number, the one by which the code knows it.
    """

    findings: dict[str, Any]
    function: Callable[[int], None] | None = None
    serials: dict[int, int] = field(default_factory=dict)


_entries: dict[tuple[PartType, str], Entry] = {}


def entry_for(survey: Survey, method: str) -> Entry:
    """Return the entry for a method of the survey's root.

    It has no function if an attribute had to be widened. That calls for a new survey.

    Raises:
        CannotCompile: With the reason.
    """
    if not (entry := _entries.get((survey.root_type, method))):
        with _no_collections():
            key, held = key_for(survey, method), [held for _, held in examples_of(survey)]
            entry = (key and _load(key, held)) or _compile(key, held, survey.root_type, method)
        if "widen" in entry.findings:
            place, attribute, needed = entry.findings["widen"]
            WIDENED[held[place].cls, attribute] = needed
        else:
            _entries[survey.root_type, method] = entry
    if "refusal" in entry.findings:
        refusal = CannotCompile(entry.findings["refusal"])
        refusal.agent = entry.findings["agent"]
        raise refusal
    return entry


def _load(key: str, held: list[PartType]) -> Entry | None:
    if not (kept := cache.read(key)):
        return None
    if "code" not in kept:
        return Entry(kept["findings"])
    function = linking.link(kept["code"])
    serials = {each.serial: serial for each, serial in zip(held, kept["serials"], strict=True)}
    return Entry(kept["findings"], function, serials) if function else None


def _compile(key: str | None, held: list[PartType], root: PartType, method: str) -> Entry:
    kept: dict[str, Any] = {"serials": [each.serial for each in held]}
    try:
        result = compile_call(method_of(root.cls, method), (root,), entry=True)
    except TooNarrow as narrow:
        place = [each.cls for each in held].index(narrow.cls)
        entry, lasts = Entry({"widen": (place, narrow.attribute, narrow.needed)}), True
    except CannotCompile as reason:
        entry, lasts = Entry({"refusal": str(reason), "agent": reason.agent}), not _is_accident(reason)
    else:
        kept["code"] = key and linking.export(result)
        entry, lasts = Entry({}, result.entry_point), bool(kept["code"])
    if key and lasts:
        cache.write(key, kept | {"findings": entry.findings})
    return entry


def _is_accident(error: BaseException | None) -> bool:
    return error is not None and (
        isinstance(error, _ACCIDENTS) or _is_accident(error.__cause__ or error.__context__)
    )


@contextlib.contextmanager
def _no_collections() -> Iterator[None]:
    """Compiling makes millions of objects that last, and each collection of garbage would visit them."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
