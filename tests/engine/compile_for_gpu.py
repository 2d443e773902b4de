"""Compiles every kernel for an H100, with no GPU: `python compile_for_gpu.py 3 16 64` for those numbers of states.

With --quick, only the variant of each kernel that has the most code.
The interpreter accepts much that the compiler refuses, and computes in NumPy's precision whatever the types say.
The kernels get the arguments of real launches. Each line shows what one of them needs of the card.
"""

import contextlib
import re
import struct
import subprocess
import sys
import tempfile
from types import SimpleNamespace

import numpy as np
import torch
import triton
from triton.backends.compiler import GPUTarget

from hmmlab.engine.cuda import device, quadratic, tally
from hmmlab.engine.cuda.job import Job, UnderflowError
from hmmlab.engine.inputs import Chain, Computed, Table, Tabulated
from hmmlab.engine.pieces import NO_ROWS, Seams, whole

SHARED = 99 * 1024  # bytes for one program, on the cards that have least


def compile_only(kernel, grid, _, *arguments, **constants):
    compiled = kernel.run(*arguments, **constants, **device.OPTIONS, grid=grid, warmup=True)
    name, ptx = f"{kernel.fn.__module__.split('.')[-1]}.{kernel.fn.__name__}", compiled.asm["ptx"]
    assert "f32" not in compiled.asm["ttir"], f"{name} has a float32"
    assert not re.search(r"\b(atom|red)\.", ptx), f"{name} sums in no fixed order"
    assert compiled.metadata.shared <= SHARED, f"{name} needs too much shared memory"
    if name == "forward.sweep":
        assert struct.pack(">d", np.log(2)).hex().upper() in ptx, "log(2) has lost digits"
    with tempfile.NamedTemporaryFile() as binary:
        binary.write(compiled.asm["cubin"])
        binary.flush()
        usage = subprocess.check_output([triton.knobs.nvidia.cuobjdump.path, "-res-usage", binary.name], text=True)
    registers, spilt = re.search(r"REG:(\d+) STACK:(\d+)", usage).groups()
    output = [argument for argument in arguments if isinstance(argument, str)]
    print(f"{name} {output} {constants}: {registers} registers, {spilt} B spilt, {compiled.metadata.shared} B shared")


def launch_all(size, quick):
    chain, logs = Chain(np.full(size, 1 / size), np.full((size, size), 1 / size)), np.zeros((8, size))
    pieces = whole(np.array([0, 4]), np.array([4, 4]))
    seams = Seams(logs[:1], logs[:1], NO_ROWS, np.empty(0), np.empty(2))
    table, rows = torch.zeros((8, size), dtype=torch.float64), torch.zeros(8, dtype=torch.uint8)
    kinds = [Tabulated(Table(np.arange(8.0), logs), rows), Computed(table, lambda x: x, True)]
    for evidence in kinds[:1] if quick else [*kinds, kinds[0]._replace(rows=rows.int())]:
        job = Job(chain, evidence)
        (window,) = job.windows.of(pieces)
        outputs = [("gamma", table, np.ones(2))]
        if not quick:
            outputs += [("", None, None), ("filtered", table, None), ("alpha", table, None), ("gamma", table, None)]
            Job(chain, evidence, maximising=True).sweep(pieces, seams)
        for output, out, weights in outputs:
            with contextlib.suppress(UnderflowError):  # nothing has run, so the notes are noise
                job.advance(window, seams, output, out, weights=weights)
        job.decode(window, seams, rows.int())
    tally.add_by_row(table, tally.sort(rows), logs)
    x, means = table[:, :1], logs.T[:, :1]
    for scales in [means[:, None]] if quick else [means[:, None], means]:
        quadratic.forms(x, means, scales, means)
    quadratic.moments(x, table, full=False)


if __name__ == "__main__":
    triton.runtime.driver.set_active(
        SimpleNamespace(
            get_current_device=lambda: 0,
            get_current_stream=lambda _: 0,
            get_current_target=lambda: GPUTarget("cuda", 90, 32),
        )
    )
    device.launch = compile_only
    with np.errstate(all="ignore"):
        for states in filter(str.isdigit, sys.argv[1:]):
            launch_all(int(states), "--quick" in sys.argv)
