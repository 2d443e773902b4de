"""The log-likelihood as a PyTorch function, so that a network can be trained through a hidden Markov model.

The gradient with respect to the log of a probability is the expected count of its event, so the backward
pass is Baum-Welch's E-step.
"""

from typing import Any, NamedTuple

import numpy as np

from hmmlab import engine
from hmmlab.arrays import Array, Floats, Ints, spans
from hmmlab.engine.inputs import Chain, Computed
from hmmlab.engine.tensors import Tensor, host, is_tensor, on_device
from hmmlab.errors import InputError
from hmmlab.extras import needing
from hmmlab.quoting import listing

with needing("gpu"):
    import torch

__all__ = ["log_likelihood"]


def log_likelihood(
    log_emissions: Tensor, log_start: Any, log_transitions: Any, log_end: Any = None, *, lengths: Any = None
) -> Tensor:
    """log P(sequence), with gradients for all four arguments: a scalar for one sequence, (B,) for many.

    It is computed in float64 on the device of `log_emissions`, whose type the result has. The arguments need
    not be normalised: the result is then the log of the sum over paths, as in a conditional random field.
    An impossible sequence gives -inf, and adds nothing to the gradients.

    Args:
        log_emissions: (T, K) log P(observation | state), or (B, T, K) for many sequences.
        log_start: (K,).
        log_transitions: (K, K), a row for each state that is left.
        log_end: (K,), if a sequence must stop.
        lengths: Of the B sequences, whose padding is then ignored; or of those that lie end to end in (T, K).
    """
    if not (is_tensor(log_emissions) and log_emissions.is_floating_point() and log_emissions.ndim in (2, 3)):
        raise InputError("log_emissions must be a floating-point tensor of the shape (T, K) or (B, T, K)")
    size = log_emissions.shape[-1]
    if not size:
        raise InputError("log_emissions has no states: its last axis is empty")
    begins, sizes = _layout(log_emissions.shape[:-1], lengths)
    totals = _LogLikelihood.apply(
        log_emissions,
        _checked(log_start, "log_start", (size,)),
        _checked(log_transitions, "log_transitions", (size, size)),
        None if log_end is None else _checked(log_end, "log_end", (size,)),
        begins,
        sizes,
    )
    return totals[0] if log_emissions.ndim == 2 and lengths is None else totals


def _checked(given: Any, name: str, shape: tuple[int, ...]) -> Tensor:
    logs = torch.as_tensor(given, dtype=torch.float64)
    if logs.shape != shape:
        raise InputError(f"{name} must have the shape {shape} for {shape[0]} states, not {tuple(logs.shape)}")
    if not (fine := logs < np.inf).all():
        raise InputError(f"{name}{(~fine).nonzero()[0].tolist()} is NaN or +inf")
    return logs


def _layout(shape: tuple[int, ...], lengths: Any) -> tuple[Ints, Ints]:
    """Each sequence's first row among all those of the log-emissions, and its length."""
    *batch, steps = shape
    sizes = np.full(batch or 1, steps) if lengths is None else np.asarray(host(lengths))
    if sizes.ndim != 1 or (sizes.size and sizes.dtype.kind not in "iu") or ((sizes < 0) | (sizes > steps)).any():
        raise InputError(f"the lengths must be whole numbers from 0 to {steps:,}, not [{listing(sizes.ravel())}]")
    sizes = sizes.astype(np.int64)
    if batch and len(sizes) != batch[0]:
        raise InputError(f"there are {len(sizes):,} lengths for {batch[0]:,} sequences")
    if not batch and sizes.sum() != steps:
        raise InputError(f"the lengths [{listing(sizes)}] sum to {sizes.sum():,}, but there are {steps:,} steps")
    return np.arange(len(sizes)) * steps if batch else np.cumsum(sizes) - sizes, sizes


class _Problem(NamedTuple):
    chain: Chain
    begins: Ints
    lengths: Ints
    resident: bool  # whether the GPU's kernels do the work

    def of(self, logs: Tensor, chosen: Any) -> tuple[Chain, Computed, Ints]:
        """The engine's arguments for some sequences. An observation is its row's number, so padding is never read."""
        flat, lengths = logs.detach().flatten(end_dim=-2), self.lengths[chosen]
        begins, offsets = self.begins[chosen], np.append(0, np.cumsum(lengths))
        if self.resident:
            gaps, counts = (torch.as_tensor(a, device=flat.device) for a in (begins - offsets[:-1], lengths))
            rows = gaps.repeat_interleave(counts) + torch.arange(offsets[-1], device=flat.device)
        else:
            rows, flat = spans(begins, lengths), host(flat)

        def log_density(at: Array) -> Floats:
            found = flat[at]
            if len(found) and not found.max() < np.inf:
                place = np.unravel_index(host(at)[(host(found) < np.inf).all(axis=1).argmin()], logs.shape[:-1])
                raise InputError(f"log_emissions{list(map(int, place))} has a NaN or +inf")
            return found if is_tensor(at) else host(found)

        return self.chain, Computed(rows, log_density, portable=self.resident), offsets


def _probabilities(logs: Tensor) -> tuple[Floats, float]:
    """Divided by the largest, so that none overflows; and the log of that."""
    top = float(logs.max().nan_to_num(neginf=0))
    return np.ascontiguousarray(np.exp(host(logs) - top)), top


class _LogLikelihood(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, logs: Tensor, start: Tensor, moves: Tensor, end: Tensor, begins: Ints, sizes: Ints) -> Tensor:
        (first, at_start), (matrix, at_move) = _probabilities(start), _probabilities(moves)
        last, at_end = (None, 0) if end is None else _probabilities(end)
        ctx.problem = problem = _Problem(Chain(first, matrix, last), begins, sizes, on_device(logs))
        totals = engine.log_likelihood(*problem.of(logs, slice(None)))
        totals += np.where(sizes > 0, at_start + (sizes - 1) * at_move + at_end, 0)
        ctx.counted = (totals > -np.inf) & (sizes > 0)
        ctx.save_for_backward(logs, start, moves, end)
        return logs.new_tensor(totals)

    @staticmethod
    @torch.autograd.function.once_differentiable  # type: ignore[untyped-decorator]
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, ...]:
        logs, *parameters = ctx.saved_tensors
        wanted = ctx.needs_input_grad[0]
        of_logs = logs.new_zeros(logs.shape) if wanted else None
        gradients = [None if parameter is None else torch.zeros_like(parameter) for parameter in parameters]
        weights = np.where(ctx.counted, host(upstream), 0).astype(np.float64)
        if not np.isfinite(weights).all():  # a gradient scaler must see its overflow
            return *(None if g is None else g.fill_(np.nan) for g in (of_logs, *gradients)), None, None
        for sign in (1, -1):  # the engine's weights are not negative
            if not (chosen := sign * weights > 0).any():
                continue
            # Statistics need only add up, and lists do: this one gathers the posterior, a block at a time.
            chain, evidence, offsets = ctx.problem.of(logs, chosen)
            _, counts = engine.expect(
                chain,
                evidence,
                offsets,
                lambda rows, gamma: ([(rows, gamma)] if wanted else [],),
                sign * weights[chosen],
            )
            for rows, gamma in counts.emissions[0]:
                assert of_logs is not None
                at, terms = torch.as_tensor(rows, device=logs.device), torch.as_tensor(gamma).to(logs)
                of_logs.flatten(end_dim=-2).index_add_(0, at, terms, alpha=sign)
            for gradient, count in zip(gradients, counts[:3], strict=True):
                if gradient is not None:
                    gradient += sign * gradient.new_tensor(count)
        return of_logs, *gradients, None, None
