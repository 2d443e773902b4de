import contextlib
import json
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse
from cases import CASES
from families import model_of
from hypothesis import given
from hypothesis import strategies as st

import hmmlab as hl
from hmmlab.io.model_file import from_dict, to_dict

UMBRELLA = CASES["umbrella"].model


def test_names_order_and_bits_survive(tmp_path):
    rng, names = np.random.default_rng(0), [f"s{i}" for i in range(12)]
    symbols = ["1", 1, 2.5, '"\n', "é", "\ud800"]
    family = hl.Categorical(rng.dirichlet([0.01] * 6, 12), symbols)
    model = hl.HMM(
        states=names, start=rng.dirichlet([1] * 12), transitions=rng.dirichlet([1] * 12, 12), emissions=family
    )
    hl.save(model, tmp_path / "m.json")
    loaded = hl.load(tmp_path / "m.json")
    assert (loaded.states, loaded.emissions.symbols, to_dict(loaded)) == (tuple(names), tuple(symbols), to_dict(model))


def test_a_sparse_model_with_ends_in_format_1_still_opens(tmp_path):
    model = hl.load(Path(__file__).parents[1] / "fixtures/format-1/sparse.json")
    hl.save(model, tmp_path / "m.json")
    for own in (model, hl.load(tmp_path / "m.json")):
        assert isinstance(own.transitions, scipy.sparse.csr_array)
        assert (own.transitions.toarray().tolist(), own.end.tolist(), own.columns) == (
            [[0.7, 0.3], [0, 0.9]],
            [0, 0.1],
            ("seen",),
        )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_written_by_hand_opens(tmp_path, encoding):
    content = to_dict(UMBRELLA) | {"start": {"rainy": 1}, "transitions": {"sunny": {"rainy": 1}, "rainy": {"sunny": 1}}}
    (tmp_path / "m.json").write_text(json.dumps(content), encoding)
    assert hl.load(tmp_path / "m.json").transitions.tolist() == [[0, 1], [1, 0]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"format": 1,\n"start": [', "line 2"),
        ("[" * 100_000, "nested too deeply"),
        ('{"format": 2, "anything": 0}', "format 2.*upgrade"),
        ('{"format": 1, "format": 1}', "appears twice"),
        ("[]", "not a model file"),
        (json.dumps(to_dict(UMBRELLA) | {"stop": []}), "unknown field `stop`"),
        (json.dumps(to_dict(UMBRELLA) | {"emissions": {"family": "os.system"}}), "unknown family"),
        (json.dumps(to_dict(UMBRELLA) | {"emissions": {"family": "poisson"}}), "rates"),
        (json.dumps(to_dict(UMBRELLA) | {"transitions": {"sparse": [[0, 2, 1]]}}), "state 2"),
    ],
    ids=range(9),
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, text, message):
    (tmp_path / "m.json").write_text(text)
    with pytest.raises(hl.InputError, match=rf"m\.json.*{message}"):
        hl.load(tmp_path / "m.json")


junk = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["", "tied", "sparse", "poisson"]),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["family", "sparse", "rt", "0"]), inner)
    ),
    max_leaves=6,
)


@pytest.mark.parametrize("name", ["categorical", "multinomial", "tied", "mixture", "independent"])
@given(st.data())
def test_damage_gives_a_model_or_a_clear_error(name, data):
    content = node = to_dict(model_of(name))
    while True:
        key = data.draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
        if not isinstance(node[key], list | dict) or data.draw(st.integers(0, 2)) == 0:
            break
        node = node[key]
    node[key] = data.draw(junk)
    with contextlib.suppress(hl.InputError):
        model = from_dict(content)
        assert to_dict(from_dict(json.loads(json.dumps(to_dict(model), allow_nan=False)))) == to_dict(model)


def test_a_save_that_is_killed_leaves_the_old_file(tmp_path):
    path = tmp_path / "m.json"
    hl.save(UMBRELLA, path)
    code = "import os, sys, hmmlab as hl; m = hl.load(sys.argv[1]); os.fsync = lambda _: os.kill(os.getpid(), 9); "
    code += "hl.save(m.replace(start=[1, 0]), sys.argv[1])"
    assert subprocess.run([sys.executable, "-c", code, path], check=False).returncode == -signal.SIGKILL
    assert to_dict(hl.load(path)) == to_dict(UMBRELLA)


def test_saving_keeps_permissions_and_links_and_leaves_no_litter(tmp_path):
    path, link = tmp_path / "m.json", tmp_path / "link.json"
    path.touch(0o600)
    link.symlink_to(path)
    hl.save(UMBRELLA, link)
    assert (link.is_symlink(), path.stat().st_mode & 0o777, len(list(tmp_path.iterdir()))) == (True, 0o600, 2)
    with pytest.raises(FileNotFoundError, match=r"nowhere.m\.json"):
        hl.save(UMBRELLA, tmp_path / "nowhere/m.json")
