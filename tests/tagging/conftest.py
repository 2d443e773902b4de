import pytest

import hmmlab as hl
from hmmlab.tagging import read_tagged


@pytest.fixture(scope="session")
def corpus(examples):
    """A few dozen model-labelled sentences."""
    return read_tagged(examples / "tagged.tsv")


@pytest.fixture(scope="session")
def tagger(corpus):
    return hl.Tagger.train(corpus)
