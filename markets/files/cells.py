"""Reading cells as text and as numbers."""

import string
import unicodedata
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from babel.numbers import list_currencies

from gavelsim.simulator import Floats, InputError

from .source import LABEL_LENGTH, Source
from .text import LOST_DIGITS, cell_text, option, quoted

_MISSING = pa.array(
    ["NA", "N/A", "n/a", "na", "#N/A", "<NA>", "NULL", "null", "None", r"\N", "-", "–", "—", ".", ".."]
    + [f".{letter}" for letter in string.ascii_lowercase]  # Stata's kinds of missing value
)
_CODES = "|".join(sorted(list_currencies() | {"RMB"}))
CURRENCY = rf"[A-Z]{{0,2}}\p{{Sc}}|{_CODES}|S?Fr\.?|kr\.?|zł|Kč|Ft|元|円"
_AMOUNT = (
    rf"^(?P<sign>[-+]?)(?P<before>{CURRENCY})? ?(?P<digits>[-+]?[\d.,][\d.,' ]*?) ?(?P<after>{CURRENCY})?$"
)
_FULL_WIDTH = {ord(each) + 0xFEE0: each for each in string.digits + ",.+-"}
_EXPONENT = r"^[-+]?(\d+[.,]?\d*|[.,]\d+)[eE][-+]?\d+$"
_EITHER_WAY = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"


def _written_with(mark: str, other: str) -> str:
    indian = rf"[1-9]\d?([{other}]\d\d)+[{other}]\d{{3}}"
    whole = rf"\d+|[1-9]\d{{0,2}}([{other}' ]\d{{3}})+|{indian}"
    return rf"^[-+]?(({whole})([{mark}]\d*)?|[{mark}]\d+)$"


_WRITTEN_WITH = {".": _written_with(".", ","), ",": _written_with(",", ".")}


def flags(mask: pa.Array) -> np.ndarray:
    """Return a mask as NumPy's, with null as false."""
    return pc.fill_null(mask, False).to_numpy(zero_copy_only=False)


def raw_bytes(text: pa.Array) -> bytes:
    """Return all of a column's text, to rule out a costly search at a glance."""
    data = text.buffers()[2]
    return data.to_pybytes() if data else b""


