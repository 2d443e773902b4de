"""The calculations that a textbook does by hand, with their arithmetic."""

from hmmlab.explaining.enumeration import Enumeration, Operations, brute_force
from hmmlab.explaining.explanation import Explanation, explain

__all__ = ["Enumeration", "Explanation", "Operations", "brute_force", "explain"]
