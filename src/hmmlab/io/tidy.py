"""Takes out of a table the rows that are not data: empty ones, repeated headers, units, totals and notes."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from hmmlab.display.words import counted
from hmmlab.io.layout import HEAD, is_typed, key
from hmmlab.io.numbers import MISSING
from hmmlab.io.sources import remark
from hmmlab.io.tables import Table
from hmmlab.quoting import quote

_TOTAL = r"(?i)^((grand |sub-? ?)?totals?\b.{0,20}|.+ total|sum|summe|gesamt|totaal|totale|average|mean):?$"
_NOTE = r"[`#*]|Source|Note"
_SUBHEADERS = 3  # rows of units and the like, at most; pandas writes one for each level of its columns
_FOOT = 20  # rows of notes below the data, at most


def tidy(table: Table, symbols: Collection[str]) -> Table:
    """One file's rows of data. Rows that begin with one of the `symbols` are data, whatever they look like."""
    table = _without_empty(table) if table.frame.width else table
    table = _without_totals(_without_headers(table, symbols), symbols) if len(table.frame) > 1 else table
    for _ in range(_SUBHEADERS):
        if len(table.frame) <= 2 or table is (table := _without_units(table, symbols)):
            break
    return _without_footnotes(table, symbols) if len(table.frame) > 2 else table


def _without_empty(table: Table) -> Table:
    frame = table.frame
    blank = _blank(frame[:, 0])
    for cells in frame.get_columns()[1:]:
        if blank.any():
            blank &= _blank(cells)
    if not blank.any():
        return table
    data = (~blank).arg_true()
    if len(data) and (inner := data[-1] + 1 - len(data)):
        table.notes.append(f"skipped {counted(inner, 'empty row')}")
    return table.without(blank)


def _blank(cells: pl.Series) -> pl.Series:
    return (cells == "").fill_null(True)


def _without_headers(table: Table, symbols: Collection[str]) -> Table:
    """Files that were joined end to end each bring their header."""
    top = table.frame[0, 0]
    lone = (
        not table.headed and table.frame.width == 1 and top not in MISSING and top not in symbols and not is_typed(top)
    )
    if lone and len(top) > 1 and (table.frame[:, 0] == top).sum() <= len(table.frame) / 20:
        remark(
            f"{table.where(0)}: {quote(top)} comes again, so it was read as data; if it is a header, give header=True"
        )
    if not table.headed or not (same := table.frame[:, 0].eq_missing(table.frame.columns[0])).any():
        return table
    for cells in table.frame:
        same &= cells.eq_missing(cells.name)
    if same.any():
        remark(f"{table.where(same.arg_true()[0])}: skipped {counted(int(same.sum()), 'repeat')} of the header")
    return table.without(same)


def _typed(cells: Sequence[object]) -> bool:
    """Whether they are nearly all numbers or dates."""
    filled = [cell for cell in cells if isinstance(cell, str) and cell and cell not in MISSING]
    return sum(map(is_typed, filled)) > 0.6 * len(filled)


def _without_totals(table: Table, symbols: Collection[str]) -> Table:
    first = table.frame[:, 0]
    typed = _typed(first.head(HEAD).to_list())
    if typed and not (first >= "A").any():
        return table
    cells = first.unique() if first.head(HEAD).n_unique() < HEAD / 10 else first  # whichever is quicker to search
    if not (words := set(cells.filter(cells.str.contains(_TOTAL))).difference(symbols)):
        return table
    totals = first.is_in(list(words)).fill_null(False)
    rows = totals.arg_true()
    place = f"{table.where(rows[0])}: {quote(first[rows[0]])}"
    if typed or (rows[0] == len(first) - len(rows) and len(rows) == len(words)):
        remark(f"{place} begins a row of totals; skipped {counted(len(rows), 'such row')}")
        return table.without(totals)
    if len(rows) <= len(first) / 4:
        remark(f"{place} may begin a row of totals, but was read as data; if it does, take such rows out")
    return table


def _without_units(table: Table, symbols: Collection[str]) -> Table:
    """A first row with no digit, above columns of numbers, and with nothing that the other rows have."""
    columns = [cells.to_list() for cells in table.frame[:HEAD, :HEAD]]
    if not table.headed or any(top in symbols or (top and top in rest) for top, *rest in columns):
        return table
    tops = [top for top, *rest in columns if _typed(rest)]
    if not set(tops) - {None, "", *MISSING} or any(re.search(r"\d", top or "") for top in tops):
        return table
    remark(f"{table.where(0)}: skipped a row with no numbers, taken for the columns' units")
    return table.without(pl.Series(np.arange(len(table.frame)) == 0))


def _without_footnotes(table: Table, symbols: Collection[str]) -> Table:
    frame, count = table.frame, 0
    while count < min(_FOOT, len(frame) - 1) and frame.width > 1:
        first, *rest = frame.row(-1 - count)
        if any(rest) or first in MISSING or first in symbols:
            break
        if not re.match(r"[^\d+.-]\D" if _typed(frame[:HEAD, 0].to_list()) else _NOTE, first):
            break
        count += 1
    if count:
        remark(f"{table.where(len(frame) - count)}: skipped {counted(count, 'row')} of notes below the table")
        table = table.without(pl.Series(np.arange(len(frame)) >= len(frame) - count))
    if frame.width > 1 and not table.frame[-1, 0] and _blank(table.frame[:, 0]).sum() == 1:
        remark(f"{table.where(len(table.frame) - 1)} has an empty first cell; if it is a row of totals, take it out")
    return table


def joined(tables: Sequence[Table]) -> Table:
    """Several files' rows, under the first file's spelling of each column."""
    if len(tables) == 1:
        return tables[0]
    names: dict[str, str] = {}
    for table in tables:
        names = {key(name): name for name in table.frame.columns} | names
    frames = [
        table.frame.rename(lambda name: names[key(name)])
        if len(set(map(key, table.frame.columns))) == table.frame.width
        else table.frame
        for table in tables
    ]
    marks = {table.decimal for table in tables} - {None}
    return replace(
        tables[0],
        frame=pl.concat(frames, how="diagonal_relaxed"),
        sources=[table.sources[0] for table in tables],
        decimal=marks.pop() if len(marks) == 1 else "?" if marks else None,
        notes=[f"{table.name}: {note}" for table in tables for note in table.notes][:5],
    )
