import numpy as np
import pytest
from cases import CASES
from numpy.testing import assert_allclose
from shown import FAMILIES, example

import hmmlab as hl


def test_the_magicians_eight_paths_and_what_they_cost(examples):
    found = hl.brute_force(hl.load(examples / "magician.json"), "HHT")
    assert found.paths.tolist()[:3] == [[0, 0, 0], [0, 0, 1], [0, 1, 0]]
    assert_allclose([found.total, found.probabilities.sum()], 0.118656)
    assert found.best.labels.tolist() == ["coin 1", "coin 2", "coin 1"]
    assert (found.operations, found.forward_operations, found.forward_operations.total) == ((40, 7), (14, 5), 19)
    assert "coin 1, coin 2, coin 1 0.8 x 0.7 x 0.9 x 0.4 x 0.9 x 0.3 0.054432" in " ".join(str(found).split())


@pytest.mark.parametrize(
    "given",
    [*(example(family, 7) for family in FAMILIES), *(case[:2] for case in CASES.values() if 0 < len(case.x) < 8)],
)
def test_it_agrees_with_the_recursions(given):
    model, x = given
    found = hl.brute_force(model, x)
    assert_allclose(found.log_total, model.log_likelihood(x), 1e-12, 1e-14)
    assert "Operations" in str(found)
    if found.log_total > -np.inf:
        assert found.best.states.tolist() == model.viterbi(x).states.tolist()


def test_an_impossible_sequence_has_no_best_path():
    found = hl.brute_force(hl.HMM(start=[1], transitions=[[1]], emissions=hl.Bernoulli([0])), [0, 1])
    assert (found.total, found.best) == (0, None)
    assert "P(x) = 0" in str(found)


def test_too_many_paths_are_refused():
    model, _ = example("bernoulli", 0)
    with pytest.raises(hl.InputError, match=r"2\^1,000,000 paths.*up to 1,048,576"):
        hl.brute_force(model, np.zeros(10**6, np.uint8))
    with pytest.raises(hl.InputError, match="up to 7"):
        hl.brute_force(model, [0, 1, 0], max_paths=7)
    assert len(hl.brute_force(model, [0, 1, 0], max_paths=8).paths) == 8
