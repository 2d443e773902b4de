"""Fitting: one EM loop, and a search over its starts."""
