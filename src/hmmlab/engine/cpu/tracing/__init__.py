"""Vector instructions, written as Python expressions. The only package that speaks LLVM.

Numba does not vectorise across chains by itself, so the kernels are *traced*: a kernel's Python body
runs once, inside a Numba intrinsic, and each operation on a `Value` emits an instruction. Python's own
`if`, `for` and classes therefore cost nothing at run time; `when`, `loop` and `Variable` are their
run-time counterparts. LLVM splits a vector that is wider than the processor's registers.
"""

from hmmlab.engine.cpu.tracing.control import Variable, blocks, branches, give_up, leave, loop, when
from hmmlab.engine.cpu.tracing.kernel import Kernel
from hmmlab.engine.cpu.tracing.memory import Buffer, scratch, settle
from hmmlab.engine.cpu.tracing.values import (
    BYTE,
    INT,
    INT16,
    INT32,
    Size,
    Value,
    join,
    maximum,
    minimum,
    multiply_add,
    permute,
    shuffle,
    splat,
    where,
)

__all__ = [
    "BYTE",
    "INT",
    "INT16",
    "INT32",
    "Buffer",
    "Kernel",
    "Size",
    "Value",
    "Variable",
    "blocks",
    "branches",
    "give_up",
    "join",
    "leave",
    "loop",
    "maximum",
    "minimum",
    "multiply_add",
    "permute",
    "scratch",
    "settle",
    "shuffle",
    "splat",
    "when",
    "where",
]
