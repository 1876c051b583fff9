"""Dates as the seconds since 1970 that an import makes of them. A date with no time zone is in UTC."""

from __future__ import annotations

import datetime
from typing import Any, TypeAlias

import numpy as np

Time: TypeAlias = "float | str | datetime.date | np.datetime64"
"""A number as the dataset has its times, or a date."""


def seconds(time: Time) -> float:
    if not isinstance(time, str | datetime.date | np.datetime64):
        return float(time)
    moment = datetime.datetime.fromisoformat(str(time))
    return (moment if moment.tzinfo else moment.replace(tzinfo=datetime.UTC)).timestamp()


def dates_as_seconds(times: Any) -> Any:
    """Converts the dates of Python, NumPy or pandas. Anything else, such as numbers or a key, stays as it is."""
    kind = getattr(getattr(times, "dtype", None), "kind", None)
    if kind not in ("M", "O") and not isinstance(times, list | datetime.date):
        return times
    array = np.asarray(times)
    if array.dtype.kind == "M":
        return (array - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    if array.dtype.kind == "O" and all(isinstance(time, datetime.date) for time in array.flat):
        return np.reshape([seconds(time) for time in array.flat], array.shape)
    return times
