"""`read`: from files to sequences."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from typing import Any

import polars as pl

from hmmlab import checks
from hmmlab.errors import InputError
from hmmlab.files import PathLike
from hmmlab.io.compression import ending_of
from hmmlab.io.data import Data
from hmmlab.io.delimited import head_of, read_csv
from hmmlab.io.excel import read_excel
from hmmlab.io.layout import find_layout, find_separator, key, records
from hmmlab.io.long import read_long
from hmmlab.io.request import Request
from hmmlab.io.sources import Dialect
from hmmlab.io.tables import Hints, Table, read_parquet
from hmmlab.io.text import as_utf8, name_of, read_bytes
from hmmlab.io.tidy import tidy
from hmmlab.io.tokens import read_tokens
from hmmlab.io.wide import read_wide
from hmmlab.model import HMM
from hmmlab.quoting import quote

FORMATS = ("csv", "tsv", "parquet", "xlsx", "fasta", "fastq", "text")

_SIGNATURES = {b"PAR1": "parquet", b"PK\x03\x04": "xlsx", b"\xd0\xcf\x11\xe0": "xlsx"}
_ENDINGS = {".csv": "csv", ".tsv": "csv", ".tab": "csv", ".parquet": "parquet", ".fq": "fastq", ".fastq": "fastq"}
_ENDINGS |= dict.fromkeys([".fa", ".fasta", ".fna", ".faa", ".ffn", ".fas"], "fasta")
_KINDS = {"fasta": "records", "fastq": "records", "text": "text"}  # the others are tables


def read(
    files: PathLike | Iterable[Any],
    *,
    model: HMM | None = None,
    emissions: Any = None,
    column: str | Sequence[str] | None = None,
    by: str | Sequence[str] | None = None,
    order: str | None = None,
    wide: str | Sequence[str] | None = None,
    chars: bool = False,
    labels: str | None = None,
    weights: str | None = None,
    format: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    dates: str | None = None,
    header: bool | None = None,
    skip: int | None = None,
    sheet: str | None = None,
    missing: str | Sequence[str] | None = None,
    alphabet: str | None = None,
) -> Data:
    """The sequences in CSV, TSV, Parquet, Excel, FASTA, FASTQ or text files, compressed or not.

    The result is a `Sequences`, for `fit` and a model's methods. What may have been misread gets a `DataWarning`.

    Args:
        files: A path, or several of one kind. "-" is standard input.
        model: The model that the data is for: it gives the columns, and the spelling of the symbols.
        emissions: Without a model, the family that will be fitted, as `fit` takes it. With neither, a column
            is read as numbers if it can be, and else as symbols.
        column: The columns of observations; "a..z" is a range. By default the model's, or all but dates and counters.
        by: The columns that say which sequence a row belongs to. By default, each file is one sequence.
        order: The column of numbers or dates that sorts a sequence's rows.
        wide: The columns that are the steps of a sequence in each row, such as "a15..a30".
        chars: Whether each letter is a symbol, in text or in a table's column.
        labels: The column of known states, which become `.labels`.
        weights: The column of the sequences' weights, which become `.weights`.
        format: "csv", "tsv", "parquet", "xlsx", "fasta", "fastq" or "text". This and the rest are needed only
            where a file is ambiguous.
        encoding: Of text, such as "cp1250".
        separator: The character between cells.
        decimal: "." or ",".
        dates: "dmy", "mdy", "ymd" or a strftime format, for `order`.
        header: Whether the table has a row of names.
        skip: How many lines are above the table.
        sheet: The name of an Excel sheet.
        missing: What stands for a missing value, instead of NA, n/a, NaN, null and the like.
        alphabet: "dna" or "protein".
    """
    request, dialect = asked(model, locals())
    known = [symbol for name in request.families or [None] for symbol in request.kind(name).known]
    names = [*(request.columns or request.wide or request.remembered), *request.roles]
    hints = Hints(
        {key(part) for name in names for part in [name, *name.split("..")] if part},
        {symbol for symbol in known if isinstance(symbol, str) and symbol},
    )
    paths = [files] if isinstance(files, str | os.PathLike) else list(files)
    if not paths:
        raise InputError("there are no files to read")
    if len(tables := [path for path in paths if isinstance(path, Table)]) == len(paths):
        return _arranged(tables, request, dialect)
    contents = [_load(path, request, dialect, hints) for path in paths]
    kind = _KINDS.get(contents[0][2], "tables")
    for name, _, own in contents:
        if _KINDS.get(own, "tables") != kind:
            raise InputError(f"{name} is {own} and {contents[0][0]} is {contents[0][2]}: read one kind at a time")
    if kind == "tables":
        tables = [_table(*contents.pop(0), dialect, hints) for _ in paths]
        return _arranged(tables, request, dialect)
    if request.columns or request.wide or request.roles:
        raise InputError(f"{contents[0][0]} is {contents[0][2]}, which has no columns")
    if kind == "text":
        return read_tokens([(name, content) for name, content, _ in contents], request, dialect)
    from hmmlab.io.fasta import read_records

    return read_records(contents, known, alphabet)


def _arranged(tables: Sequence[Table], request: Request, dialect: Dialect) -> Data:
    try:
        return (read_wide if request.wide or request.chars else read_long)(tables, request, dialect)
    except pl.exceptions.PolarsError as error:  # Parquet has types, such as lists, that nothing here takes
        raise InputError(f"{tables[0].name}: a column cannot be used: {str(error).splitlines()[0]}") from None


def _list(names: Any) -> list[str]:
    return [] if names is None else [str(names)] if isinstance(names, str | int | float) else list(map(str, names))


def asked(model: HMM | None, keywords: Mapping[str, Any]) -> tuple[Request, Dialect]:
    """The keywords of `read`, checked."""
    if model is not None and not isinstance(model, HMM):
        raise InputError(f"model must be a model, such as fit.model, not a {type(model).__name__}")
    get = keywords.get
    request = Request(
        model=model,
        emissions=model.emissions if model else get("emissions"),
        columns=_list(get("column")),
        by=_list(get("by")),
        order=get("order"),
        wide=_list(get("wide")),
        chars=bool(get("chars")),
        labels=get("labels"),
        weights=get("weights"),
    )
    spelling: dict[str, Any] = {field.name: get(field.name) for field in fields(Dialect)}
    spelling["separator"] = {"\\t": "\t", "tab": "\t", "space": " "}.get(spelling["separator"], spelling["separator"])
    spelling["missing"] = None if get("missing") is None else _list(get("missing"))
    dialect = Dialect(**spelling)
    for name, choices in {"format": FORMATS, "decimal": (".", ","), "alphabet": ("dna", "protein")}.items():
        if getattr(dialect, name) is not None:
            checks.one_of(getattr(dialect, name), name, choices)
    if dialect.skip is not None:
        checks.whole(dialect.skip, "skip")
    if dialect.separator is not None and not re.fullmatch(r"[\t -!#-~]", dialect.separator):
        raise InputError(f"a separator is one ASCII character, not {quote(dialect.separator)}")
    return request, dialect


def _load(path: PathLike, request: Request, dialect: Dialect, hints: Hints) -> tuple[str, bytes, str]:
    """A file's name, its content (as UTF-8, if it is text), and its format."""
    name, content = name_of(path), read_bytes(path)
    format = dialect.format or _SIGNATURES.get(content[:4]) or _ENDINGS.get(ending_of(name))
    if not format and ending_of(name) in (".json", ".jsonl", ".ndjson"):
        raise InputError(f"{name}: JSON is not read as data; save the table as CSV or Parquet")
    if format not in ("parquet", "xlsx"):
        content = as_utf8(content, name, dialect.encoding)
    return name, content, format or _text_format(content, request, dialect, hints)


