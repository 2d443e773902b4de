"""Variables, branches and loops at run time."""

import contextlib
from collections.abc import Iterator

from numba.core import cgutils

from hmmlab.engine.cpu.tracing.values import INT32, Operand, Size, Trace, Value, splat


class Variable:
    """A value that a loop or a branch can change."""

    def __init__(self, value: Operand, width: int = 1) -> None:
        first = value if isinstance(value, Value) and width == 1 else splat(value, width)
        self._slot = cgutils.alloca_once_value(Trace.builder, first.code)

    @property
    def value(self) -> Value:
        return Value(Trace.builder.load(self._slot))

    @value.setter
    def value(self, value: Value) -> None:
        Trace.builder.store(value.code, self._slot)


@contextlib.contextmanager
def when(condition: Value, *, rarely: bool = False) -> Iterator[None]:
    """The run-time `if`."""
    with Trace.builder.if_then(condition.code, likely=False if rarely else None):
        yield


def branches(condition: Value) -> Iterator[bool]:
    """The run-time `if` and `else`: yields True to trace the one, then False to trace the other."""
    with Trace.builder.if_else(condition.code) as (then, otherwise):
        with then:
            yield True
        with otherwise:
            yield False


def loop(stop: "Size | Variable", *, start: Size = 0, step: int = 1) -> Iterator[Value]:
    """The run-time `range`. Python integers as bounds unroll it. The body may change a `Variable` stop."""
    if isinstance(start, int) and isinstance(stop, int):
        yield from map(splat, range(start, stop, step))
        return
    builder, counter = Trace.builder, Variable(splat(start))
    head, body, done = (builder.append_basic_block(name) for name in ("head", "body", "done"))
    builder.branch(head)
    builder.position_at_end(head)
    index = counter.value
    builder.cbranch((index < (stop.value if isinstance(stop, Variable) else stop)).code, body, done)
    builder.position_at_end(body)
    Trace.loops.append(done)
    yield index
    Trace.loops.pop()
    counter.value = index + step
    # The loops are already as wide as they should be; unrolling them only slows compilation.
    hints = [builder.module.add_metadata([hint]) for hint in ("llvm.loop.unroll.disable",)]
    hints.append(builder.module.add_metadata(["llvm.loop.vectorize.width", INT32(1)]))
    hints.append(builder.module.add_metadata(["llvm.loop.interleave.count", INT32(1)]))
    identity = builder.module.add_metadata([head.name, *hints])
    identity.operands = (identity, *hints)
    builder.branch(head).set_metadata("llvm.loop", identity)
    builder.position_at_end(done)


def leave(condition: Value) -> None:
    """The run-time `break`, if the condition holds."""
    with when(condition, rarely=True):
        Trace.builder.branch(Trace.loops[-1])


def blocks(count: Size, size: int) -> Iterator[tuple[Value, int]]:
    """Cover range(count) with (first, size) blocks: whole ones, then ever smaller powers of two."""
    whole = count // size * size
    for first in loop(whole, step=size):
        yield first, size
    for bit in reversed(range((size - 1).bit_length())):
        rest = count - whole
        first = splat(whole + (rest >> (bit + 1) << (bit + 1)))
        present = rest & (1 << bit)
        if isinstance(present, Value):
            with when(present > 0):
                yield first, 1 << bit
        elif present:
            yield first, 1 << bit


def give_up(condition: Value) -> None:
    """Return False from the kernel if the condition holds in any lane."""
    with when(condition.any(), rarely=True):
        Trace.builder.branch(Trace.exit)
