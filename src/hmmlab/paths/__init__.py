"""Paths other than Viterbi's: the next best, random ones, and the one with the most states right."""
