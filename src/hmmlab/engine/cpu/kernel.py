"""Turns a traced function into compiled kernels, one for each value of its first argument."""

import types
from collections.abc import Callable, Hashable
from typing import Any

import numba
from numba.core import cgutils
from numba.extending import intrinsic

from hmmlab.engine.compiler import compiled
from hmmlab.engine.cpu.vectors import Buffer, Value, trace

_body: Any = None  # each kernel gets a copy of `_entry` in which this is its intrinsic


def _entry(arguments: tuple[Any, ...]) -> Any:
    return _body(arguments)


class Kernel:
    """Decorates `body(variant, *arguments)`, and is called in the same way.

    The variant is a plain Python value that settles everything static, the arrays' types included. The
    other arguments are numbers, C-contiguous arrays and named tuples of them, which the body sees as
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
            def wrap(kind: Any, code: Any) -> Buffer | Value:
                if not isinstance(kind, numba.types.Array):
                    return Value(code)
                array = context.make_array(kind)(context, builder, code)
                shape = [Value(n) for n in cgutils.unpack_tuple(builder, array.shape)]
                return Buffer(array.data, context.get_data_type(kind.dtype), shape)

            values = map(wrap, kinds, cgutils.unpack_tuple(builder, codes[0]))
            traced = [group[0](*(next(values) for _ in range(group[1]))) if group else next(values) for group in groups]
            return trace(context, builder, lambda: self._body(variant, *traced))

        body = intrinsic(lambda _, packed: (numba.types.boolean(packed), emit))
        entry = types.FunctionType(_entry.__code__, {"_body": body, "__name__": __name__}, self._body.__name__)
        return compiled(entry, (numba.types.Tuple(kinds),), repr(variant), fastmath=False)
