"""Reading a column of times, which are numbers or dates, as seconds or the user's own unit."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gavelsim.simulator import Floats, InputError

from .cells import Numbers, flags, is_number_type
from .text import option, quoted

_DAYS = (
    "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d.%m.%y", "%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y",
    "%d-%m-%Y", "%m-%d-%Y", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%B %d, %Y",
)  # fmt: skip
_CLOCKS = ("%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I:%M %p", "%I:%M:%S %p")
_ZONED_CLOCKS = tuple(clock + gap + "%z" for clock in _CLOCKS[:3] for gap in ("", " "))
_FORMATS = (
    *_DAYS,
    *_CLOCKS,
    *(f"{day} {clock}" for day in _DAYS for clock in _CLOCKS + _ZONED_CLOCKS),
)
_ISO = "ISO8601"
_EXCEL, _EXCEL_1970 = "excel", 25_569  # a spreadsheet counts days from the end of 1899
_ZONE = r":\d\d(\.\d+)? ?(Z|[-+]\d\d(:?\d\d)?)$"


@dataclass
class Times:
    """Reads a file's times, and holds them all to one format.

    Attributes:
        numbers: The reader of the file's numbers.
        format: The format of the dates, once it is known.
        dated: Whether the times are dates, read as seconds from 1970, once that is known.
        zoned: Whether the dates name their time zone, once that is known. Those that don't count as UTC.
    """

    numbers: Numbers
    format: str | None = None
    dated: bool | None = None
    zoned: bool | None = None

    def read(self, column: pa.Array, lines: np.ndarray) -> tuple[Floats, np.ndarray]:
        """Return the times, NaN where there is none, and which cells hold something else."""
        if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
            self.dated = True
            microseconds = column.cast(pa.timestamp("us"), safe=False).cast(pa.int64())
            return microseconds.to_numpy(zero_copy_only=False) / 1e6, np.zeros(len(column), bool)
        if self.format == _EXCEL:
            self.dated = True
            days, unreadable = self.numbers.read(column, lines)
            # A serial's 15 digits do not reach to microseconds.
            return np.round((days - _EXCEL_1970) * 86_400, 3), unreadable
        if self.format and is_number_type(column):
            column = column.cast(pa.string())
        if self.dated is None and column.null_count < len(column):
            sample = column.drop_null()[:100].cast(pa.string())
            numeric = pc.match_substring_regex(sample, r"^[-+]?\d*[.,]?\d+([eE][-+]?\d+)?$")
            self.dated = self.format is not None or 2 * numeric.true_count < len(sample)
        if not self.dated:
            return self.numbers.read(column, lines)
        coded = column.dictionary_encode()
        self.format = self.format or self._settle_format(coded.dictionary, column, lines)
        seconds = pa.array(self._dates(coded.dictionary)).take(coded.indices).to_numpy(zero_copy_only=False)
        return seconds, np.isnan(seconds) & flags(column.is_valid())

    def _dates(self, texts: pa.Array) -> Floats:
        seconds = _seconds(texts, self.format or _ISO)
        zoned = flags(pc.match_substring_regex(texts, _ZONE))
        if self.zoned is None and len(texts):
            self.zoned = bool(zoned[0])
        return np.where(zoned == self.zoned, seconds, np.nan)

    def _settle_format(self, texts: pa.Array, column: pa.Array, lines: np.ndarray) -> str:
        """Choose the format that reads most dates, unless another reads as many differently."""
        sample = texts[:20]
        if any(re.match(r"\d{4}-\d\d", text) for text in sample.to_pylist()):
            return _ISO
        readings = {
            each: _seconds(texts, each) for each in _FORMATS if np.isfinite(_seconds(sample, each)).any()
        }
        counts = {each: np.isfinite(seconds).sum() for each, seconds in readings.items()}
        best, *rivals = [each for each in counts if counts[each] == max(counts.values())] or [_ISO]
        for rival in rivals:
            differs = np.flatnonzero(np.nan_to_num(readings[best]) != np.nan_to_num(readings[rival]))
            if len(differs):
                text = texts[differs[0]]
                raise InputError(
                    f"{self.numbers.source.at(lines[pc.index(column, text).as_py()])}: {quoted(text)} is "
                    f"ambiguous, since the day or the month may come first. Give --time-format "
                    f'(time_format in Python) as "{best}" or "{rival}"'
                )
        return best


def _seconds(texts: pa.Array, format: str) -> Floats:
    import pandas as pd

    try:
        stamps = pd.to_datetime(texts.to_pandas(), format=format, errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise InputError(f"{option('time_format', format)} cannot be used: {error}") from None
    return ((stamps - pd.Timestamp(0, tz="UTC").as_unit("us")) / pd.Timedelta(seconds=1)).to_numpy(float)
