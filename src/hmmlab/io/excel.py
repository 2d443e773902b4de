"""Excel workbooks."""

import io
import re
import zipfile
import zlib

import polars as pl

from hmmlab.errors import InputError
from hmmlab.io.layout import HEAD, key
from hmmlab.io.sources import Dialect, Source, remark
from hmmlab.io.tables import Hints, Table, headed_table
from hmmlab.io.text import limit
from hmmlab.quoting import listing, quote

_BAD_ARCHIVE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)  # what zipfile raises
_CELL = 32  # bytes that an Excel cell takes while it is read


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
    except InputError:
        raise
    except (fastexcel.FastExcelError, pl.exceptions.PanicException, *_BAD_ARCHIVE) as error:
        cause = str(error).partition("\n")[0] or "it ends too soon"
        raise InputError(f"{name}: not an Excel workbook, or a damaged one: {cause}") from None
    if not any(map(any, heads[title])):
        raise InputError(f"{name}: the sheet {quote(title)} is empty")
    if others := [t for t in titles if t != title and named[t] == named[title] and sheets[t].width == frame.width]:
        remark(f"{name}: only the sheet {quote(title)} was read, not {listing(others)}; choose with sheet=")
    top, headed = hints.layout(heads[title], dialect)
    first = (dialect.skip or 0) + top + 1
    source = Source(
        f"{name}, sheet {quote(title)}" if len(titles) > 1 else name, range(first, first + len(frame) - top), "row"
    )
    return headed_table(frame[top:], source, headed, sum(map(any, heads[title][:top])), dialect.decimal)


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
        if not any(member.lower().startswith(("xl/", "content.xml")) for member in archive.namelist()):
            raise InputError(f"{name}: this is a zip archive, not a workbook; unpack it")
        limit(sum(member.file_size for member in archive.infolist()), name)
        for member in archive.namelist():
            with archive.open(member) as stream:
                if corner := re.search(rb'<dimension ref="\w+:([A-Z]{1,3})(\d+)"', stream.read(4096)):
                    width = sum((letter - 64) * 26**i for i, letter in enumerate(reversed(corner[1])))
                    limit(_CELL * width * int(corner[2]), name)
