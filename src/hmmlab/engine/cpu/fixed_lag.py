"""Fixed-lag smoothing."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

from hmmlab.arrays import Floats
from hmmlab.engine.cpu.forward import NORMALISER, RESCALE
from hmmlab.engine.cpu.numbers import Best, Real, Wide, finite
from hmmlab.engine.cpu.operators import LANES, Moves
from hmmlab.engine.cpu.rows import gather, scatter
from hmmlab.engine.cpu.steps import Variant, bound
from hmmlab.engine.cpu.tracing import Buffer, Kernel, Value, loop, minimum, scratch, splat, when
from hmmlab.engine.inputs import Chain


def smoother(chain: Chain) -> Callable[[Floats, Floats, Floats], None]:
    """`_fixed_lag` as a function of `alphas`, `logs` and `out`: in plain floats, where those are exact."""
    kernel = functools.cache(functools.partial(bound, _fixed_lag, chain, reverse=True))

    def smooth(alphas: Floats, logs: Floats, out: Floats) -> None:
        width = LANES if len(out) >= LANES else 1
        if len(out) and not kernel(Real, width)(alphas, logs, out):
            kernel(Wide, width)(alphas, logs, out)

    return smooth


@Kernel
def _fixed_lag(variant: Variant, back: Moves, alphas: Buffer, logs: Buffer, out: Buffer) -> None:
    """out[t] = P(state at t | the steps up to t + lag), where `logs` has `lag` more rows than `out`.

    `alphas` are logs, up to a constant for each step. Each lane runs backward over a window of its own.
    """
    number: Any = variant.number
    size, width, lag = out.shape[1], variant.width, logs.length - out.length
    operator, beta, ahead = variant.on(back, size), variant.vector(size), variant.vector(size)
    evidence = scratch(size, number.PARTS, logs.length)

    def starts(table: Buffer) -> Iterator[Value]:
        return (minimum(t, table.length - width) for t in loop(table.length, step=width))

    def read(table: Buffer, t: Value) -> Iterator[tuple[Value, Any]]:
        rows = [table.row(t + lane) for lane in range(width)]
        top = finite(Best.total(lambda: (entry for _, entry in gather(rows, Best, size)), width).value)
        return ((j, number.from_log(entry.value - top)) for j, entry in gather(rows, Best, size))

    for t in starts(logs):
        for j, entry in read(logs, t):
            for k, part in enumerate(entry.parts):
                evidence.row(j).row(k)[t] = part
    one = number.of(splat(1.0, width))
    for t in starts(out):
        for j in beta.states():
            beta[j] = one
        for s in loop(lag):
            for j in beta.states():
                parts = (evidence.row(j).row(k).load(t + lag - s, width) for k in range(number.PARTS))
                ahead[j] = beta[j] * number(*parts)
            operator.advance(ahead, beta)
            with when(((lag - 1 - s) % RESCALE).equals(0)):
                beta.rescale()
        for j, alpha in read(alphas, t):
            ahead[j] = alpha * beta[j]
        normaliser = ahead.sum()
        normaliser.require(NORMALISER)
        share = one / normaliser
        scatter([out.row(t + lane) for lane in range(width)], size, lambda j: (ahead[j] * share).plain())
