"""CSV, Parquet and Excel files as tables of cells, with the line of each row."""

import csv
import io
import itertools
import re
import zipfile
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from hmmlab.columns import listing, quote
from hmmlab.display.words import counted
from hmmlab.errors import InputError
from hmmlab.io.layout import HEAD, Layout, Rows, find_layout, find_separator, key, records
from hmmlab.io.numbers import decimal_mark
from hmmlab.io.sources import Dialect, Source, remark, where
from hmmlab.io.text import limit

_CELL = 32  # bytes that an Excel cell takes while it is read


@dataclass(frozen=True)
class Table:
    frame: pl.DataFrame
    sources: Sequence[Source]
    headed: bool = True
    decimal: str | None = None  # as `numbers` takes it
    notes: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.sources[0].name

    def where(self, row: int) -> str:
        return where(self.sources, row)

    def find(self, name: str) -> str:
        """The column that a name stands for, whatever its case. A column with no name goes by its number."""
        columns = self.frame.columns
        matches = [name] if name in columns else [column for column in columns if key(column) == key(name)]
        if not matches and not self.headed and f"column {name}" in columns:
            return f"column {name}"
        if not matches:
            there = f"the columns are {listing(columns, 30)}" if self.headed else "the file seems to have no header"
            raise InputError(f"{self.name}: there is no column {quote(name)}; {there}")
        if len(matches) > 1 or f"{matches[0]} (2)" in columns:
            raise InputError(f"{self.name}: several columns are named {quote(name)}; rename all but one")
        return matches[0]

    def without(self, rows: pl.Series) -> "Table":
        """One file's table, without the rows that a mask marks."""
        (source,) = self.sources
        kept = source._replace(numbers=np.asarray(source.numbers)[~rows.to_numpy()])
        return replace(self, frame=self.frame.filter(~rows), sources=[kept])


@dataclass(frozen=True)
class Hints:
    """What helps to find the header."""

    columns: Collection[str] = ()  # keys
    symbols: Collection[str] = ()

    def layout(self, rows: Rows, dialect: Dialect) -> Layout:
        found = find_layout(rows, self.columns, self.symbols)
        first = next((i for i, row in enumerate(rows) if any(row)), 0)
        if dialect.skip is not None or (dialect.header is False and found.headed):
            found = Layout(first, found.headed)
        return found if dialect.header is None else Layout(found.top, dialect.header)


def head_of(content: bytes) -> bytes:
    """The first lines."""
    return b"".join(itertools.islice(io.BytesIO(content), HEAD))


def read_csv(content: bytes, name: str, dialect: Dialect, hints: Hints) -> Table:
    """The table in UTF-8 text, with every cell as text."""
    skipped = dialect.skip or 0
    content = _after(content, skipped)
    separator = dialect.separator or find_separator(head_of(content), hints.columns) or "\x1f"
    if separator == " ":
        content = re.sub(rb"(?m)^ | $", b"", re.sub(rb"[ \t]+", b" ", content))
    mark, head = separator.encode(), head_of(content)
    starts, rows = zip(*records(head, separator), strict=True) if head else ((), ())
    if not any(map(any, rows)):
        raise InputError(f"{name}: the file is empty")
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
    table = _headed(frame, Source(name, lines), headed, sum(map(any, rows[:top])), dialect.decimal, decimal)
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


def _headed(
    frame: pl.DataFrame, source: Source, headed: bool, titles: int, decimal: str | None, suspected: str | None = None
) -> Table:
    """The table under its first row's names, without the columns that have neither a name nor a value."""
    given = [cell or "" for cell in frame.row(0)] if headed else [""] * frame.width
    frame, source = frame.slice(headed), source._replace(numbers=source.numbers[headed:])
    columns: dict[str, pl.Series] = {}
    for name, cells in zip(given, frame, strict=True):
        if name or (cells != "").any():
            base = name or f"column {len(columns) + 1}"
            names = itertools.chain([base], (f"{base} ({n})" for n in itertools.count(2)))
            columns[next(name for name in names if name not in columns)] = cells
    frame = pl.DataFrame(columns)
    decimal = decimal or decimal_mark(filter(None, itertools.chain(*frame.head(HEAD).rows()))) or suspected
    return Table(frame, [source], headed, decimal, [f"skipped {counted(titles, 'title row')}"] * bool(titles))