def _text_format(content: bytes, request: Request, dialect: Dialect, hints: Hints) -> str:
    """For a file whose name does not tell."""
    start = content[:100_000]
    if re.match(rb"\s*@[^\n]*\n[^\n]*\n\+", start):
        return "fastq"
    if re.match(rb"\s*>[^\n]*\n\s*[A-Za-z*;#.-]|(?:[^\n]*\n){1,20}>\S[^\n]*\n(?:[#;!][^\n]*\n)*[A-Za-z-]{20}", start):
        return "fasta"
    if request.columns or request.wide or request.roles:
        return "csv"
    if request.chars:
        return "text"
    head = head_of(start).decode(errors="ignore").encode()
    separator = dialect.separator or find_separator(head, hints.columns)
    rows = [row for _, row in records(head, separator or "\x1f") if any(row)]
    if any(not set(hints.columns).isdisjoint(map(key, row)) for row in rows[:50]):
        return "csv"
    if not separator or separator == " " or len(rows) < 2:
        return "text"
    top, headed = find_layout(rows, symbols=hints.symbols)
    widths = set(map(len, rows[top:-1] if len(rows) > top + 1 else rows))
    return "csv" if len(widths) == 1 and (headed or dialect.header or len(request.remembered) > 1) else "text"


def _table(name: str, content: bytes, format: str, dialect: Dialect, hints: Hints) -> Table:
    if format == "parquet":
        table = read_parquet(content, name, dialect)
    else:
        table = tidy((read_excel if format == "xlsx" else read_csv)(content, name, dialect, hints), hints.symbols)
    if not len(table.frame):
        raise InputError(f"{name}: there are no rows of data")
    return table
