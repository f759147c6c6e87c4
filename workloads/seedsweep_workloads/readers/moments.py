"""Which of a log's dropped columns tell when its events happened."""

import re
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pandas as pd

from seedsweep.interface import UserError
from seedsweep_workloads.numerics.arrays import Floats
from seedsweep_workloads.readers.roles import USUAL_NAMES
from seedsweep_workloads.readers.sheet import Sheet
from seedsweep_workloads.readers.times import read_times

TIME_NAMES = [*USUAL_NAMES["time"], "ts", "datetime", "event_time", "created_at"]

# Not "time", since a `dwell_time` follows from the choice.
_WORDS = {"date", "datetime", "day", "dt", "epoch", "hour", "month", "timestamp", "ts", "week"}
_DATE = r"(\d{1,4}[-/. ](?:\d{1,2}|[A-Za-z]{3,9})[-/. ]\d{2,4})"
_UNIX_TIMES = 5e8  # and up


def read_moments(sheet: Sheet, columns: Iterable[int], decimal: str | None) -> dict[int, Floats]:
    """One with gaps needs a usual name, since a `purchase_date` follows from the choice too."""
    usual, found = sheet.named(TIME_NAMES), {}
    for column in columns:
        words = set(map(str.lower, re.findall("[A-Z]?[a-z]+|[A-Z]+", sheet.names[column])))
        is_named = column in usual or bool(words & _WORDS)
        is_dated = bool(re.match(_DATE, sheet.cell(column)))
        if column in usual or (
            (is_named or is_dated or "time" in words) and not sheet.is_missing(column).any()
        ):
            times = _read(sheet, column, decimal)
            if np.isfinite(times).any() and (is_named or is_dated or times.min() > _UNIX_TIMES):
                found[column] = times
    return found


def _read(sheet: Sheet, column: int, decimal: str | None) -> Floats:
    """Days will do, even with some out of order: they are only groups in which to count actions."""
    for time_format in None, "unix":
        with suppress(UserError):
            return read_times(sheet, column, time_format, decimal)
    text = sheet.text(column)
    codes, days = pd.factorize(text.values.str.extract(_DATE)[0], use_na_sentinel=False)
    times = pd.to_datetime(days, format="mixed", errors="coerce")
    return np.asarray((times - pd.Timestamp(0)).total_seconds(), np.float64)[codes[text.codes]]
