"""Cells as numbers, however their decimals and thousands are marked."""

import re
from collections.abc import Callable, Iterable, Sequence

import polars as pl

from hmmlab.errors import InputError
from hmmlab.quoting import quote

MISSING: tuple[str, ...] = ("NA", "N/A", "n/a", "N/a", "n.a.", "#N/A", "<NA>", "NaN", "nan", "NAN", "NULL", "null")
MISSING += ("#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!")
"""What stands for a missing value, as a symbol or as a number."""
_NO_NUMBER = ("-", "--", "?", ".", "..", "na", "none", "None", "missing")  # could be symbols, but never numbers
_TRUTH = {"true": "1", "false": "0", "yes": "1", "no": "0"}
_GROUPED = r"^[-+]?[1-9]\d{0,2}(?:[%s]\d{3})+(?:[%s]\d*)?$"
_EITHER = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"  # 1,234 and 1.234 each have two readings
_HEAD = 100  # cells that show how a column is spelt
_LONG = 2**18  # cells

Place = Callable[[int], str]


class NotNumberError(InputError):
    """A cell that no spelling of a number explains."""


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark of the first number that shows which it is."""
    marked = (re.fullmatch(r"[-+]?\d*(?:[., ]\d{3})*([.,])\d+(?:[eE][-+]?\d+)?", cell) for cell in cells)
    return next((m[1] for m in marked if m and m[0].count(m[1]) == 1 and not re.match(_EITHER, m[0])), None)


def numbers(
    cells: pl.Series, place: Place, decimal: str | None = None, missing: Sequence[str] | None = None
) -> pl.Series:
    """Whole numbers or floats, with nulls where they are missing.

    Args:
        decimal: The file's decimal mark, for a column that does not show its own. "?" if it may well be a comma.
    """
    if cells.dtype == pl.Boolean or cells.dtype.is_numeric():
        plain = cells.dtype.is_integer() or cells.dtype == pl.Boolean
        result = cells.cast(pl.Int64 if plain else pl.Float64, strict=False)
        markers = pl.Series(missing or [], dtype=pl.String).cast(result.dtype, strict=False).drop_nulls()
        return result.replace(markers.unique(), None) if len(markers) else result
    if cells.dtype.is_temporal() or cells.dtype.is_nested() or cells.dtype == pl.Binary:
        raise NotNumberError(f"{place(0)}: the column holds {cells.dtype}, not numbers")
    text = cells.cast(pl.String)
    if missing:
        text = _without(text, missing)
    if (cast := _cast(text, floats=decimal not in (",", "?"))) is not None:
        return cast
    text = _without(text, ["", *(MISSING + _NO_NUMBER if missing is None else ())])
    if (cast := _cast(text, floats=decimal not in (",", "?"))) is not None:
        return cast
    if text.head(_HEAD).drop_nulls().str.to_lowercase().is_in(list(_TRUTH)).all():
        text = text.str.to_lowercase().replace(_TRUTH)
    text = text.str.normalize("NFKC").str.replace("\N{MINUS SIGN}", "-", literal=True)
    text, percent = _bare(text)
    text = _ungrouped(text, " '\N{RIGHT SINGLE QUOTATION MARK}", ".,")
    mark = _own_mark(text, place, decimal)
    text = _ungrouped(text, "," if mark == "." else ".", mark)
    if mark == ",":  # a point that is left marks neither thousands nor decimals
        text = text.str.replace(".", "!", literal=True).str.replace(",", ".", literal=True)
    if (cast := _cast(text, floats=True)) is None:
        row = (text.cast(pl.Float64, strict=False).is_null() & text.is_not_null()).arg_true()[0]
        among = " among numbers with decimal commas" * (mark == ",")
        raise NotNumberError(f"{place(row)}: {quote(cells[row])} is not a number{among}")
    return (cast / 100).zip_with(percent, cast.cast(pl.Float64)) if percent.any() else cast


def converted(cells: pl.Series, dtype: "pl.DataType | type[pl.DataType]") -> pl.Series:
    """The cells in another type, or null. A query shares them out among the threads, but is slow to start."""
    if len(cells) < _LONG:
        return cells.cast(dtype, strict=False)
    return cells.to_frame().lazy().select(pl.first().cast(dtype, strict=False)).collect(engine="streaming").to_series()


def _without(text: pl.Series, markers: Sequence[str]) -> pl.Series:
    return pl.select(pl.when(~text.is_in(list(markers))).then(text).alias(text.name)).to_series()


def _bare(text: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Without a currency's sign or a percent sign, and with a loss's minus in front. Also, which were percentages."""
    if len(signs := text.head(_HEAD).str.extract(r"(\p{Sc})").drop_nulls()):
        sign = pl.escape_regex(signs[0])
        text = text.str.replace(f"^([-+(]?){sign} ?", "$1").str.replace(f" ?{sign}(\\)?)$", "$1")
    if (text.str.starts_with("(") | text.str.ends_with("-")).any():
        text = text.str.replace(r"^\((\d[\d., ]*%?)\)$|^(\d[\d., ]*)-$", "-$1$2")
    percent = text.str.ends_with("%").fill_null(False)
    return text.str.replace(r"(\d) ?%$", "$1") if percent.any() else text, percent


def _cast(text: pl.Series, *, floats: bool) -> pl.Series | None:
    for dtype in (pl.Int64, pl.Float64)[: 1 + floats]:
        for cells in (text.head(_HEAD), text):  # most wrong guesses show at once
            if (result := converted(cells, dtype)).null_count() > cells.null_count():
                break
        else:
            return result
    return None


def _ungrouped(text: pl.Series, marks: str, decimal: str) -> pl.Series:
    """Without the marks between thousands."""
    grouped = text.str.contains(_GROUPED % (marks, decimal)).fill_null(False)
    return text.str.replace_all(f"[{marks}]", "").zip_with(grouped, text) if grouped.any() else text


def _own_mark(text: pl.Series, place: Place, decimal: str | None) -> str:
    marked = text.str.contains("[.,]").fill_null(False)
    doubtful = text.str.contains(_EITHER).fill_null(False)
    clear = text.filter(marked & ~doubtful).head(_HEAD).to_list()
    if mark := decimal_mark(clear) or (decimal if decimal in (".", ",") else None):
        return mark
    if several := next((cell for cell in clear if re.match(_GROUPED % (".,", "!"), cell)), None):
        return "," if "." in several else "."
    if not doubtful.any():
        return "."
    row = doubtful.arg_true()[0]
    if "." in text[row] and marked.sum() == text.count():  # three decimals throughout
        return "."
    raise InputError(
        f'{place(row)}: {quote(text[row])} may have thousands or decimals; give decimal="." or decimal=","'
    )
