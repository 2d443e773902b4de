import numpy as np
import oracles
from hypothesis import given
from hypothesis import strategies as st
from problems import random_problem


@given(st.integers(1, 3), st.integers(1, 5), st.integers(0, 2**32))
def test_log_space_agrees_with_enumeration(size, length, seed):
    problem = random_problem(size, [length], seed)
    arguments = problem.start, problem.transitions, problem.end, problem.logs[problem.rows]
    exact, plain = oracles.by_enumeration(*arguments), oracles.in_log_space(*arguments)
    assert (exact is None) == (plain is None)
    for want, got in zip(exact or (), plain or (), strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-10, atol=1e-12)
