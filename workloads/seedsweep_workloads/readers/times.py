"""A column of times, as numbers in their order, never guessing between day and month."""

import re
import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.tseries.api import guess_datetime_format

from seedsweep.interface import UserError
from seedsweep_workloads.numerics.arrays import Floats
from seedsweep_workloads.readers.numbers import read_numbers
from seedsweep_workloads.readers.sheet import MISSING, Sheet, as_text, is_among

_ADVICE = "Say how the times are written, such as time_format: '%d/%m/%Y %H:%M'."
_LAST_SECOND = 5e9  # of Unix time, in 2128
_SAMPLE = 2_000
# A way of writing dates that sorts as numbers do, and the like ways that don't.
_DATES_AS_NUMBERS = [
    ("%y%m%d", "%d%m%y", "%m%d%y"),
    ("%Y.%m", "%m.%Y"),
    *((f"%Y%m%d{clock}", f"%d%m%Y{clock}", f"%m%d%Y{clock}") for clock in ("", "%H%M", "%H%M%S")),
]


def read_times(sheet: Sheet, column: int, time_format: str | None, decimal: str | None) -> Floats:
    """NaN where the cell is missing."""
    if pa.types.is_timestamp(kind := sheet.cells[column].type):
        ticks = sheet.cells[column].cast(pa.int64()).to_numpy()
        return np.asarray(ticks / (np.timedelta64(1, "s") / np.timedelta64(1, kind.unit)))
    if time_format in (None, "number", "unix") and (
        found := read_numbers(sheet, [column], decimal)
    ):
        return _from_numbers(sheet, column, found[column].values, time_format)
    text = sheet.text(column)
    cells, present = text.values, ~is_among(text.values, MISSING)
    readings = [_parse(cells, time_format or "ISO8601")]
    if not time_format and np.isnan(readings[0][present]).any():
        # pandas finds the format of a twelve-hour clock only in the morning.
        first = re.sub(r"(?i)\d+((:\d\d)+ ?)[ap]m\b", r"01\1AM", cells[present].iloc[0])
        with warnings.catch_warnings(action="ignore"):  # that the cell has the other order
            formats = [guess_datetime_format(first, dayfirst) for dayfirst in (False, True)]
        readings += [_parse(cells, each) for each in formats if each]

    strays = [present & np.isnan(times) for times in readings]
    fewest = min(strays, key=np.count_nonzero)
    sheet.refuse(column, text.where(fewest), f"{{cell}} can't be read as a time. {_ADVICE}")
    whole = [times for times, stray in zip(readings, strays, strict=True) if not stray.any()]
    differ = text.where(present & (whole[0] != whole[-1]))
    sheet.refuse(column, differ, f"{{cell}} could have the day or the month first. {_ADVICE}")
    return whole[0][text.codes]


def _from_numbers(sheet: Sheet, column: int, times: Floats, time_format: str | None) -> Floats:
    """They are in their order, unless they mix units, or are dates that end in the year."""
    if time_format == "number":
        return times
    if time_format == "unix":
        times = times.copy()
        for _ in "milli", "micro", "nano":
            times[times > _LAST_SECOND] /= 1000
        return times
    low, high = times.min(initial=np.inf, where=times > 1e4), np.nanmax(times)
    if high > max(100 * low, 1e8) and not np.any((times > 10 * low) & (times < 100 * low)):
        sheet.refuse(
            column,
            times > 10 * low,
            f"{{cell}} seems to be in a finer unit than {low:.0f}. Add 'time_format: unix' to "
            "bring Unix times to seconds, or 'time_format: number' to order them as they are.",
        )
    sample = np.flatnonzero(times > 0)
    cells = as_text(sheet.cells[column].take(sample[:: 1 + len(sample) // _SAMPLE])).to_pandas()
    for in_order, *others in _DATES_AS_NUMBERS:
        fitting = [each for each in (in_order, *others) if _are_dates(cells, each)]
        if fitting and in_order not in fitting:
            sheet.refuse(
                column,
                times > 0,
                f"{{cell}} seems to be a date, which is out of order as a number. Add time_format: "
                f"'{fitting[0]}' or the like, or 'time_format: number'.",
            )
    return times


def _are_dates(cells: pd.Series, time_format: str) -> bool:
    is_long_enough = cells.str.len() >= _width(time_format) - 1
    return (
        len(cells) > 0
        and all(is_long_enough)
        and all(abs(_parse(cells, time_format)) < _LAST_SECOND)
    )


def _width(time_format: str) -> int:
    return len(time_format) + 2 * time_format.count("%Y")


def _parse(cells: pd.Series, time_format: str) -> Floats:
    if re.fullmatch("(%[dmyYHMS])+", time_format):
        cells = cells.str.zfill(_width(time_format))  # a spreadsheet drops a leading zero
    try:
        times = pd.to_datetime(cells, format=time_format, errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise UserError(f"{error}. {_ADVICE}", "time_format") from None
    return np.asarray(
        (times - pd.Timestamp(0, tz="UTC").as_unit("s")).dt.total_seconds(), np.float64
    )
