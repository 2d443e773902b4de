"""Models on the GPU: every family, fits, and tensors in and out."""

# ruff: noqa: F811  (imported fixtures)

import gc
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from on_gpu import cuda, kernels_only, on_cpu, tensor, torch  # noqa: F401

import hmmlab as hl
from hmmlab.engine.cuda import device
from hmmlab.engine.tensors import host

MEANS, COVARIANCES = [[0, 1], [2, -1]], [[[1, 0.5], [0.5, 2]], [[2, -0.3], [-0.3, 1]]]
VECTORS = np.array([[0.5, 1], [2, -1], [1, 0.25], [3, 0.5], [-1, 2], [1, 1.5]])
GAPS = np.where(np.eye(6, 2), np.nan, VECTORS)
SYMBOLS = hl.Categorical([[0.5, 0.3, 0.2], [0.1, 0.2, 0.7]], symbols=[7, 3, 5])
FAMILIES = {
    "categorical": (SYMBOLS, np.array([3, 5, 7, 7, 5, 3])),
    "far from zero": (hl.Gaussian([1e9, 1e9 + 2], [1, 2]), 1e9 + VECTORS[:, 0]),
    "diagonal with gaps": (hl.Gaussian(MEANS, [[1, 2], [2, 1]]), GAPS.astype(np.float32)),
    "full": (hl.Gaussian(MEANS, covariances=COVARIANCES), VECTORS),
    "full with gaps": (hl.Gaussian(MEANS, covariances=COVARIANCES), GAPS),
    "precomputed": (hl.Precomputed(2), GAPS),
    "poisson": (hl.Poisson([1, 4]), np.array([0, 2, 5, 1, 7, 3])),
    "mixture": (hl.GaussianMixture([[0.5, 0.5], [0.2, 0.8]], MEANS, [[1, 2], [2, 1]]), VECTORS[:, 0]),
}


def model_of(family):
    return hl.HMM(states=["a", "b"], start=[0.6, 0.4], transitions=[[0.7, 0.3], [0.2, 0.8]], emissions=family)


def short(values):
    return hl.Sequences.from_lengths(values, [2, 0, 1, 2, 1])


@pytest.mark.parametrize("name", FAMILIES)
def test_every_family_scores_tensors_and_learns_as_on_the_processor(kernels_only, name):
    family, x = FAMILIES[name]
    model = model_of(family)
    totals = model.log_likelihood(short(tensor(x)))
    assert torch.is_tensor(totals)
    assert_allclose(host(totals), on_cpu(model.log_likelihood, short(x)), rtol=1e-13)
    options = {"init": model, "max_iter": 1, "tol": 0, "prior": 1}
    got, wanted = hl.fit(short(tensor(x)), **options).model, on_cpu(hl.fit, short(x), **options).model
    assert_allclose(got.transitions, wanted.transitions, rtol=1e-12)
    for parameter, values in wanted.emissions.parameters.items():
        assert_allclose(got.emissions.parameters[parameter], values, rtol=1e-6 if x.max() > 1e6 else 1e-12)


def test_tied_states_learn_together(kernels_only):
    options = {"init": model_of(hl.Gaussian([1, 1], [1, 1])), "tie": [["a", "b"]], "max_iter": 1}
    assert_allclose(hl.fit(short(VECTORS[:, 0]), **options).model.emissions.means, VECTORS[:, 0].mean())


@pytest.mark.parametrize("name", ["categorical", "full"])
def test_tensors_in_give_tensors_out_without_a_copy_to_the_host(kernels_only, name):
    family, x = FAMILIES[name]
    model, many = model_of(family), hl.Sequences(tensor(x).reshape(3, 2, *x.shape[1:]))
    posterior, path = model.posterior(many), model.viterbi(many)
    assert "values" not in vars(many)
    assert all(map(torch.is_tensor, [*posterior, *posterior[1:], posterior.tensor, path.states[0], path.log_prob]))
    plain = hl.Sequences.from_lengths(x, [2, 2, 2])
    assert_allclose(np.asarray(posterior), np.asarray(on_cpu(model.posterior, plain)), rtol=1e-12)
    assert path.segments() == on_cpu(model.viterbi, plain).segments()


def test_one_tensor_and_a_list_of_them_mirror_the_input(cuda):
    model, x = model_of(SYMBOLS), tensor([3, 7], dtype=torch.uint8)
    assert model.log_likelihood(x).shape == ()
    assert model.filter(x).shape == (2, 2)
    assert_array_equal(model.viterbi(x).labels, on_cpu(model.viterbi, [3, 7]).labels)
    assert [steps.shape for steps in model.filter([x, x[:0], x[:1]])] == [(2, 2), (0, 2), (1, 2)]
    assert model.posterior(x[:0]).shape == (0, 2)


def test_other_questions_take_tensors_and_answer_in_numpy(cuda):
    model = model_of(SYMBOLS)
    assert model.log_joint(tensor([3, 7]), tensor([1, 0])) == model.log_joint([3, 7], ["b", "a"])
    assert_array_equal(model.pair_posterior(tensor([3, 7])), on_cpu(model.pair_posterior, [3, 7]))


@pytest.mark.parametrize(
    ("name", "x", "message"),
    [
        ("categorical", [3, 4], "unknown symbol 4 at position 1"),
        ("categorical", [2, 3], "unknown symbol 2 at position 0"),
        ("categorical", [3, 2**40], "unknown symbol 1099511627776 at position 1"),
        ("categorical", [[3, 3], [5, 5]], "could be read two ways"),
        ("full", [[0, 0], [0, np.inf]], "inf is not a finite number at position 1"),
        ("full", [[0, 0, 0]], "should be 2 numbers"),
    ],
)
def test_a_bad_tensor_gets_the_usual_error(cuda, name, x, message):
    with pytest.raises(hl.InputError, match=message):
        model_of(FAMILIES[name][0]).log_likelihood(tensor(x))


@pytest.mark.parametrize("name", ["categorical", "full"])
def test_the_data_of_a_fit_goes_to_the_card_once_and_is_then_let_go(kernels_only, monkeypatch, name):
    family, x = FAMILIES[name]
    sent, upload = [], device.upload
    monkeypatch.setattr(device, "upload", lambda array, to: sent.append(array) or upload(array, to))
    gc.collect()
    before = set(device._kept)
    hl.fit(short(x), init=model_of(family), max_iter=2, tol=0, prior=1)
    assert sum(isinstance(array, np.ndarray) and len(array) == len(x) for array in sent) == 1
    sent.clear()
    gc.collect()
    assert set(device._kept) == before


def test_an_array_that_changes_between_calls_is_read_again(kernels_only):
    model, x = model_of(hl.Gaussian([0, 1], [1, 1])), np.zeros(1)
    model.log_likelihood(x)
    x += 3
    assert_allclose(model.log_likelihood(x[::-1]), model.log_likelihood(x))
    assert_allclose(model.log_likelihood(x), on_cpu(model.log_likelihood, x))


def test_sequences_keep_their_own_copy_of_a_tensor(cuda):
    x = tensor([[3, 7], [5, 5]])
    many = hl.Sequences(x)
    x += 1
    assert many.tensor.tolist() == many.values.tolist() == [3, 7, 5, 5]


def test_numpy_users_never_import_torch(examples):
    code = f"import sys, hmmlab; hmmlab.load({str(examples / 'casino.json')!r}).posterior([None])"
    subprocess.run([sys.executable, "-c", f"{code}; assert 'torch' not in sys.modules"], check=True)
