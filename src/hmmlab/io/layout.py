"""Where the table is in a file: its separator, and the title rows and header above its data."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from hmmlab.io.numbers import MISSING

HEAD = 200  # rows that are looked at
_TITLES = 50  # rows above the header, at most
_SEPARATORS = "\t;,|"  # a comma comes late, as it may be a decimal one
_DIGITS = r"[-+−(]?[.,]?\d[\d\s.,:/+\-TZeE)%]*"  # noqa: RUF001
_WORDY_DATE = r"(\d{1,2}[ -])?[A-Za-z]{3,9}\.?[ -](\d{1,2},? )?\d{2,4}([ ,]+\d+:.*)?"
DATE = re.compile(
    rf"\d{{1,4}}([-/.])\d{{1,2}}\1\d{{1,4}}\b.*|(?:19|20)\d\d-\d\d|\d\d?:\d\d.*|(?=.*[ -]\d{{4}}){_WORDY_DATE}"
)
_TYPED = re.compile(f"{_DIGITS}|{DATE.pattern}")
_COMMA_COLUMN = re.compile(rb"\s*[^\d\s,][^,\n]*\n(?:\s*+[-+]?[\d.]++(?:,\d++)?(?:[eE][-+]?\d++)?+(?=\s|$))++\s*")
"""One name above numbers with decimal commas."""

Rows = Sequence[Sequence[str]]


class Layout(NamedTuple):
    top: int  # the row of the header, or else the first of the data
    headed: bool


def key(name: str) -> str:
    """What a column is looked up by."""
    return " ".join(name.split()).casefold()


def free_names(names: Iterable[str], taken: Iterable[str]) -> list[str]:
    """Names for new columns, which differ from the `taken` in more than case, and from each other."""
    keys, found = set(map(key, taken)), dict[str, None]()
    for name in names:
        while key(name) in keys or name in found:
            name = f"hmm_{name}"
        found[name] = None
    return list(found)


def free_name(name: str, taken: Iterable[str]) -> str:
    return free_names([name], taken)[0]


def records(content: bytes, separator: str, *, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
    """Each row, slowly, with the number of lines above it."""
    csv.field_size_limit(2**31 - 1)  # a cell may be a whole sequence
    lines = (line.decode() for line in io.BytesIO(content))
    reader, above = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict), 0
    try:
        for row in reader:
            yield above, [cell.strip() for cell in row]
            above = reader.line_num
    except csv.Error as error:
        raise csv.Error(above, str(error)) from None


def find_separator(head: bytes, wanted: Collection[str]) -> str | None:
    """The separator that cuts most rows into one number of cells, or None if the rows are single cells."""
    best, share = None, 0.0
    for separator in _SEPARATORS + " " * bool(wanted):
        if separator.encode() not in head or (separator == " " and best):
            continue
        rows = [row for _, row in records(head, separator) if any(row)]
        widths = Counter(map(len, rows))
        usual = Counter(map(len, rows[len(rows) // 2 :])).most_common(1)[0][0] if rows else 0
        named = any(len(row) > 1 and not set(wanted).isdisjoint(map(key, row)) for row in rows[:_TITLES])
        if separator == " " and not named:
            continue
        if (usual > 1 or named) and (own := named + widths[usual] / len(rows)) > share:
            best, share = separator, own
    return None if best == "," and _COMMA_COLUMN.fullmatch(head) else best


def find_layout(rows: Rows, wanted: Collection[str] = (), symbols: Collection[str] = ()) -> Layout:
    """The header is the fullest row of names above the data. What is above the header is titles.

    Args:
        rows: The first rows, with "" for an empty cell.
        wanted: The keys of the columns that were asked for.
        symbols: Text that is known to be data.
    """
    filled = [i for i, row in enumerate(rows) if any(row)]
    if not filled:
        return Layout(0, False)
    sizes = [sum(map(bool, row)) for row in rows]
    usual = sorted(sizes[i] for i in filled[len(filled) // 2 :])[len(filled) // 4]
    top = filled[:_TITLES]
    naming = [i for i in top if any(key(cell) in wanted for cell in rows[i])]
    asked = {i: len(_names_in(rows[i]).intersection(wanted)) for i in naming}
    if any(asked.values()):
        return Layout(max(asked, key=lambda i: (asked[i], 2 * sizes[i] > usual, -i)), True)

    fits, misfits = _agreement([rows[i] for i in filled], symbols)
    data = [i for i, fit, misfit in zip(top, fits, misfits, strict=False) if fit and not misfit]
    first = next((i for i in data if sizes[i] >= usual and not _is_caption(rows[i])), None)
    above = [
        i for i in top if i not in data and (first is None or i < first) and sizes[i] >= min(usual, max(2, usual / 2))
    ]
    if first and not above and first - 1 not in data and list(map(bool, rows[first - 1])) == [False, True]:
        return Layout(first - 1, True)  # a Series, whose index has no name
    if above and first is None:
        return Layout(max(above[:2], key=lambda i: sizes[i] >= usual), True)
    if above:
        # Of equally full rows, the first of the last block: units go below a header, and titles above an empty row.
        blocks = {i: i - filled.index(i) for i in above}
        return Layout(max(above, key=lambda i: (sizes[i], not _is_caption(rows[i]), blocks[i], -i)), True)
    start = data[0] if data else filled[0]
    return Layout(start, _is_numbering(rows[start], rows[start + 1 :]))


def is_typed(cell: str) -> bool:
    """Whether it is a number, a date or a time."""
    return bool(_TYPED.fullmatch(cell))


def _is_caption(row: Sequence[str]) -> bool:
    return next(filter(None, row)).endswith(":") or row[0].startswith(("#", "sep="))


def _names_in(row: Sequence[str]) -> set[str]:
    """The keys of the cells that could name columns. Numbers do in a rising or falling run, and years beside words."""
    numbers = [int(cell) for cell in row if cell.isdecimal() and len(cell) < 20]
    if len(numbers) > 2 and sorted(set(numbers)) in (numbers, numbers[::-1]):
        return set(map(key, row))
    worded = not all(map(is_typed, filter(None, row))) or not any(map(str.isdecimal, row))
    return {key(cell) for cell in row if worded and not (cell.isdecimal() and len(cell) < 4)}


def _is_numbering(row: Sequence[str], below: Rows) -> bool:
    """Whether the row is the 0, 1, 2 that a data frame with no names is saved under."""
    cells = list(row[1:] if not row[0] else row)
    whole = all(cell.isdecimal() for other in below for cell in other if cell)
    return len(row) > 1 and cells == list(map(str, range(len(cells)))) and not (whole and row[0])


def _agreement(rows: Rows, symbols: Collection[str]) -> tuple[list[bool], list[bool]]:
    """For each row, whether some cell is like those below it, and whether some is text above numbers."""
    top = rows[:_TITLES]
    fits, misfits = [False] * len(top), [False] * len(top)
    for c in range(min(max(map(len, rows)), 500)):
        column = [row[c] if c < len(row) and row[c] not in MISSING else "" for row in rows]
        lower = list(filter(None, column[len(column) // 2 :]))
        typed = sum(map(is_typed, lower)) > 0.9 * len(lower)
        counts = Counter(column)
        for i, cell in enumerate(column[:_TITLES]):
            if cell in symbols or (typed and is_typed(cell)) or (cell and not typed and counts[cell] > 1):
                fits[i] = True
            elif cell and typed:
                misfits[i] = True
    return fits, misfits
