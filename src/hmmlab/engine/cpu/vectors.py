"""Vector instructions, written as Python expressions. The only module that speaks LLVM.

Numba does not vectorise across chains by itself, so the kernels are *traced*: a kernel's Python body
runs once, inside a Numba intrinsic, and each operation on a `Value` emits an instruction. Python's own
`if`, `for` and classes therefore cost nothing at run time; `when`, `loop` and `Variable` are their
run-time counterparts. LLVM splits a vector that is wider than the processor's registers.
"""

import contextlib
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

from llvmlite import ir
from numba.core import cgutils

from hmmlab.engine.compiler import config

FLOAT, INT, INT32, BYTE = ir.DoubleType(), ir.IntType(64), ir.IntType(32), ir.IntType(8)

Size: TypeAlias = "Value | int"
Operand: TypeAlias = "Value | float"


class _Trace:
    """The kernel that is being traced. Numba compiles one function at a time."""

    builder: Any
    context: Any
    exit: Any
    heap: list[Any]
    loops: list[Any]  # where each open loop ends
    restore: Callable[[], None]


def _operation(on_floats: str, on_ints: str, *, swap: bool = False) -> Callable[["Value", Operand], "Value"]:
    def emit(self: "Value", other: Operand) -> "Value":
        a, b = _alike(other, self) if swap else _alike(self, other)
        if self.element == FLOAT:
            return Value(getattr(_Trace.builder, on_floats)(a, b, flags=["contract"]))
        return Value(getattr(_Trace.builder, on_ints)(a, b))

    return emit


def _comparison(symbol: str) -> Callable[["Value", Operand], "Value"]:
    def emit(self: "Value", other: Operand) -> "Value":
        compare = _Trace.builder.fcmp_ordered if self.element == FLOAT else _Trace.builder.icmp_signed
        return Value(compare(symbol, *_alike(self, other)))

    return emit


class Value:
    """A float, an integer or a truth value at run time, or a vector with one in each lane."""

    def __init__(self, code: Any) -> None:
        self.code = code
        is_vector = isinstance(code.type, ir.VectorType)
        self.width: int = code.type.count if is_vector else 1
        self.element = code.type.element if is_vector else code.type

    __add__ = __radd__ = _operation("fadd", "add")
    __mul__ = __rmul__ = _operation("fmul", "mul")
    __sub__, __rsub__ = _operation("fsub", "sub"), _operation("fsub", "sub", swap=True)
    __truediv__, __rtruediv__ = _operation("fdiv", ""), _operation("fdiv", "", swap=True)
    __floordiv__, __mod__ = _operation("", "udiv"), _operation("", "urem")
    __and__, __or__ = _operation("", "and_"), _operation("", "or_")
    __lshift__, __rshift__ = _operation("", "shl"), _operation("", "lshr")
    __lt__, __le__, __gt__, __ge__, equals = map(_comparison, ("<", "<=", ">", ">=", "=="))

    def __bool__(self) -> bool:
        raise TypeError("this value is known only at run time: use `when` or `where`")

    def __invert__(self) -> "Value":
        return Value(_Trace.builder.xor(*_alike(self, 1)))

    def __getitem__(self, lane: int) -> "Value":
        return self if self.width == 1 else Value(_Trace.builder.extract_element(self.code, INT32(lane)))

    def any(self) -> "Value":
        """Whether the truth value holds in some lane."""
        return ~Value(_Trace.builder.bitcast(self.code, ir.IntType(self.width))).equals(0)

    def fold(self, combine: Callable[["Value", "Value"], "Value"]) -> "Value":
        """The lanes combined into one."""
        if self.width <= 2:
            return self if self.width == 1 else combine(self[0], self[1])
        half = self.width // 2
        return combine(shuffle(self, self, range(half)), shuffle(self, self, range(half, self.width))).fold(combine)

    def sum(self) -> "Value":
        return self.fold(Value.__add__)

    def truncated(self) -> "Value":
        """A float as an integer."""
        return Value(_Trace.builder.fptosi(self.code, _type(INT, self.width)))

    def floating(self) -> "Value":
        """An integer as a float."""
        return Value(_Trace.builder.sitofp(self.code, _type(FLOAT, self.width)))

    def reinterpreted(self) -> "Value":
        """A float's bits as an integer, or the other way round."""
        return Value(_Trace.builder.bitcast(self.code, _type(INT if self.element == FLOAT else FLOAT, self.width)))

    def resized(self, element: Any) -> "Value":
        """A non-negative integer in more or fewer bits."""
        if element == self.element:
            return self
        convert = _Trace.builder.zext if element.width > self.element.width else _Trace.builder.trunc
        return Value(convert(self.code, _type(element, self.width)))


def _type(element: Any, width: int) -> Any:
    return element if width == 1 else ir.VectorType(element, width)


