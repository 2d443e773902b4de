"""hmmlearn's interface on hmmlab: write `from hmmlab.hmmlearn import hmm` in place of `from hmmlearn import hmm`."""

from hmmlab.hmmlearn import base, hmm
from hmmlab.hmmlearn.conversion import from_hmmlearn, to_hmmlearn

__all__ = ["base", "from_hmmlearn", "hmm", "to_hmmlearn"]
