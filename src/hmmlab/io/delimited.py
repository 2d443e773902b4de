"""CSV, TSV and their like."""

import csv
import io
import itertools
import re

import numpy as np
import polars as pl

from hmmlab.display.words import counted
from hmmlab.errors import InputError
from hmmlab.io.layout import HEAD, find_separator, records
from hmmlab.io.sources import Dialect, Source
from hmmlab.io.tables import Hints, Table, headed_table
from hmmlab.quoting import quote

MOST_COLUMNS = 50_000


def head_of(content: bytes) -> bytes:
    """The first lines; fewer if they are long."""
    lines = io.BytesIO(content)
    return b"".join(line for i, line in enumerate(itertools.islice(lines, HEAD)) if i < 10 or lines.tell() < 2**20)


def read_csv(content: bytes, name: str, dialect: Dialect, hints: Hints) -> Table:
    """The table in UTF-8 text, with every cell as text."""
    skipped = dialect.skip or 0
    content = _after(content, skipped)
    separator = dialect.separator or find_separator(head_of(content), hints.columns) or "\x1f"
    if separator == " ":
        content = re.sub(rb"(?m)^ | $", b"", re.sub(rb"[ \t]+", b" ", content))
    mark, head = separator.encode(), head_of(content)
    starts, rows = zip(*records(head, separator), strict=True) if head else ((), ())
    if not head.strip(b',;|" \t\n') or not any(map(any, rows)):
        raise InputError(f"{name}: the file is empty")
    if (most := max(map(len, rows))) > MOST_COLUMNS:
        raise InputError(
            f"{name}: a row has {most:,} cells, and a table may have {MOST_COLUMNS:,}; "
            'if each line is a sequence, give format="text" and separator='
        )
    top, headed = hints.layout(rows, dialect)
    content, first = _after(content, starts[top]), skipped + starts[top] + 1
    if mark + b' "' in head:
        content = re.sub(re.escape(mark) + rb' +"', mark + b'"', content)
    width, widest = len(rows[top]), max(map(len, rows[top:]))
    if headed and separator != "," and all(len(row) == width + 1 and row[-1] for row in rows[top + 1 :][:20] if row):
        content, width = mark + content, width + 1  # R gives its row names no heading
    if widest > width and (not headed or not any(any(row[width:]) for row in rows[top:])):
        line, _, rest = content.partition(b"\n")
        content, width = b"".join([line, mark * (widest - width), b"\n", rest]), widest
    quoted = b'"' in content and (content.startswith(b'"') or mark + b'"' in content or b'\n"' in content)
    if width == 1 and quoted:  # "" is how a missing value is told from an empty line
        content = re.sub(rb'(?m)^""$', (dialect.missing or ["NA"])[0].encode().replace(b"\\", b"\\\\"), content)
    try:
        frame = pl.read_csv(
            content, has_header=False, infer_schema=False, separator=separator, quote_char='"' if quoted else None
        )
    except pl.exceptions.PolarsError as error:
        raise _malformed(content, separator, width, Source(name, first), error) from None
    lines = range(first, first + len(frame))
    if quoted and content.count(b"\n") > len(frame):
        breaks = frame.select(pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True))).to_series()
        lines = (breaks.cum_sum() - breaks).to_numpy() + np.asarray(lines)
    if not content.isascii() or any(blank in content for blank in {b" ", b"\t"} - {mark}):
        frame = frame.select(pl.all().str.strip_chars())
    decimal = "?" if separator == ";" else None
    table = headed_table(frame, Source(name, lines), headed, sum(map(any, rows[:top])), dialect.decimal, decimal)
    if width > 1 and frame[:, -1].has_nulls() and content.count(mark) < (width - 1) * len(frame):
        rows_seen = itertools.islice(records(content, separator), 100_000)
        short = next(((above, row) for above, row in rows_seen if any(row) and len(row) < width), None)
        if short and len(table.frame.columns) == width:
            table.notes.append(f"line {first + short[0]} has only {len(short[1])} of {width} cells")
    return table


def _after(content: bytes, lines: int) -> bytes:
    return content[sum(map(len, itertools.islice(io.BytesIO(content), lines))) :]


def _malformed(content: bytes, separator: str, width: int, start: Source, error: Exception) -> InputError:
    """Polars' errors have no line, so the standard library's reader looks for it."""
    try:
        for above, row in records(content, separator, strict=True):
            if len(row) > width:
                return InputError(
                    f"{start.name}, line {start.numbers + above}: there are {len(row)} cells, but the table has "
                    f"{counted(width, 'column')}; a cell that holds {quote(separator)} must be in quotes"
                )
    except csv.Error as cause:
        return InputError(
            f"{start.name}, line {start.numbers + cause.args[0]}: a cell's quotes are not closed, or text follows them"
        )
    stray = re.search(
        rb'[^"\n%s]"[^"]' % re.escape(separator.encode()), re.sub(rb'(?<![^\n,;\t|])"[^"\n]*"', b"", content)
    )
    if stray:
        line = start.numbers + stray.string.count(b"\n", 0, stray.start())
        return InputError(f"{start.name}, line {line}: a cell that holds a quote must itself be in quotes")
    return InputError(f"{start.name}: not a table: {str(error).splitlines()[0]}")
