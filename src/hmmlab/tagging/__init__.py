"""A part-of-speech tagger, for any language and tag set."""

from hmmlab.tagging.corpus import read_tagged
from hmmlab.tagging.evaluation import Confusion, Evaluation
from hmmlab.tagging.tagger import Tagger

__all__ = ["Confusion", "Evaluation", "Tagger", "read_tagged"]
