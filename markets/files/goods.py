"""Reading cells that list goods. What parts one name from the next is settled by the whole column."""

import ast
import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from gavelsim.simulator import InputError

from .doubts import never_parted, respellings, run_together
from .text import option, quoted, some, tidy_name

_MARKS = ",;+|\n"
_BRACKETS = ("[]", "{}", "()")
_QUOTED = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'""")
_LIST_THEM = "list the goods with --on-sale (on_sale)"
_SAY_WHICH = f"Say which parts the goods with --goods-separator (goods_separator), or {_LIST_THEM}"


@dataclass(frozen=True)
class Bundles:
    """The `goods` on sale, and the numbers of those in each distinct cell."""

    goods: list[str]
    members: list[list[int]]


class _Fault(Exception):
    """What is wrong with a cell, in words that follow it."""


def read_bundles(
    cells: Sequence[str], place: Callable[[int], str], on_sale: Sequence[str] | None, separator: str | None
) -> Bundles:
    """Read a column's distinct cells. `place` names the first row that has one, for a message."""
    reader, bundles = _Reader(cells, on_sale, separator), list[list[str]]()

    def refusal(cell: int, fault: object) -> InputError:
        return InputError(f"{place(cell)}: the bundle {quoted(cells[cell])} {fault}")

    try:
        for text in cells:
            bundles.append(reader.names(text))
    except _Fault as fault:
        raise refusal(len(bundles), fault) from None
    goods = list(on_sale or sorted({name for names in bundles for name in names}, key=_naturally))
    doubts: dict[str, str] = {}
    if reader.guessed:
        if not any(len(names) > 1 or cell[:1] == "[" for cell, names in zip(cells, bundles, strict=True)):
            doubts = never_parted(goods)
        doubts |= run_together(goods)
    if not on_sale:
        doubts |= respellings(goods)
    for cell, names in enumerate(bundles):
        for name in filter(doubts.__contains__, names):
            raise refusal(cell, f"{doubts[name]}, or {_LIST_THEM}")
    numbers = {name: number for number, name in enumerate(goods)}
    return Bundles(goods, [sorted(map(numbers.__getitem__, names)) for names in bundles])


class _Reader:
    def __init__(self, cells: Sequence[str], on_sale: Sequence[str] | None, separator: str | None) -> None:
        self._on_sale, self._separator = dict.fromkeys(on_sale or ()), separator
        self.guessed = False
        if on_sale or separator:
            return
        texts = [text for text in map(_inside, cells) if not _quoted_names(text)]
        self._alone = {*texts}
        self._are_codes = all(_are_codes(_split(text, _MARKS + " ")) for text in texts)
        self._mark = next((mark for text in texts for mark in _MARKS if mark in text), None)

    def names(self, cell: str) -> list[str]:
        if not cell:
            return []
        if cell in self._on_sale:
            return [cell]
        text = _inside(cell)
        names = _quoted_names(text) or (
            _split(text, self._separator)
            if self._separator
            else self._as_listed(text)
            if self._on_sale
            else self._as_guessed(text)
        )
        if self._on_sale and (unknown := [name for name in names if name not in self._on_sale]):
            raise _Fault(
                f"has an unknown good, {quoted(unknown[0])}; those on sale are {some(self._on_sale)}"
            )
        if not names or not all(re.search(r"[^-–—.,;+|\s]", name) for name in names):
            raise _Fault(f"has a good with no name. Correct it, or {_LIST_THEM}")
        if len(set(names)) < len(names):
            raise _Fault("has a good twice, and there is one of each: give each unit a name of its own")
        return names

    def _as_listed(self, text: str) -> list[str]:
        """Cut as little as leaves only goods on sale or, failing that, the greatest share of them."""
        best, share = _split(text, _MARKS), 0.0
        for marks in ("", *(mark for mark in _MARKS if mark in text), _MARKS, _MARKS + " ", _MARKS + " &/"):
            names = _split(text, marks)
            known = sum(name in self._on_sale for name in names)
            if known == len(names):
                return names
            if known / len(names) > share:
                best, share = names, known / len(names)
        return list(text) if text.isalpha() and all(letter in self._on_sale for letter in text) else best

    def _as_guessed(self, text: str) -> list[str]:
        self.guessed = True
        if re.search(r"""(^|[,;+|] *)("|'[^']*'($|[,;+|]))""", text):
            raise _Fault("has quotes round only some of its goods: quote them all, or none")
        if any(
            name.count(pair[0]) != name.count(pair[1]) for name in _split(text, _MARKS) for pair in _BRACKETS
        ):
            raise _Fault(f"has brackets round only some of its goods. Correct it, or {_LIST_THEM}")
        if self._are_codes:
            # "A+B | C" may be two bids, and "NY A, LA B" two goods.
            if len({gap.strip() for gap in re.findall(r"[,;+|\s]+", text.strip(",; "))}) > 1:
                raise _Fault(f"parts its goods in two ways. {_SAY_WHICH}")
            return _split(text, _MARKS + " ")
        if self._mark:
            for other in (mark for mark in _MARKS if mark in text and mark != self._mark):
                raise _Fault(
                    f"has {quoted(other)}, and the column also has {quoted(self._mark)}. {_SAY_WHICH}"
                )
            return _split(text, self._mark)
        words = text.split()
        if not _are_codes(words) and not self._alone.issuperset(words):
            raise _Fault(
                f"may be one good or {len(words)}. Say {option('goods_separator', ',')} if names have "
                f"spaces, or {option('goods_separator', 'space')} if not; or {_LIST_THEM}"
            )
        return words


def _inside(cell: str) -> str:
    """Take off the brackets round a list, but not those of "(A) and (B)"."""
    if cell[:1] + cell[-1:] not in _BRACKETS:
        return cell
    inside = cell[1:-1].strip()
    opens, closes = inside.find(cell[0]), inside.find(cell[-1])
    return inside if opens == closes or 0 <= opens < closes or _quoted_names(inside) else cell


def _split(text: str, marks: str) -> list[str]:
    """Cut at any of some marks. Only commas, semicolons and spaces may be spare: "A+" may be a name."""
    if not marks:
        return [text]
    text = text.replace("\t", " ") if " " in marks else text
    names = re.split(f"[{re.escape(marks)}]", text.strip(",; " if "," in marks or ";" in marks else " "))
    names = [name.strip() for name in names]
    return [name for name in names[:-1] if name or " " not in marks] + names[-1:]


def _quoted_names(text: str) -> list[str]:
    """Return the names in a list that quotes them all, as JSON, Python and NumPy do; or else none."""
    if text[:1] not in ("'", '"') or _QUOTED.sub("", text).strip(_MARKS + " "):
        return []
    return [tidy_name(_unquoted(each)) for each in _QUOTED.findall(text)]


def _unquoted(text: str) -> str:
    if "\\" in text:
        with suppress(ValueError, SyntaxError):
            return str(json.loads(text) if text[0] == '"' else ast.literal_eval(text))
    return text[1:-1]


def _are_codes(words: list[str]) -> bool:
    """Whether words are such as A, NY or L12, and alike, which "TV 1" and "A or B" are not."""
    return (
        len(words) == 1
        or (
            all(len(word) <= 2 and word.isalpha() for word in words)
            and len({(len(word), word.islower()) for word in words}) <= 1
        )
        or all(re.search(r"\d", word) for word in words)
    )


def _naturally(name: str) -> tuple[list[str], str]:
    """Order L2 before L10."""
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", name)], name
