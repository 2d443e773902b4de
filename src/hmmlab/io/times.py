"""The column that orders a sequence, as numbers: dates never sort as text."""

import re

import numpy as np
import polars as pl

from hmmlab.arrays import Array
from hmmlab.errors import InputError
from hmmlab.io.numbers import NotNumberError, Place, numbers
from hmmlab.quoting import quote

_CLOCKS = ["", " %H:%M:%S%.f", "T%H:%M:%S%.f", "T%H:%M:%S%.f%#z", " %H:%M:%S%.f%#z", " %H:%M:%S%.f %#z", " %H:%M"]
_CLOCKS += ["T%H:%M", "T%H:%M%#z", " %I:%M %p", " %I:%M:%S %p", " %H:%M:%S%.f UTC"]
_SHAPES = {  # a date's shape, in which \1 is its separator, and its readings
    r"\d{4}([-/.])\d\d?\1\d\d?": ["%Y_%m_%d"],
    r"\d{4}([-/])\d\d?$": ["%Y_%m"],
    r"\d\d?([-/])\d{4}$": ["%m_%Y"],
    r"\d\d?(\.)\d\d?\.\d{4}": ["%d.%m.%Y"],
    r"\d\d?([-/])\d\d?\1\d{4}": ["%d_%m_%Y", "%m_%d_%Y"],
    r"\d\d?([-/.])\d\d?\1\d\d": ["%d_%m_%y", "%m_%d_%y", "%y_%m_%d"],
    r"\d\d?([- ])[A-Za-z]+\1\d{4}": ["%d_%B_%Y"],
    r"\d\d?([- ])[A-Za-z]+\1\d\d": ["%d_%B_%y"],
    r"[A-Za-z]+( )\d\d?, \d{4}": ["%B %d, %Y"],
    r"[A-Za-z]+([- .])\d{4}$": ["%B_%Y"],
}
_PRESETS = {"dmy": "%d", "mdy": "%m", "ymd": "%y"}
_COUNTED = r"^(\d{4})?(\D+)(\d{1,9})$"  # "day 3", "t10", "2024Q1", "2024-W05"


def times(cells: pl.Series, place: Place, decimal: str | None, dates: str | None, *, exact: bool = False) -> Array:
    """Numbers, or datetime64 for dates.

    Args:
        dates: "dmy", "mdy", "ymd" or a strftime format.
        exact: Whether dates with two readings are an error even if both sort alike.
    """
    if cells.dtype.is_temporal():
        result = cells.to_physical() if cells.dtype == pl.Time else cells
    elif cells.dtype.is_numeric() or cells.has_nulls():
        result = cells
    else:
        result = _parsed(cells.cast(pl.String), place, decimal, dates, exact)
    if (result := result.fill_nan(None) if result.dtype.is_float() else result).has_nulls():
        raise InputError(f"{place(result.is_null().arg_true()[0])}: there is no value to order the row by")
    return (result.cast(pl.Float64) if result.dtype.is_decimal() else result).to_numpy()


def _parsed(text: pl.Series, place: Place, decimal: str | None, dates: str | None, exact: bool) -> pl.Series:
    first, failure = text[0], 0
    if dates and dates not in _PRESETS:
        readings = [dates]
    elif re.match(r"\d\d?:\d\d", first):
        return _dates("2000-01-01 " + text, ["%Y-%m-%d"], place, text, exact)
    else:
        shape = next(filter(None, (re.match(pattern, first) for pattern in _SHAPES)), None)
        readings = [form.replace("_", shape[1]) for form in _SHAPES[shape.re.pattern]] if shape else []
        if dates and len(readings) > 1:
            readings = [form for form in readings if form.startswith(_PRESETS[dates])] or readings
    if readings and not (re.match(_COUNTED, first) and _read(text.head(1), readings[0]).has_nulls() and not dates):
        return _dates(text, readings, place, text, exact)
    try:
        return numbers(text, place, decimal)
    except NotNumberError:
        if first[:1].isdigit() and not re.match(_COUNTED, first) and re.fullmatch(r"[\d.,]+", first):
            raise
    if re.match(_COUNTED, first):
        year, word, count = text.str.extract_groups(_COUNTED).struct.unnest()
        if (same := word.eq_missing(word[0])).all():
            return year.cast(pl.Int64).fill_null(0) * 10**9 + count.cast(pl.Int64)
        failure = (~same).arg_true()[0]
    raise _unreadable(text, failure, place)


def _unreadable(text: pl.Series, row: int, place: Place) -> InputError:
    like = f" like {quote(text[0])}" * (row > 0)
    return InputError(
        f"{place(row)}: {quote(text[row])} is not a number or a date{like}, so the rows cannot be ordered by it; "
        'give the format of its dates, as in dates="%d/%m/%Y"'
    )


def _read(text: pl.Series, form: str) -> pl.Series:
    """Microseconds, or null. Rows may differ in how they give the time of day, and in whether they do."""
    result = pl.repeat(None, len(text), dtype=pl.Int64, eager=True)
    for clock in _CLOCKS if not re.search("%[HIT]", form) else [""]:
        if len(left := result.is_null().arg_true()) and (not clock or ":" in text[left[0]]):
            try:
                stamps = text.gather(left).str.to_datetime(form + clock, time_unit="us", time_zone="UTC", strict=False)
            except pl.exceptions.PolarsError as error:
                raise InputError(f"{quote(form)} is not a format of dates: {str(error).splitlines()[0]}") from None
            result = result.scatter(left, stamps.to_physical())
    return result


def _dates(text: pl.Series, readings: list[str], place: Place, shown: pl.Series, exact: bool) -> pl.Series:
    results = {form: _read(text, form) for form in readings}
    whole = {form: result for form, result in results.items() if not result.has_nulls()}
    if not whole:
        raise _unreadable(shown, max(result.is_null().arg_true()[0] for result in results.values()), place)
    (form, result), *others = whole.items()
    for other_form, other in others:
        if len(differs := np.flatnonzero(result != other if exact else result.rank("dense") != other.rank("dense"))):
            row = int(next((r for r in differs[:1000].tolist() if result[r] != other[r]), differs[0]))
            names = [next(name for name, code in _PRESETS.items() if f.startswith(code)) for f in (form, other_form)]
            raise InputError(
                f"{place(row)}: {quote(shown[row])} could be read two ways, which order the rows differently: "
                f'give dates="{names[0]}" or dates="{names[1]}"'
            )
    return result.cast(pl.Datetime("us"))
