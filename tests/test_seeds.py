import numpy as np
import pytest
from cases import CASES

import hmmlab as hl

M, X = CASES["missing"].model, [0, 2, 2, 1, 0]


@pytest.mark.parametrize("seed", [-1, 1.5, "abc"])
@pytest.mark.parametrize(
    "call",
    [
        lambda seed: M.sample(3, seed=seed),
        lambda seed: M.sample_paths(X, 2, seed=seed),
        lambda seed: M.residuals(X, seed=seed),
        lambda seed: hl.select(X, [1, 2], seed=seed),
        lambda seed: hl.fit_online(states=2, seed=seed),
    ],
)
def test_a_bad_seed_is_refused_at_once(call, seed):
    with pytest.raises(hl.InputError, match="seed must be a whole number, 0 or more"):
        call(seed)


def test_looking_at_an_online_fit_does_not_use_up_its_generator():
    x = M.sample(300, seed=0).observations
    seen, unseen = (hl.fit_online(x[:100], 2, restarts=1, seed=np.random.default_rng(1)) for _ in range(2))
    assert seen.model.n_states == 2
    assert np.array_equal(seen.update(x[100:]).model.transitions, unseen.update(x[100:]).model.transitions)
