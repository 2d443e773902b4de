"""Moving numbers between rows, one for each lane, and vectors, which hold one column of all the rows."""

from collections.abc import Callable, Iterator, Sequence

from hmmlab.engine.cpu.numbers import N
from hmmlab.engine.cpu.tracing import Buffer, Size, Value, blocks, join, shuffle


def _interleave(a: Value, b: Value) -> list[Value]:
    """Transpose each 2 x 2 block of the two vectors."""
    return [shuffle(a, b, [i + half + side for i in range(0, a.width, 2) for side in (0, a.width)]) for half in (0, 1)]


def columns(rows: Sequence[Buffer], first: Size, count: int) -> list[Value]:
    """One or two neighbouring columns. A pair costs half the loads of two single ones."""
    if count == 1 or len(rows) == 1:
        return [join([row[first + i] for row in rows]) for i in range(count)]
    pairs = [row.load(first, 2) for row in rows]
    return _interleave(join(pairs[0::2]), join(pairs[1::2]))


def gather(rows: Sequence[Buffer], number: type[N], size: Size) -> Iterator[tuple[Value, N]]:
    """Each state, and its number from each lane's row."""
    for j, count in blocks(size, 2):
        parts = [columns(rows, j + part * size, count) for part in range(number.PARTS)]
        for i, entry in enumerate(zip(*parts, strict=True)):
            yield j + i, number(*entry)


def put(rows: Sequence[Buffer], first: Value, values: Sequence[Value], *, add: bool = False) -> None:
    """Write one or two neighbouring columns, or add to them."""
    if len(values) == 1 or len(rows) == 1:
        cells = [(row, first + i, value[lane]) for i, value in enumerate(values) for lane, row in enumerate(rows)]
    else:
        halves = _interleave(*values)
        cells = [(row, first, shuffle(halves[i % 2], halves[i % 2], [i & ~1, i | 1])) for i, row in enumerate(rows)]
    for row, column, cell in cells:
        row[column] = row.load(column, cell.width) + cell if add else cell


def scatter(rows: Sequence[Buffer], size: Size, entry: Callable[[Value], Value], *, add: bool = False) -> None:
    """Write `entry(j)` to column j of each lane's row, or add it."""
    for j, count in blocks(size, 2):
        put(rows, j, [entry(j + i) for i in range(count)], add=add)
