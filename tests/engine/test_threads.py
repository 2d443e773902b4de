import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from cases import CASES

import hmmlab as hl
from hmmlab.engine.threads import spread


def fitted(_=None):
    model = CASES["missing"].model
    with hl.using(threads=3):
        return hl.fit(
            np.random.default_rng(0).integers(0, 3, 400_000), init=model, max_iter=2
        ).model.transitions.tobytes()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_threaded_fit_repeats_in_forked_children_and_in_threads():
    first = fitted()
    with multiprocessing.get_context("fork").Pool(2) as children, ThreadPoolExecutor(3) as threads:
        assert {*children.map_async(fitted, range(2)).get(120), *threads.map(fitted, range(3))} == {first}


def test_the_first_failure_is_the_one_raised():
    def work(i):
        if i >= 5:
            raise KeyError(i)

    with hl.using(threads=4), pytest.raises(KeyError, match="5"):
        spread(work, range(50))


def test_an_exit_in_another_thread_reaches_the_caller_and_leaves_the_pool_whole():
    both = threading.Barrier(2, timeout=60)

    def work(_):
        both.wait()
        if threading.current_thread().name == "hmmlab":
            raise SystemExit

    for _ in range(3):
        with hl.using(threads=2), pytest.raises(SystemExit):
            spread(work, range(2))


@pytest.mark.parametrize("options", [{"threads": 0}, {"threads": 1.5}, {"device": "tpu"}])
def test_bad_settings_are_refused(options):
    with pytest.raises(ValueError, match=next(iter(options))), hl.using(**options):
        pass
