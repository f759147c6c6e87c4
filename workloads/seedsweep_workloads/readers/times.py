"""A column of times, as numbers in their order, never guessing between day and month."""

import re
import warnings

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from seedsweep.interface import UserError
from seedsweep_workloads.arrays import Floats
from seedsweep_workloads.readers.numbers import read_numbers
from seedsweep_workloads.readers.sheet import MISSING, Sheet

_ADVICE = "Say how the times are written, such as time_format: '%d/%m/%Y %H:%M'."
_UNIX_SECONDS = 1e8, 5e9  # 1973 to 2128


def read_times(sheet: Sheet, column: int, time_format: str | None, decimal: str | None) -> Floats:
    """NaN where the cell is missing."""
    if time_format in (None, "number", "unix") and (
        found := read_numbers(sheet, [column], decimal)
    ):
        return _from_numbers(sheet, column, found[column].values, time_format)
    text = sheet.text(column)
    cells, present = text.values, ~text.values.str.lower().isin(MISSING).to_numpy()
    if time_format and re.fullmatch("(%[dmY]){3}", time_format):
        cells = cells.str.zfill(8)  # a spreadsheet drops a leading zero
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
    """They are in their order, unless they mix units, or are dates that start with the day."""
    low, high = np.nanmin(times), np.nanmax(times)
    if time_format == "number":
        return times
    if time_format == "unix" or (low > _UNIX_SECONDS[0] and high > 20 * low):
        seconds = times.copy()
        for _ in "milli", "micro", "nano":
            seconds[seconds > _UNIX_SECONDS[1]] /= 1000
        if time_format:
            return seconds
        if _UNIX_SECONDS[0] < np.nanmin(seconds):
            sheet.refuse(
                column,
                times > 20 * low,
                f"{{cell}} seems to be in a finer unit than {low:.0f}. Add 'time_format: unix' to "
                "bring Unix times to seconds, or 'time_format: number' to order them as they are.",
            )
    if low >= 1_01_00 and high <= 31_12_2100:
        year, width = ("%Y", 8) if high > 31_12_99 else ("%y", 6)
        cells = pd.Series(np.unique(times[times > 0]).astype(int)).astype("str").str.zfill(width)
        orders = f"{year}%m%d", f"%d%m{year}", f"%m%d{year}"
        is_date = [all(np.abs(_parse(cells, each)) < _UNIX_SECONDS[1]) for each in orders]
        if any(is_date[1:]) and not is_date[0]:
            order = orders[is_date.index(True)]
            sheet.refuse(
                column,
                ~np.isnan(times),
                f"{{cell}} seems to be a date, which is out of order as a number. Add time_format: "
                f"'{order}' or the like, or 'time_format: number'.",
            )
    return times


def _parse(cells: pd.Series, time_format: str) -> Floats:
    try:
        times = pd.to_datetime(cells, format=time_format, errors="coerce", utc=True)
    except ValueError as error:
        raise UserError(f"{error}. {_ADVICE}", "time_format") from None
    return np.asarray(
        (times - pd.Timestamp(0, tz="UTC").as_unit("s")).dt.total_seconds(), np.float64
    )
