import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

import hmmlab as hl
from hmmlab.engine.lattice import DTYPES

WORDS = ["THEY", "should", "BOOK", "1234", "cheerful", "flights", "."]


@pytest.fixture
def saved(tagger, tmp_path):
    tagger.save(tmp_path / "tagger.hmm")
    return tmp_path / "tagger.hmm"


def rewrite(path, name, change):
    with zipfile.ZipFile(path) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for member, content in members.items():
            archive.writestr(member, change(content) if member == name else content)


def test_a_saved_tagger_comes_back_to_the_bit(tagger, saved):
    loaded = hl.Tagger.load(saved)
    assert (loaded.tags, loaded.column) == (tagger.tags, tagger.column)
    assert loaded.probabilities(WORDS) == tagger.probabilities(WORDS)


def test_training_again_gives_the_same_file(corpus, saved, tmp_path):
    hl.Tagger.train(corpus).save(tmp_path / "again.hmm")
    assert (tmp_path / "again.hmm").read_bytes() == saved.read_bytes()


def test_a_file_of_format_1_still_means_the_same(corpus):
    """Trained on the model-labelled examples/tagged.tsv. If this fails, raise the format; do not remake the file."""
    tagger = hl.Tagger.load(Path(__file__).parents[1] / "fixtures/tagger-format-1.hmm")
    assert tagger.evaluate(corpus[:20]).unknown_words == 0
    assert tagger.tag(WORDS) == ["PRON", "AUX", "VERB", "NUM", "ADJ", "NOUN", "PUNCT"]
    assert [max(row.values()) for row in tagger.probabilities(WORDS)] == pytest.approx(
        [0.999597, 0.992146, 0.597038, 1.0, 0.985951, 0.999614, 1.0], abs=1e-5
    )


def test_a_failed_save_leaves_the_old_file(tagger, saved, monkeypatch):
    def fail(*_):
        raise OSError("the disk is full")

    before = saved.read_bytes()
    monkeypatch.setattr(zipfile.ZipFile, "writestr", fail)
    with pytest.raises(OSError, match="full"):
        tagger.save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_a_newer_format_is_refused(saved):
    rewrite(saved, "tagger.json", lambda _: json.dumps({"format": 2}))
    with pytest.raises(hl.InputError, match=r"format 2.*upgrade"):
        hl.Tagger.load(saved)


def test_other_files_are_refused(examples):
    with pytest.raises(hl.InputError, match=r"casino\.json: not a tagger file"):
        hl.Tagger.load(examples / "casino.json")


@pytest.mark.parametrize("damage", [lambda b: b[:-30], lambda b: b[:100], lambda b: b[:5000] + b"!!!!" + b[5004:]])
def test_a_damaged_file_is_refused(saved, damage):
    saved.write_bytes(damage(saved.read_bytes()))
    with pytest.raises(hl.InputError, match="damaged"):
        hl.Tagger.load(saved)


@pytest.mark.parametrize(
    ("name", "field", "value"),
    [
        ("word_sizes", ..., 33),
        ("candidates", "column", 500),
        ("candidates", "value", -1),
        ("weights", "column", -1),
        ("weights", "value", np.nan),
        ("families", "kind", 30_000),
        ("nodes", "base", 2**31),
    ],
)
def test_tables_that_point_outside_themselves_are_refused(saved, name, field, value):
    def change(content):
        array = np.frombuffer(content, DTYPES[name]).copy()
        array[field][3] = value
        return array.tobytes()

    rewrite(saved, name, change)
    with pytest.raises(hl.InputError, match="do not fit together"):
        hl.Tagger.load(saved)
