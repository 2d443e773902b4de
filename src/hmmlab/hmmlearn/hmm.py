"""The five estimators, under the module name that hmmlearn gives them."""

from hmmlab.hmmlearn.discrete import CategoricalHMM, MultinomialHMM, PoissonHMM
from hmmlab.hmmlearn.gaussian import GMMHMM, GaussianHMM

__all__ = ["GMMHMM", "CategoricalHMM", "GaussianHMM", "MultinomialHMM", "PoissonHMM"]
