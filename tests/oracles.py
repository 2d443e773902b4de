"""Slow, plain answers. Enumeration checks the log-space recursions, which check the engine."""

import itertools
from typing import NamedTuple

import numpy as np


class Answers(NamedTuple):
    log_likelihood: float
    filtered: np.ndarray
    posterior: np.ndarray
    pairs: np.ndarray  # summed over time
    best: float


def log(p):
    with np.errstate(divide="ignore"):
        return np.log(np.asarray(p, float))


def logsumexp(x, axis=None):
    top = np.max(x, axis=axis, keepdims=True)
    top = np.where(np.isfinite(top), top, 0)
    return (log(np.exp(x - top).sum(axis=axis, keepdims=True)) + top).squeeze(axis)[()]


def softmax(x, axis=None):
    weights = np.exp(x - np.max(x, axis=axis, keepdims=True))
    return weights / weights.sum(axis=axis, keepdims=True)


def path_score(start, transitions, end, logs, path):
    path = np.asarray(path)
    stop = 0 if end is None else log(end[path[-1]])
    moves = log(transitions[path[:-1], path[1:]]).sum()
    return log(start[path[0]]) + moves + logs[np.arange(len(path)), path].sum() + stop


def every_path(start, transitions, end, logs):
    """All paths, and the log of each one's joint probability with the (T, K) log-likelihoods."""
    paths = np.array(list(itertools.product(range(len(start)), repeat=len(logs))))
    return paths, np.array([path_score(start, transitions, end, logs, path) for path in paths])


def by_enumeration(start, transitions, end, logs):
    """The answers, or None for an impossible sequence."""
    size = len(start)
    paths, scores = every_path(start, transitions, end, logs)
    if scores.max() == -np.inf:
        return None
    weights, pairs, filtered = softmax(scores), np.zeros((size, size)), []
    for t in range(len(logs)):
        prefixes, prefix_scores = every_path(start, transitions, None, logs[: t + 1])
        filtered.append(np.bincount(prefixes[:, -1], softmax(prefix_scores), size))
        if t:
            np.add.at(pairs, (paths[:, t - 1], paths[:, t]), weights)
    posterior = np.array([np.bincount(states, weights, size) for states in paths.T])
    return Answers(logsumexp(scores), np.array(filtered), posterior, pairs, scores.max())


def in_log_space(start, transitions, end, logs):
    """The answers, or None for an impossible sequence."""
    moves, stop = log(transitions), np.zeros(len(start)) if end is None else log(end)
    alpha, beta = np.empty_like(logs), np.empty_like(logs)
    predicted, best, total = log(start), log(start), 0.0
    for t, evidence in enumerate(logs):
        scale = logsumexp(predicted + evidence)
        if scale == -np.inf:
            return None
        alpha[t], delta, total = predicted + evidence - scale, best + evidence, total + scale
        predicted, best = logsumexp(alpha[t][:, None] + moves, 0), (delta[:, None] + moves).max(0)
    total += logsumexp(alpha[-1] + stop)
    if total == -np.inf:
        return None
    beta[-1], pairs = stop, np.zeros_like(moves)
    for t in range(len(logs) - 2, -1, -1):
        onward = moves + logs[t + 1] + beta[t + 1]
        pairs += softmax(alpha[t][:, None] + onward)
        beta[t] = logsumexp(onward - onward.max(), 1)
    return Answers(total, np.exp(alpha), softmax(alpha + beta, 1), pairs, (delta + stop).max())