def splat(value: Operand, width: int = 1, element: Any = None) -> Value:
    """The same number in every lane."""
    if not isinstance(value, Value):
        element = element or (FLOAT if isinstance(value, float) else INT)
        number = element(float(value) if element == FLOAT else int(value))
        return Value(number if width == 1 else ir.Constant(_type(element, width), [number] * width))
    if value.width == width:
        return value
    first = Value(_Trace.builder.insert_element(_type(value.element, width)(None), value.code, INT32(0)))
    return shuffle(first, first, [0] * width)


def _alike(*operands: Operand) -> list[Any]:
    values = [operand for operand in operands if isinstance(operand, Value)]
    width = max((value.width for value in values), default=1)
    return [splat(operand, width, values[0].element if values else None).code for operand in operands]


def shuffle(a: Value, b: Value, lanes: Sequence[int]) -> Value:
    """The given lanes of `a` followed by `b`."""
    mask = ir.Constant(ir.VectorType(INT32, len(lanes)), list(lanes))
    return Value(_Trace.builder.shuffle_vector(a.code, b.code, mask))


def join(parts: Sequence[Value]) -> Value:
    """Scalars or equally wide vectors, side by side. Their number is a power of two."""
    if len(parts) == 1:
        return parts[0]
    if parts[0].width > 1:
        half = len(parts) // 2
        return shuffle(join(parts[:half]), join(parts[half:]), range(len(parts) * parts[0].width))
    code = _type(parts[0].element, len(parts))(None)
    for lane, part in enumerate(parts):
        code = _Trace.builder.insert_element(code, part.code, INT32(lane))
    return Value(code)


def where(condition: Value, yes: Operand, no: Operand) -> Value:
    a, b = (Value(code) for code in _alike(yes, no))
    width = max(condition.width, a.width)
    return Value(_Trace.builder.select(condition.code, splat(a, width).code, splat(b, width).code))


def maximum(a: Value, b: Operand) -> Value:
    """The larger, or `b` if `a` is NaN."""
    return where(a > b, a, b)


def minimum(a: Value, b: Operand) -> Value:
    """The smaller, or `b` if `a` is NaN."""
    return where(a < b, a, b)


def multiply_add(a: Value, b: Value, c: Value) -> Value:
    """a * b + c as one instruction, even where a * b is shared."""
    codes = _alike(a, b, c)
    kind = codes[0].type
    name = f"llvm.fmuladd.v{kind.count}f64" if isinstance(kind, ir.VectorType) else "llvm.fmuladd.f64"
    function = cgutils.get_or_insert_function(_Trace.builder.module, ir.FunctionType(kind, [kind] * 3), name)
    return Value(_Trace.builder.call(function, codes))


class Variable:
    """A value that a loop or a branch can change."""

    def __init__(self, value: Operand, width: int = 1) -> None:
        first = value if isinstance(value, Value) and width == 1 else splat(value, width)
        self._slot = cgutils.alloca_once_value(_Trace.builder, first.code)

    @property
    def value(self) -> Value:
        return Value(_Trace.builder.load(self._slot))

    @value.setter
    def value(self, value: Value) -> None:
        _Trace.builder.store(value.code, self._slot)


class Buffer:
    """A contiguous array at run time. Integers are never negative, and are read as 64 bits."""

    def __init__(self, pointer: Any, element: Any, shape: Sequence[Size]) -> None:
        self.pointer, self.element, self.shape = pointer, element, tuple(shape)

    @property
    def length(self) -> Value:
        return splat(self.shape[0])

    def _address(self, i: Size, count: int = 1) -> Any:
        if config.BOUNDSCHECK:
            for end in (splat(i), splat(i) + (count - 1)):
                cgutils.do_boundscheck(_Trace.context, _Trace.builder, end.code, self.length.code)
        offset = functools.reduce(Value.__mul__, self.shape[1:], splat(i))
        return _Trace.builder.gep(self.pointer, [offset.code], source_etype=self.element)

    def row(self, i: Size) -> "Buffer":
        return Buffer(self._address(i), self.element, self.shape[1:])

    def viewed(self, *shape: Size) -> "Buffer":
        """The same memory in another shape, or with sizes that are known to be constants."""
        return Buffer(self.pointer, self.element, shape)

    def flat(self) -> "Buffer":
        return self.viewed(functools.reduce(Value.__mul__, self.shape, splat(1)))

    def unless(self, condition: Value, other: "Buffer") -> "Buffer":
        """This buffer, or `other` if the condition holds."""
        return Buffer(_Trace.builder.select(condition.code, other.pointer, self.pointer), self.element, self.shape)

    def load(self, i: Size, width: int) -> Value:
        """Elements i, i + 1, ... in `width` lanes."""
        pointer = _Trace.builder.bitcast(self._address(i, width), _type(self.element, width).as_pointer())
        value = Value(_Trace.builder.load(pointer, align=1))
        return value if self.element == FLOAT else value.resized(INT)

    def __getitem__(self, i: Size) -> Value:
        return self.load(i, 1)

    def __setitem__(self, i: Size, value: Value) -> None:
        code = (value if self.element == FLOAT else value.resized(self.element)).code
        _Trace.builder.store(
            code, _Trace.builder.bitcast(self._address(i, value.width), code.type.as_pointer()), align=1
        )

    def prefetch(self, i: Size) -> None:
        """Start to bring element i into the cache."""
        builder, pointer = _Trace.builder, BYTE.as_pointer()
        signature = ir.FunctionType(ir.VoidType(), [pointer, INT32, INT32, INT32])
        function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        builder.call(function, [builder.bitcast(self._address(i), pointer), INT32(0), INT32(3), INT32(1)])

    def clear(self) -> None:
        """Set every float to zero."""
        cgutils.memset(_Trace.builder, self.pointer, (self.flat().length * 8).code, 0)


