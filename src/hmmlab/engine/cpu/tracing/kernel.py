"""Turns a traced function into compiled kernels, one for each value of its first argument."""

import types
from collections.abc import Callable, Hashable
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from hmmlab.engine.compiler import compiled
from hmmlab.engine.cpu.tracing.memory import Buffer, scratch
from hmmlab.engine.cpu.tracing.values import BYTE, INT32, Trace, Value

_body: Any = None  # each kernel gets a copy of `_entry` in which this is its intrinsic


def _entry(arguments: tuple[Any, ...]) -> Any:
    return _body(arguments)


class Kernel:
    """Decorates `body(variant, *arguments)`, and is called in the same way.

    The variant is a plain Python value that settles everything static, the arrays' types included. The
    other arguments are numbers, C-contiguous arrays, None and named tuples of them. The body sees
    `Value`s and `Buffer`s. The call returns False if the body gave up.
    """

    def __init__(self, body: Callable[..., None]) -> None:
        self._body = body
        self._variants: dict[Hashable, Callable[[tuple[Any, ...]], bool]] = {}

    def __call__(self, variant: Hashable, *arguments: Any) -> bool:
        flat: list[Any] = []
        for argument in arguments:
            if isinstance(argument, tuple):
                flat += argument
            else:
                flat.append(argument)
        run = self._variants.get(variant)
        if run is None:
            run = self._variants[variant] = self._compile(variant, arguments, flat)
        return run(tuple(flat))

    def _compile(self, variant: Hashable, arguments: tuple[Any, ...], flat: list[Any]) -> Any:
        kinds = [numba.typeof(argument) for argument in flat]
        # Numba lets any array pass for a read-only one, so one signature serves both.
        kinds = [k.copy(layout="C", readonly=True) if isinstance(k, numba.types.Array) else k for k in kinds]
        groups: list[Any] = [(type(a), len(a)) if isinstance(a, tuple) else None for a in arguments]

        def emit(context: Any, builder: Any, _: Any, codes: Any) -> Any:
            def wrap(kind: Any, code: Any) -> Buffer | Value | None:
                if kind == numba.types.none:
                    return None
                if not isinstance(kind, numba.types.Array):
                    return Value(code)
                array = context.make_array(kind)(context, builder, code)
                shape = [Value(n) for n in cgutils.unpack_tuple(builder, array.shape)]
                return Buffer(array.data, context.get_data_type(kind.dtype), shape)

            values = map(wrap, kinds, cgutils.unpack_tuple(builder, codes[0]))
            traced = [group[0](*(next(values) for _ in range(group[1]))) if group else next(values) for group in groups]
            return _trace(context, builder, lambda: self._body(variant, *traced))

        body = intrinsic(lambda _, packed: (numba.types.boolean(packed), emit))
        entry = types.FunctionType(_entry.__code__, {"_body": body, "__name__": __name__}, self._body.__name__)
        # A kernel makes no arrays, so Numba need not count references, which costs an allocation for each argument.
        return compiled(entry, (numba.types.Tuple(kinds),), repr(variant), fastmath=False, _nrt=False)


def _flush_denormals() -> Callable[[], None]:
    """Make x86 round results under 2e-308 to zero, as it is many times slower on them. Returns the undoing."""
    builder = Trace.builder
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


def _trace(context: Any, builder: Any, body: Callable[[], None]) -> Any:
    """Emit a kernel's body, and return whether it ran to its end."""
    Trace.builder, Trace.context, Trace.heap, Trace.loops = builder, context, [], []
    Trace.exit = builder.append_basic_block("exit")
    succeeded = cgutils.alloca_once_value(builder, cgutils.false_bit)
    Trace.restore = _flush_denormals()
    body()
    builder.store(cgutils.true_bit, succeeded)
    builder.branch(Trace.exit)
    builder.position_at_end(Trace.exit)
    Trace.restore()
    free = cgutils.get_or_insert_function(builder.module, ir.FunctionType(ir.VoidType(), [BYTE.as_pointer()]), "free")
    for slot in Trace.heap:
        builder.call(free, [builder.load(slot)])
    return builder.load(succeeded)
