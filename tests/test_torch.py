"""The differentiable log-likelihood."""

# ruff: noqa: F811  (imported fixtures)

import numpy as np
import pytest
from numpy.testing import assert_allclose
from on_gpu import cuda, kernels_only, on_cpu, tensor, torch  # noqa: F401

import hmmlab as hl
from hmmlab.torch import log_likelihood


def arguments(*shape, place="cpu", end=True):
    rng, size = np.random.default_rng(0), shape[-1]
    shapes = [shape, (size,), (size, size), (size,)][: 3 + end]
    return [torch.tensor(3 * rng.normal(size=s), device=place, requires_grad=True) for s in shapes]


def plain(logs, start, moves, end=0):
    alpha = start + logs[0]
    for evidence in logs[1:]:
        alpha = torch.logsumexp(alpha[:, None] + moves, 0) + evidence
    return torch.logsumexp(alpha + end, 0)


@pytest.mark.parametrize(
    ("shape", "lengths", "end"), [((5, 3), None, False), ((3, 4, 2), [4, 1, 2], True), ((6, 2), [2, 0, 4], False)]
)
def test_the_gradients_pass_gradcheck(shape, lengths, end):
    assert torch.autograd.gradcheck(lambda *a: log_likelihood(*a, lengths=lengths), arguments(*shape, end=end))


def test_the_gradients_pass_gradcheck_on_the_gpu(kernels_only):
    given = arguments(2, 3, 2, place=tensor(0).device)
    assert torch.autograd.gradcheck(lambda *a: log_likelihood(*a, lengths=[3, 2]), given, fast_mode=True)


def test_a_sequence_cut_in_time_has_the_gradients_of_the_plain_recursion():
    given = arguments(1500, 40)
    got, wanted = log_likelihood(*given), plain(*given)
    assert_allclose(got.item(), wanted.item(), rtol=1e-13)
    for a, b in zip(torch.autograd.grad(got, given), torch.autograd.grad(wanted, given), strict=True):
        assert_allclose(a, b, rtol=1e-8)


def test_the_gpu_leaves_what_underflows_to_the_processor(cuda):
    logs = [[[0, -800], [-900, 0]], [[-1, -2], [-2, -0.5]]]
    parameters = [0.0, 0], [[0, -np.inf], [-np.inf, 0]]
    given = [tensor(values, dtype=torch.float64, requires_grad=True) for values in (logs, *parameters)]
    got = 2 * log_likelihood(*given)[0] - log_likelihood(*given)[1]
    wanted = 2 * plain(given[0][0], *given[1:]) - plain(given[0][1], *given[1:])
    for a, b in zip(torch.autograd.grad(got, given), torch.autograd.grad(wanted, given), strict=True):
        torch.testing.assert_close(a, b, rtol=1e-10, atol=0)


def test_it_is_the_log_likelihood_of_the_model():
    model = hl.HMM(start=[0.6, 0.4], transitions=[[0.7, 0.3], [0, 1]], emissions=hl.Precomputed(2))
    logs = torch.randn(9, 2, generator=torch.Generator().manual_seed(0), requires_grad=True)
    total = log_likelihood(logs, np.log(model.start), torch.tensor(model.transitions).log())
    total.backward()
    assert (total.shape, total.dtype) == ((), torch.float32)
    assert_allclose(total.item(), model.log_likelihood(logs), rtol=1e-6)
    assert_allclose(logs.grad, model.posterior(logs), atol=1e-6)


def test_padding_and_impossible_sequences_get_no_gradient():
    logs, *parameters = arguments(3, 4, 2)
    logs.data[0, 2:], logs.data[1, 1] = np.nan, -np.inf
    totals = log_likelihood(logs, *parameters, lengths=torch.tensor([2, 4, 4]))
    totals.sum().backward()
    assert totals.isfinite().tolist() == [True, False, True]
    assert_allclose(logs.grad.sum(2), [[1, 1, 0, 0], [0, 0, 0, 0], [1, 1, 1, 1]])
    assert_allclose([parameter.grad.sum() for parameter in parameters], [2, 4, 2])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"log_emissions": torch.zeros(3)}, r"shape \(T, K\) or"),
        ({"log_emissions": torch.tensor([[[0, 0], [0, np.nan]]])}, r"log_emissions\[0, 1\] has a NaN"),
        ({"log_start": [0.0]}, r"log_start must have the shape \(2,\)"),
        ({"log_transitions": [[0, 0], [np.inf, 0]]}, r"log_transitions\[1, 0\] is NaN or \+inf"),
        ({"lengths": [4, 1]}, "from 0 to 3"),
        ({"lengths": [1.5, 1]}, "whole numbers"),
        ({"lengths": [3]}, "1 lengths for 2 sequences"),
        ({"log_emissions": torch.zeros(3, 2), "lengths": [1, 1]}, "sum to 2, but there are 3"),
    ],
)
def test_bad_arguments_are_named(change, message):
    given = {"log_emissions": torch.zeros(2, 3, 2), "log_start": [0, 0], "log_transitions": np.zeros((2, 2))}
    with pytest.raises(hl.InputError, match=message):
        log_likelihood(**given | change)
