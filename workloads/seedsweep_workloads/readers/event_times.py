"""Which of a log's dropped columns tell when its events happened."""

import re
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pandas as pd

from seedsweep.interface import UserError
from seedsweep_workloads.numerics.arrays import Floats
from seedsweep_workloads.readers.raw_table import RawTable
from seedsweep_workloads.readers.roles import USUAL_NAMES
from seedsweep_workloads.readers.times import read_times

TIME_NAMES = [*USUAL_NAMES["time"], "ts", "datetime", "event_time", "created_at"]

# Words that mark a name as a time's. "time" isn't one, since a `dwell_time` follows the action.
_WORDS = {"date", "datetime", "day", "dt", "epoch", "hour", "month", "timestamp", "ts", "week"}
_DATE = r"(\d{1,4}[-/. ](?:\d{1,2}|[A-Za-z]{3,9})[-/. ]\d{2,4})"
_EARLIEST_UNIX_TIME = 5e8  # in 1985


def read_event_times(
    table: RawTable, columns: Iterable[int], decimal: str | None
) -> dict[int, Floats]:
    """Returns the times in each of these columns that seems to hold times of events.

    A column with gaps needs a usual name, since one such as `purchase_date` follows the action.
    """
    usual = table.named(TIME_NAMES)
    found = {}
    for column in columns:
        words = {word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+", table.names[column])}
        is_clearly_time = column in usual or words & _WORDS or re.match(_DATE, table.cell(column))
        if not (is_clearly_time or "time" in words):
            continue
        if column not in usual and table.is_missing(column).any():
            continue
        times = _read_leniently(table, column, decimal)
        if np.isfinite(times).any() and (is_clearly_time or times.min() > _EARLIEST_UNIX_TIME):
            found[column] = times
    return found


def _read_leniently(table: RawTable, column: int, decimal: str | None) -> Floats:
    """Returns the times, or if they are ambiguous, a guess at their days.

    The guess may put some days out of order. That will do, since they are only groups in which to
    count actions.
    """
    for time_format in None, "unix":
        with suppress(UserError):
            return read_times(table, column, time_format, decimal)
    text = table.text(column)
    day_of_value, days = pd.factorize(text.values.str.extract(_DATE)[0], use_na_sentinel=False)
    dates = pd.to_datetime(days, format="mixed", errors="coerce")
    seconds = np.asarray((dates - pd.Timestamp(0)).total_seconds(), np.float64)
    return seconds[day_of_value[text.codes]]