def as_text(column: pa.Array) -> pa.Array:
    """Return cells as text without outer spaces, null where empty. Accents and spaces get one spelling."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if pa.types.is_floating(column.type):
        column = _float_text(column)
    if pa.types.is_nested(column.type) or "binary" in str(column.type):
        column = pa.array([cell_text(cell) for cell in column.to_pylist()], pa.string())
    text = column.cast(pa.string())
    content = np.frombuffer(raw_bytes(text), np.int8)
    lowest = content.min(initial=127)  # the bytes of anything but ASCII are negative
    if lowest < 0:
        text = pc.replace_substring_regex(_composed(text), r"\p{Zs}", " ")
    if lowest <= ord(" "):
        text = pc.utf8_trim(text, " \t\r\n\0\ufeff")
    empty = pc.equal(pc.binary_length(text), 0)
    return pc.if_else(empty, None, text) if empty.true_count else text


def as_label(column: pa.Array) -> pa.Array:
    """Return the start of each text, without outer spaces and null where empty. Other cells are unchanged."""
    if pa.types.is_dictionary(column.type):
        return as_label(column.dictionary).take(column.indices)
    if "string" not in str(column.type) or pa.types.is_nested(column.type):
        return column
    text = column.cast(pa.string())
    if (pc.max(pc.binary_length(text)).as_py() or 0) > LABEL_LENGTH:
        text = pc.utf8_slice_codeunits(text, 0, LABEL_LENGTH)
    return as_text(text)


def _float_text(column: pa.Array) -> pa.Array:
    """Write floats as ids. One too large to have kept every digit gets an exponent, which gives it away."""
    exact = 2.0**24 if pa.types.is_float32(column.type) else LOST_DIGITS
    whole = pc.and_(pc.equal(column, pc.floor(column)), pc.less(pc.abs(column), exact))
    if pc.all(whole, min_count=0).as_py():
        return column.cast(pa.int64()).cast(pa.string())
    cells = column.cast(pa.string()).cast(pa.float64()).to_pylist()
    return pa.array([f"{c:.15e}" if c and abs(c) >= exact else cell_text(c) for c in cells], pa.string())


def _composed(text: pa.Array) -> pa.Array:
    """Return text in Unicode's form NFC. Arrow's own function decomposes it, in versions 21 to 25."""
    if unicodedata.is_normalized("NFC", raw_bytes(text).decode(errors="replace")):
        return text
    coded = text.dictionary_encode()
    spellings = [unicodedata.normalize("NFC", each) for each in coded.dictionary.to_pylist()]
    return pa.array(spellings, pa.string()).take(coded.indices)


def is_number_type(column: pa.Array) -> bool:
    """Whether a column holds numbers already."""
    return any(test(column.type) for test in (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal))


@dataclass
class Numbers:
    """Reads a file's numbers, and holds them all to one decimal mark and one currency.

    Attributes:
        source: The file, for messages.
        mark: The decimal mark, once it is known.
        currency: The currency sign, once one is seen.
    """

    source: Source
    mark: str | None = None
    currency: str | None = None

    def read(self, column: pa.Array, lines: np.ndarray) -> tuple[Floats, np.ndarray]:
        """Return the numbers, NaN where there is none, and which cells hold something else."""
        if not is_number_type(column):
            numbers = self._plain(column)
            if numbers is None:
                column = pc.if_else(pc.is_in(column, _MISSING), None, column)
                numbers = self._formatted(column, lines)
        else:
            numbers = (column.cast(pa.string()) if _has_own_digits(column) else column).cast(
                pa.float64(), False
            )
        values = numbers.to_numpy(zero_copy_only=False)
        unread = ~np.isfinite(values)
        return values, unread & flags(column.is_valid()) if column.null_count else unread

    def _plain(self, text: pa.Array) -> pa.Array | None:
        try:
            numbers = text.cast(pa.float64())
        except pa.ArrowInvalid:
            return None
        return numbers if self.mark == "." or b"." not in raw_bytes(text) else None

    def _formatted(self, text: pa.Array, lines: np.ndarray) -> pa.Array:
        coded = text.dictionary_encode()  # prices repeat, and patterns are slow
        places = lines[np.flatnonzero(flags(text.is_valid()))]
        places = places[np.unique(coded.indices.drop_null().to_numpy(), return_index=True)[1]]
        spelled = coded.dictionary
        if b"\xef" in raw_bytes(spelled):
            spelled = pa.array([each.translate(_FULL_WIDTH) for each in spelled.to_pylist()], pa.string())
        for old, new in ((r"^\((.*)\)$", r"-\1"), ("−", "-"), ("’", "'")):
            spelled = pc.replace_substring_regex(spelled, old, new)
        parts = pc.extract_regex(spelled, _AMOUNT)
        sign, before, digits, after = parts.flatten()
        self._hold_to_one_currency(pc.binary_join_element_wise(before, after, ""), places)
        digits = pc.binary_join_element_wise(sign, digits, "")
        mark = self._settle_mark(digits, coded.dictionary, places)
        fits = pc.match_substring_regex(digits, _WRITTEN_WITH[mark])
        plain = pc.if_else(fits, pc.replace_substring_regex(digits, rf"[^-\d{mark}]", ""), None)
        plain = pc.if_else(pc.match_substring_regex(spelled, _EXPONENT), spelled, plain)
        return pc.replace_substring(plain, ",", ".").cast(pa.float64()).take(coded.indices)

    def _hold_to_one_currency(self, signs: pa.Array, lines: np.ndarray) -> None:
        for sign in filter(None, signs.unique().to_pylist()):
            self.currency = self.currency or sign
            if sign != self.currency:
                raise InputError(
                    f"{self.source.at(lines[pc.index(signs, sign).as_py()])}: an amount is in {sign}, and "
                    f"others are in {self.currency}. Convert them to one currency"
                )

    def _settle_mark(self, digits: pa.Array, cells: pa.Array, lines: np.ndarray) -> str:
        """Learn the decimal mark from the first number that can be read only one way."""
        if self.mark is None:
            point, comma = (flags(pc.match_substring_regex(digits, _WRITTEN_WITH[mark])) for mark in ".,")
            unclear = flags(pc.match_substring_regex(digits, _EITHER_WAY))
            if (point != comma).any():
                self.mark = "." if point[np.argmax(point != comma)] else ","
            elif unclear.any():
                self.mark = self._mark_by_custom(cells.filter(unclear), lines[unclear])
        return self.mark or "."

    def _mark_by_custom(self, cells: pa.Array, lines: np.ndarray) -> str:
        commas = flags(pc.match_substring(cells, ","))
        if self.source.decimal_point and not self.currency and not commas.any():
            return "."
        shown = int(np.argmax(commas))
        raise InputError(
            f"{self.source.at(lines[shown])}: {quoted(cells[shown])} is ambiguous, since its mark may set "
            f"off decimals or thousands. Give the decimal mark: {option('decimal', '.')} or "
            f"{option('decimal', ',')}"
        )


def _has_own_digits(column: pa.Array) -> bool:
    """Whether a direct cast would not give the float nearest to the decimal that the user sees."""
    return pa.types.is_decimal(column.type) or pa.types.is_float32(column.type)
