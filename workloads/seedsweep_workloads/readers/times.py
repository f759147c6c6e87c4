"""A column of times, as numbers in their order, never guessing between day and month."""

import re
import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.tseries.api import guess_datetime_format

from seedsweep.interface import UserError
from seedsweep_workloads.numerics.arrays import Floats
from seedsweep_workloads.readers.cells import MISSING, as_text, is_among
from seedsweep_workloads.readers.numbers import read_numbers
from seedsweep_workloads.readers.raw_table import RawTable

_ADVICE = "Say how the times are written, such as time_format: '%d/%m/%Y %H:%M'."
_LAST_SECOND = 5e9  # of Unix time, in 2128
_SAMPLE_ROWS = 2_000
# Each has a format of dates that sorts as numbers do, and then the look-alikes that don't.
_DATES_AS_NUMBERS = [
    ("%y%m%d", "%d%m%y", "%m%d%y"),
    ("%Y.%m", "%m.%Y"),
    ("%Y%m%d", "%d%m%Y", "%m%d%Y"),
    ("%Y%m%d%H%M", "%d%m%Y%H%M", "%m%d%Y%H%M"),
    ("%Y%m%d%H%M%S", "%d%m%Y%H%M%S", "%m%d%Y%H%M%S"),
]


def read_times(
    table: RawTable, column: int, time_format: str | None, decimal: str | None
) -> Floats:
    """Returns numbers that sort as the times do, with NaN where the cell is missing."""
    cells = table.cells[column]
    if pa.types.is_timestamp(cells.type):
        ticks_per_second = np.timedelta64(1, "s") / np.timedelta64(1, cells.type.unit)
        return np.asarray(cells.cast(pa.int64()).to_numpy() / ticks_per_second)
    may_be_numbers = time_format in (None, "number", "unix")
    if not (may_be_numbers and (numbers := read_numbers(table, [column], decimal))):
        return _from_text(table, column, time_format)
    times = numbers[column].values
    if time_format == "unix":
        return _in_seconds(times)
    if time_format is None:
        _refuse_mixed_units(table, column, times)
        _refuse_dates_out_of_order(table, column, times)
    return times


def _from_text(table: RawTable, column: int, time_format: str | None) -> Floats:
    """Returns Unix times. Raises unless the formats that fit every cell all agree."""
    text = table.text(column)
    is_present = ~is_among(text.values, MISSING)
    readings = [_parse(text.values, time_format or "ISO8601")]
    if not time_format and np.isnan(readings[0][is_present]).any():
        formats = _guess_formats(text.values[is_present].iloc[0])
        readings += [_parse(text.values, each) for each in formats]

    failures = [is_present & np.isnan(times) for times in readings]
    unread = text.rows_where(min(failures, key=np.count_nonzero))
    table.refuse(column, unread, f"{{cell}} can't be read as a time. {_ADVICE}")
    complete = [times for times, failed in zip(readings, failures, strict=True) if not failed.any()]
    ambiguous = text.rows_where(is_present & (complete[0] != complete[-1]))
    table.refuse(column, ambiguous, f"{{cell}} could have the day or the month first. {_ADVICE}")
    return complete[0][text.codes]


def _guess_formats(example: str) -> list[str]:
    """Returns the formats that the example could have, with the month first and the day first."""
    # pandas finds the format of a twelve-hour clock only in the morning.
    example = re.sub(r"(?i)\d+((:\d\d)+ ?)[ap]m\b", r"01\1AM", example)
    with warnings.catch_warnings(action="ignore"):  # that the example has the other order
        formats = [guess_datetime_format(example, dayfirst) for dayfirst in (False, True)]
    return [each for each in formats if each]


def _in_seconds(unix_times: Floats) -> Floats:
    times = unix_times.copy()
    for _ in "milli", "micro", "nano":
        times[times > _LAST_SECOND] /= 1000
    return times


def _refuse_mixed_units(table: RawTable, column: int, times: Floats) -> None:
    """Raises if the numbers fall in two groups far apart, as seconds and milliseconds do."""
    low = times.min(initial=np.inf, where=times > 1e4)
    is_wide = np.nanmax(times) > max(100 * low, 1e8)
    if is_wide and not np.any((times > 10 * low) & (times < 100 * low)):
        table.refuse(
            column,
            times > 10 * low,
            f"{{cell}} seems to be in a finer unit than {low:.0f}. Add 'time_format: unix' to "
            "bring Unix times to seconds, or 'time_format: number' to order them as they are.",
        )


def _refuse_dates_out_of_order(table: RawTable, column: int, times: Floats) -> None:
    """Raises if the numbers are dates that end in the year, such as 01112019."""
    rows = np.flatnonzero(times > 0)
    sample = as_text(table.cells[column].take(rows[:: 1 + len(rows) // _SAMPLE_ROWS])).to_pandas()
    for sortable, *others in _DATES_AS_NUMBERS:
        fitting = [each for each in (sortable, *others) if _are_dates(sample, each)]
        if fitting and sortable not in fitting:
            table.refuse(
                column,
                times > 0,
                f"{{cell}} seems to be a date, which is out of order as a number. Add time_format: "
                f"'{fitting[0]}' or the like, or 'time_format: number'.",
            )


def _are_dates(texts: pd.Series, time_format: str) -> bool:
    is_long_enough = texts.str.len() >= _width(time_format) - 1  # a leading zero may be lost
    if texts.empty or not all(is_long_enough):
        return False
    return all(abs(_parse(texts, time_format)) < _LAST_SECOND)


def _width(time_format: str) -> int:
    """Returns how many characters a date has, in a format of digits."""
    return len(time_format) + 2 * time_format.count("%Y")


def _parse(texts: pd.Series, time_format: str) -> Floats:
    """Returns Unix times, with NaN for a text that doesn't fit the format."""
    if re.fullmatch("(%[dmyYHMS])+", time_format):
        texts = texts.str.zfill(_width(time_format))  # a spreadsheet drops a leading zero
    try:
        times = pd.to_datetime(texts, format=time_format, errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise UserError(f"{error}. {_ADVICE}", "time_format") from None
    since_1970 = times - pd.Timestamp(0, tz="UTC").as_unit("s")
    return np.asarray(since_1970.dt.total_seconds(), np.float64)
