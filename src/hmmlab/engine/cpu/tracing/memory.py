"""Arrays at run time: the caller's, and scratch space."""

import functools
import math
import mmap
from collections.abc import Sequence
from typing import Any

from llvmlite import ir
from numba.core import cgutils

from hmmlab.engine.compiler import config
from hmmlab.engine.cpu.tracing.values import BYTE, FLOAT, INT, INT32, Size, Trace, Value, splat, vector_type


class Buffer:
    """A contiguous array at run time. Integers are never negative, and are read as 64 bits."""

    def __init__(self, pointer: Any, element: Any, shape: Sequence[Size]) -> None:
        self.pointer, self.element, self.shape = pointer, element, tuple(shape)

    @property
    def length(self) -> Value:
        return splat(self.shape[0])

    def _address(self, i: Size, count: int = 1) -> Any:
        if config.BOUNDSCHECK and count:
            for end in (splat(i), splat(i) + (count - 1)):
                cgutils.do_boundscheck(Trace.context, Trace.builder, end.code, self.length.code)
        offset = functools.reduce(Value.__mul__, self.shape[1:], splat(i))
        return Trace.builder.gep(self.pointer, [offset.code], source_etype=self.element)

    def row(self, i: Size, *, checked: bool = True) -> "Buffer":
        return Buffer(self._address(i, int(checked)), self.element, self.shape[1:])

    def after(self, i: Size) -> "Buffer":
        """A flat buffer from element i on."""
        return Buffer(self._address(i), self.element, (self.length - i,))

    def viewed(self, *shape: Size) -> "Buffer":
        """The same memory in another shape, or with sizes that are known to be constants."""
        return Buffer(self.pointer, self.element, shape)

    def flat(self) -> "Buffer":
        return self.viewed(functools.reduce(Value.__mul__, self.shape, splat(1)))

    def unless(self, condition: Value, other: "Buffer") -> "Buffer":
        """This buffer, or `other` if the condition holds."""
        return Buffer(Trace.builder.select(condition.code, other.pointer, self.pointer), self.element, self.shape)

    def load(self, i: Size, width: int) -> Value:
        """Elements i, i + 1, ... in `width` lanes."""
        pointer = Trace.builder.bitcast(self._address(i, width), vector_type(self.element, width).as_pointer())
        value = Value(Trace.builder.load(pointer, align=1))
        return value if self.element == FLOAT else value.resized(INT)

    def __getitem__(self, i: Size) -> Value:
        return self.load(i, 1)

    def __setitem__(self, i: Size, value: Value) -> None:
        code = (value if self.element == FLOAT else value.resized(self.element)).code
        Trace.builder.store(code, Trace.builder.bitcast(self._address(i, value.width), code.type.as_pointer()), align=1)

    def prefetch(self, i: Size) -> None:
        """Start to bring element i into the cache. It need not exist."""
        builder, pointer = Trace.builder, BYTE.as_pointer()
        signature = ir.FunctionType(ir.VoidType(), [pointer, INT32, INT32, INT32])
        function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        builder.call(function, [builder.bitcast(self._address(i, 0), pointer), INT32(0), INT32(3), INT32(1)])

    def clear(self) -> None:
        """Set every float to zero."""
        cgutils.memset(Trace.builder, self.pointer, (self.flat().length * 8).code, 0)


def settle() -> None:
    """Finish the stores so far, and forget what was stored, so that LLVM holds none of it in registers."""
    Trace.builder.fence("seq_cst", "singlethread")


def _use_huge_pages(address: Value, size: Value) -> None:
    """For a block too large for glibc to reuse: faulting small pages in can take longer than the work on them."""
    builder = Trace.builder
    madvise = cgutils.get_or_insert_function(builder.module, ir.FunctionType(INT32, [INT, INT, INT32]), "madvise")
    with cgutils.if_unlikely(builder, (size >= 31 << 20).code):
        builder.call(madvise, [(address & -mmap.PAGESIZE).code, size.code, INT32(mmap.MADV_HUGEPAGE)])


def scratch(*shape: Size, element: Any = FLOAT) -> Buffer:
    """Uninitialised space, aligned to a cache line, that lasts until the kernel returns. Not for use in a loop."""
    builder = Trace.builder
    sizes = [n for n in shape if isinstance(n, int)]
    if len(sizes) == len(shape):  # on the stack, from where LLVM lifts it into registers
        slot = cgutils.alloca_once(builder, ir.ArrayType(element, math.prod(sizes)))
        slot.align = 64
        return Buffer(builder.bitcast(slot, element.as_pointer()), element, shape)
    size = functools.reduce(Value.__mul__, shape, splat(8 if element == FLOAT else element.width // 8))
    malloc = cgutils.get_or_insert_function(builder.module, ir.FunctionType(BYTE.as_pointer(), [INT]), "malloc")
    block = builder.call(malloc, [(size + 64).code])
    with cgutils.if_unlikely(builder, cgutils.is_null(builder, block)):
        Trace.restore()
        Trace.context.call_conv.return_user_exc(builder, MemoryError, ("no memory for a kernel's scratch space",))
    Trace.heap.append(cgutils.alloca_once_value(builder, block, zfill=True))
    aligned = builder.gep(block, [((0 - Value(builder.ptrtoint(block, INT))) & 63).code])
    if hasattr(mmap, "MADV_HUGEPAGE"):
        _use_huge_pages(Value(builder.ptrtoint(block, INT)), size)
    return Buffer(builder.bitcast(aligned, element.as_pointer()), element, shape)
