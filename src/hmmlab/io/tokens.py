"""Plain text: a sequence on each line, of words or of letters."""

import math
from collections.abc import Sequence

import numpy as np
import polars as pl

from hmmlab.arrays import Ints
from hmmlab.columns import Labels, plain
from hmmlab.display.words import counted
from hmmlab.errors import InputError
from hmmlab.io.data import Data
from hmmlab.io.layout import is_typed
from hmmlab.io.request import Request
from hmmlab.io.sources import Dialect, Source, remark
from hmmlab.io.symbols import observations, symbols
from hmmlab.quoting import quote


def read_tokens(files: Sequence[tuple[str, bytes]], request: Request, dialect: Dialect) -> Data:
    """The sequences in UTF-8 text. A file with one step on every line is one sequence."""
    kind = request.kind()
    width = math.prod(request.model.emissions.shape) if request.model else 1
    if width > 1 and not kind.numeric:
        raise InputError(f"{files[0][0]}: the model reads a table with {width} named columns, and this is text")
    sources, texts, sizes, lengths, notes = [], [], [], [], list[str]()
    for name, content in files:
        lines = pl.Series([content]).cast(pl.String).str.split("\n").explode().str.strip_chars()
        filled, skipped = _data_lines(lines, request, dialect)
        notes += skipped
        if not len(filled):
            raise InputError(f"{name}: the file is empty")
        lines, source = lines.gather(filled), Source(name, filled.to_numpy() + 1)
        text, counts = (
            (lines, lines.str.len_chars().to_numpy()) if request.chars else _words(lines, source, request, dialect)
        )
        if width > 1 and len(odd := np.flatnonzero(counts != width)):
            raise InputError(
                f"{name}, line {source.numbers[odd[0]]}: an observation is {width} numbers, not {counts[odd[0]]}"
            )
        if kind.numeric and not (request.model or request.chars or dialect.format):
            _check_shape(name, text, counts)
        sources.append(source)
        texts.append(text)
        sizes.append(counts := counts.astype(np.int64) // width)
        lengths.append(counts.sum(keepdims=True) if counts.max() == 1 else counts)
    per_line, cells = np.concatenate(sizes), pl.concat(texts)
    names = [name for name, _ in files] if len(files) > 1 and all(len(own) == 1 for own in lengths) else None
    data = Data.from_lengths(np.empty(per_line.sum(), np.bool_), np.concatenate(lengths), names=names)
    data.traced(sources, row_starts=np.cumsum(per_line) - per_line, notes=notes)
    if len(files) > 1 and not names:
        owners = np.repeat(np.arange(len(files)), list(map(len, lengths)))
        data.by_sequence = pl.DataFrame({"file": [name for name, _ in files]})[owners]
    if request.chars and not kind.numeric:
        letters = plain(cells.str.join().item())
        assert isinstance(letters, Labels)
        data.observed = data.values = symbols(letters, kind, data.place, dialect.missing, letters=True)
        return data
    cells = cells.str.split("").explode() if request.chars else cells
    values = observations(cells, kind, lambda cell: data.place(cell // width), dialect.decimal, dialect.missing)
    data.observed = data.values = np.reshape(values, (-1, width)) if width > 1 else values
    return data


def _data_lines(lines: pl.Series, request: Request, dialect: Dialect) -> tuple[pl.Series, list[str]]:
    """The numbers of the lines that hold data, from 0, and notes of what was above them."""
    filled, notes = (lines != "").arg_true(), []
    filled = filled.filter(filled >= (dialect.skip or 0))
    if comments := _comments(lines.gather(filled), request):
        notes.append(f"skipped {counted(comments, 'comment line')}")
        filled = filled[comments:]
    if len(filled) > 1 and (
        _is_header(lines.gather(filled[:20]), request) if dialect.header is None else dialect.header
    ):
        notes.append(f"skipped the header {quote(lines[filled[0]])}")
        filled = filled[1:]
    return filled, notes


def _comments(lines: pl.Series, request: Request) -> int:
    """How many of the first lines begin with #, as NumPy's headers do, unless that may be a symbol."""
    kind = request.kind()
    mark = "#" if kind.numeric else "# "
    if not len(lines) or not lines[0].startswith(mark) or "#" in kind.known:
        return 0
    count = lines.str.starts_with(mark).arg_min() or 0
    return 0 if lines[count:].str.contains("#", literal=True).any() else count


def _check_shape(name: str, words: pl.Series, counts: Ints) -> None:
    """Many short lines of equally many numbers may be a table's rows as well as sequences."""
    if 1 < counts.min() == counts.max() < len(counts):
        doubt = (
            f'{name}: every line has {counts[0]} numbers; give format="text" if each line is a sequence, '
            'or format="csv" and perhaps separator="space" if each is a step'
        )
        if words.head(1000).str.contains(r"[.,]\d*[1-9]").any():
            raise InputError(doubt)
        remark(f"{doubt}; they were read as sequences")


def _is_header(lines: pl.Series, request: Request) -> bool:
    """Whether the first line is a name above single steps: the model's column, or a word above numbers."""
    first, *rest = lines.to_list()
    if request.chars or first in request.kind().known or any(len(line.split()) > 1 for line in rest):
        return False
    return first in request.remembered or (first[0].isalpha() and len(first) > 3 and all(map(is_typed, rest)))


def _words(lines: pl.Series, source: Source, request: Request, dialect: Dialect) -> tuple[pl.Series, Ints]:
    if dialect.separator and not dialect.separator.isspace():
        words = lines.str.split(dialect.separator)
        return words.explode().str.strip_chars(), words.list.len().to_numpy()
    if not lines.str.contains(r"\s").any():
        words, counts = lines, np.ones(len(lines), np.int64)
    else:
        odd = lines.str.contains(r"[^\S ]|  ").any()
        lists = (lines.str.replace_all(r"\s+", " ") if odd else lines).str.split(" ")
        words, counts = lists.explode(), lists.list.len().to_numpy()
    head = words.head(100)
    for mark in ",;" if not dialect.separator and not request.kind().numeric else "":
        joined = head.str.contains(mark, literal=True) & ~head.is_in(
            [s for s in request.kind().known if isinstance(s, str)]
        )
        if joined.sum() > len(head) / 2:
            raise InputError(
                f"{source.name}, line {source.numbers[0]}: the symbols seem to be separated by {quote(mark)}: give "
                f'separator="{mark}" if each line is a sequence, or format="csv" if this is a table'
            )
    return words, counts