def read_parquet(content: bytes, name: str, dialect: Dialect) -> Table:
    try:
        limit(8 * pl.scan_parquet(io.BytesIO(content)).select(pl.len()).collect().item(), name)
        frame = pl.read_parquet(io.BytesIO(content))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(f"{name}: the Parquet file is damaged: {str(error).splitlines()[0]}") from None
    frame = frame.with_columns(pl.col(pl.String, pl.Categorical, pl.Enum).cast(pl.String).str.strip_chars())
    return Table(frame, [Source(name, range(1, len(frame) + 1), "row")], decimal=dialect.decimal)


def read_excel(content: bytes, name: str, dialect: Dialect, hints: Hints) -> Table:
    """The sheet that was asked for, or the first with the wanted columns, or else the largest."""
    import fastexcel

    try:
        _check_size(content, name)
        book = fastexcel.read_excel(content)
        titles = [title for title in book.sheet_names if not dialect.sheet or key(title) == key(dialect.sheet)]
        if not titles:
            raise InputError(f"{name}: there is no sheet {quote(dialect.sheet)}; there are {listing(book.sheet_names)}")

        def load(title: str, dtypes: "fastexcel.DType") -> pl.DataFrame:
            return book.load_sheet(title, header_row=None, skip_rows=0, dtypes=dtypes).to_polars()[dialect.skip or 0 :]

        sheets = {title: load(title, "string").select(pl.all().str.strip_chars()) for title in titles}
        heads = {title: frame.head(HEAD).fill_null("").rows() for title, frame in sheets.items()}
        named = {title: len({key(c) for row in heads[title] for c in row} & {*hints.columns}) for title in titles}
        title = max(titles, key=lambda t: (named[t], 0 if named[t] else sheets[t].height * sheets[t].width))
        frame = pl.DataFrame(list(map(_exact, sheets[title], load(title, "float"))))
    except (fastexcel.FastExcelError, zipfile.BadZipFile, pl.exceptions.PanicException) as error:
        raise InputError(f"{name}: not an Excel workbook, or a damaged one: {str(error).splitlines()[0]}") from None
    if not any(map(any, heads[title])):
        raise InputError(f"{name}: the sheet {quote(title)} is empty")
    if others := [t for t in titles if t != title and named[t] == named[title] and sheets[t].width == frame.width]:
        remark(f"{name}: only the sheet {quote(title)} was read, not {listing(others)}; choose with sheet=")
    top, headed = hints.layout(heads[title], dialect)
    first = (dialect.skip or 0) + top + 1
    source = Source(
        f"{name}, sheet {quote(title)}" if len(titles) > 1 else name, range(first, first + len(frame) - top), "row"
    )
    return _headed(frame[top:], source, headed, sum(map(any, heads[title][:top])), dialect.decimal)


def _exact(text: pl.Series, floats: pl.Series) -> pl.Series:
    """A column as text. fastexcel rounds a number to nine decimals when it spells it."""
    rounded = (text.cast(pl.Float64, strict=False) != floats).fill_null(False)
    return (
        floats.cast(pl.String)
        .zip_with(rounded, text)
        .str.normalize("NFC")
        .str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", "$1")
    )


def _check_size(content: bytes, name: str) -> None:
    """A sheet is read as a full rectangle, so one stray cell in its far corner could take all the memory."""
    if not content.startswith(b"PK"):
        return
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        limit(sum(member.file_size for member in archive.infolist()), name)
        for member in archive.namelist():
            with archive.open(member) as stream:
                if corner := re.search(rb'<dimension ref="\w+:([A-Z]{1,3})(\d+)"', stream.read(4096)):
                    width = sum((letter - 64) * 26**i for i, letter in enumerate(reversed(corner[1])))
                    limit(_CELL * width * int(corner[2]), name)