def scratch(*shape: Size, element: Any = FLOAT) -> Buffer:
    """Uninitialised space, aligned to a cache line, that lasts until the kernel returns. Not for use in a loop."""
    builder = _Trace.builder
    sizes = [n for n in shape if isinstance(n, int)]
    if len(sizes) == len(shape):  # on the stack, from where LLVM lifts it into registers
        slot = cgutils.alloca_once(builder, ir.ArrayType(element, math.prod(sizes)))
        slot.align = 64
        return Buffer(builder.bitcast(slot, element.as_pointer()), element, shape)
    size = functools.reduce(Value.__mul__, shape, splat(8 if element == FLOAT else element.width // 8))
    malloc = cgutils.get_or_insert_function(builder.module, ir.FunctionType(BYTE.as_pointer(), [INT]), "malloc")
    block = builder.call(malloc, [(size + 64).code])
    with cgutils.if_unlikely(builder, cgutils.is_null(builder, block)):
        _Trace.restore()
        _Trace.context.call_conv.return_user_exc(builder, MemoryError, ("no memory for a kernel's scratch space",))
    _Trace.heap.append(cgutils.alloca_once_value(builder, block, zfill=True))
    aligned = builder.gep(block, [((0 - Value(builder.ptrtoint(block, INT))) & 63).code])
    return Buffer(builder.bitcast(aligned, element.as_pointer()), element, shape)


@contextlib.contextmanager
def when(condition: Value, *, rarely: bool = False) -> Iterator[None]:
    """The run-time `if`."""
    with _Trace.builder.if_then(condition.code, likely=False if rarely else None):
        yield


def branches(condition: Value) -> Iterator[bool]:
    """The run-time `if` and `else`: yields True to trace the one, then False to trace the other."""
    with _Trace.builder.if_else(condition.code) as (then, otherwise):
        with then:
            yield True
        with otherwise:
            yield False


def loop(stop: "Size | Variable", *, start: Size = 0, step: int = 1) -> Iterator[Value]:
    """The run-time `range`. Python integers as bounds unroll it. The body may change a `Variable` stop."""
    if isinstance(start, int) and isinstance(stop, int):
        yield from map(splat, range(start, stop, step))
        return
    builder, counter = _Trace.builder, Variable(splat(start))
    head, body, done = (builder.append_basic_block(name) for name in ("head", "body", "done"))
    builder.branch(head)
    builder.position_at_end(head)
    index = counter.value
    builder.cbranch((index < (stop.value if isinstance(stop, Variable) else stop)).code, body, done)
    builder.position_at_end(body)
    _Trace.loops.append(done)
    yield index
    _Trace.loops.pop()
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
        _Trace.builder.branch(_Trace.loops[-1])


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
        _Trace.builder.branch(_Trace.exit)


def _flush_denormals() -> Callable[[], None]:
    """Make x86 round results under 2e-308 to zero, as it is many times slower on them. Returns the undoing."""
    builder = _Trace.builder
    if not builder.module.triple.startswith("x86_64"):
        return lambda: None
    signature = ir.FunctionType(ir.VoidType(), [BYTE.as_pointer()])
    store, load = (
        cgutils.get_or_insert_function(builder.module, signature, f"llvm.x86.sse.{n}mxcsr") for n in ("st", "ld")
    )
    old, new = scratch(1, element=INT32), scratch(1, element=INT32)
    builder.call(store, [builder.bitcast(old.pointer, BYTE.as_pointer())])
    new[0] = old[0] | 0x8000
    builder.call(load, [builder.bitcast(new.pointer, BYTE.as_pointer())])
    return lambda: builder.call(load, [builder.bitcast(old.pointer, BYTE.as_pointer())])


def trace(context: Any, builder: Any, body: Callable[[], None]) -> Any:
    """Emit a kernel's body, and return whether it ran to its end."""
    _Trace.builder, _Trace.context, _Trace.heap, _Trace.loops = builder, context, [], []
    _Trace.exit = builder.append_basic_block("exit")
    succeeded = cgutils.alloca_once_value(builder, cgutils.false_bit)
    _Trace.restore = _flush_denormals()
    body()
    builder.store(cgutils.true_bit, succeeded)
    builder.branch(_Trace.exit)
    builder.position_at_end(_Trace.exit)
    _Trace.restore()
    free = cgutils.get_or_insert_function(builder.module, ir.FunctionType(ir.VoidType(), [BYTE.as_pointer()]), "free")
    for slot in _Trace.heap:
        builder.call(free, [builder.load(slot)])
    return builder.load(succeeded)
