"""Numbers and vectors at run time, and the arithmetic on them."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from llvmlite import ir
from numba.core import cgutils

FLOAT, INT, INT32, INT16, BYTE = ir.DoubleType(), *map(ir.IntType, (64, 32, 16, 8))

Size: TypeAlias = "Value | int"
Operand: TypeAlias = "Value | float"


class Trace:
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
            return Value(getattr(Trace.builder, on_floats)(a, b, flags=["contract"]))
        return Value(getattr(Trace.builder, on_ints)(a, b))

    return emit


def _comparison(symbol: str) -> Callable[["Value", Operand], "Value"]:
    def emit(self: "Value", other: Operand) -> "Value":
        compare = Trace.builder.fcmp_ordered if self.element == FLOAT else Trace.builder.icmp_signed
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
        return Value(Trace.builder.xor(*_alike(self, 1)))

    def __getitem__(self, lane: int) -> "Value":
        return self if self.width == 1 else Value(Trace.builder.extract_element(self.code, INT32(lane)))

    def bits(self) -> "Value":
        """The truth values as an integer, with a bit for each lane."""
        return Value(Trace.builder.bitcast(self.code, ir.IntType(self.width))).resized(INT)

    def any(self) -> "Value":
        """Whether the truth value holds in some lane."""
        return ~self.bits().equals(0)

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
        return Value(Trace.builder.fptosi(self.code, vector_type(INT, self.width)))

    def floating(self) -> "Value":
        """An integer as a float."""
        return Value(Trace.builder.sitofp(self.code, vector_type(FLOAT, self.width)))

    def reinterpreted(self) -> "Value":
        """A float's bits as an integer, or the other way round."""
        return Value(Trace.builder.bitcast(self.code, vector_type(INT if self.element == FLOAT else FLOAT, self.width)))

    def resized(self, element: Any) -> "Value":
        """A non-negative integer in more or fewer bits."""
        if element == self.element:
            return self
        convert = Trace.builder.zext if element.width > self.element.width else Trace.builder.trunc
        return Value(convert(self.code, vector_type(element, self.width)))


def vector_type(element: Any, width: int) -> Any:
    return element if width == 1 else ir.VectorType(element, width)


def splat(value: Operand, width: int = 1, element: Any = None) -> Value:
    """The same number in every lane."""
    if not isinstance(value, Value):
        element = element or (FLOAT if isinstance(value, float) else INT)
        number = element(float(value) if element == FLOAT else int(value))
        return Value(number if width == 1 else ir.Constant(vector_type(element, width), [number] * width))
    if value.width == width:
        return value
    first = Value(Trace.builder.insert_element(vector_type(value.element, width)(None), value.code, INT32(0)))
    return shuffle(first, first, [0] * width)


def _alike(*operands: Operand) -> list[Any]:
    values = [operand for operand in operands if isinstance(operand, Value)]
    width = max((value.width for value in values), default=1)
    return [splat(operand, width, values[0].element if values else None).code for operand in operands]


def shuffle(a: Value, b: Value, lanes: Sequence[int]) -> Value:
    """The given lanes of `a` followed by `b`."""
    mask = ir.Constant(ir.VectorType(INT32, len(lanes)), list(lanes))
    return Value(Trace.builder.shuffle_vector(a.code, b.code, mask))


def permute(table: Value, places: Value) -> Value:
    """In each lane, the table's entry at that lane's place. LLVM needs one instruction for each register."""
    entries = [Value(Trace.builder.extract_element(table.code, places[lane].code)) for lane in range(places.width)]
    return join([join(entries[first : first + table.width]) for first in range(0, places.width, table.width)])


def join(parts: Sequence[Value]) -> Value:
    """Scalars or equally wide vectors, side by side. Their number is a power of two."""
    if len(parts) == 1:
        return parts[0]
    if parts[0].width > 1:
        half = len(parts) // 2
        return shuffle(join(parts[:half]), join(parts[half:]), range(len(parts) * parts[0].width))
    code = vector_type(parts[0].element, len(parts))(None)
    for lane, part in enumerate(parts):
        code = Trace.builder.insert_element(code, part.code, INT32(lane))
    return Value(code)


def where(condition: Value, yes: Operand, no: Operand) -> Value:
    a, b = (Value(code) for code in _alike(yes, no))
    width = max(condition.width, a.width)
    return Value(Trace.builder.select(condition.code, splat(a, width).code, splat(b, width).code))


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
    function = cgutils.get_or_insert_function(Trace.builder.module, ir.FunctionType(kind, [kind] * 3), name)
    return Value(Trace.builder.call(function, codes))
