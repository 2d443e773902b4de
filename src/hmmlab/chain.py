"""The hidden chain: building one from what the user wrote, and its long-run behaviour."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hmmlab import checks
from hmmlab.arrays import Bools, Floats, Ints, frozen
from hmmlab.engine.inputs import Chain, Matrix
from hmmlab.errors import InputError
from hmmlab.quoting import listing, quote
from hmmlab.vocabulary import Vocabulary

_DENSE_NAMES = 1000  # a nested dict of more states than this gives a sparse matrix
_ELIMINATION = 600  # the most states whose stationary distribution is found by dense elimination


def build(states: Vocabulary, start: Any, transitions: Any, end: Any) -> Chain:
    """A checked chain with read-only arrays."""
    size = len(states.names)
    first = checks.distributions(_by_state(start, states), "start", [1])
    stop = None if end is None else checks.numbers(_by_state(end, states), "end", [1], least=0)
    matrix = _matrix(transitions, states)
    for what, array, shape in [
        ("start", first, (size,)),
        ("transitions", matrix, (size, size)),
        ("end", stop, (size,)),
    ]:
        if array is not None and array.shape != shape:
            raise InputError(f"{what} has the shape {array.shape}, but the emissions have {size} states")
    extra = 0 if stop is None else stop
    by = checks.divisors(
        matrix.sum(axis=1) + extra,
        lambda row: (
            f"transitions row {quote(states.names[row])}" + ("" if stop is None else " with its end probability")
        ),
        lambda: matrix.sum(axis=0) + extra,
    )
    if by is not None:
        stop = None if stop is None else stop / by
        if isinstance(matrix, np.ndarray):
            matrix = matrix / by[:, None]
        else:
            matrix.data /= by.repeat(np.diff(matrix.indptr))
    return sealed(first, matrix, stop)


def sealed(start: Floats, transitions: Matrix, end: Floats | None) -> Chain:
    """A chain of arrays that are known to be right, and that nothing else holds."""
    if isinstance(transitions, np.ndarray):
        frozen(transitions)
    else:
        if not transitions.data.all():
            transitions = transitions.copy()
            transitions.eliminate_zeros()
        for array in (transitions.data, transitions.indices, transitions.indptr):
            frozen(array)
    return Chain(frozen(start), transitions, None if end is None else frozen(end))


def _by_state(given: Any, states: Vocabulary) -> Any:
    if not isinstance(given, Mapping):
        return given
    by_code = {states.code(name): value for name, value in given.items()}
    return [by_code.get(code, 0) for code in range(len(states.names))]


def _matrix(given: Any, states: Vocabulary) -> Matrix:
    if isinstance(given, Mapping):
        from scipy.sparse import coo_array

        if not all(isinstance(row, Mapping) for row in given.values()):
            raise InputError('transitions by name are a dict of dicts, as in {"sunny": {"rainy": 0.3, ...}, ...}')
        cells = [(states.code(a), states.code(b), p) for a, row in given.items() for b, p in row.items()]
        sources, targets, probs = zip(*cells, strict=True) if cells else ((0,), (0,), (0,))
        size = len(states.names)
        matrix = _matrix(
            coo_array((checks.numbers(probs, "transitions", [1]), (sources, targets)), (size, size)), states
        )
        return matrix if isinstance(matrix, np.ndarray) or size > _DENSE_NAMES else matrix.toarray()
    if not hasattr(given, "tocsr"):
        return checks.numbers(given, "transitions", [2], least=0)
    from scipy.sparse import csr_array

    sparse: Any = csr_array(given, dtype=np.float64, copy=True)
    sparse.sum_duplicates()
    if (bad := ~(np.isfinite(sparse.data) & (sparse.data >= 0))).any():
        cell = [int(axis[bad.argmax()]) for axis in sparse.tocoo().coords]
        raise InputError(f"transitions{cell} is {sparse.data[bad.argmax()]:g}, but must be 0 or more")
    return sparse


def _graph(chain: Chain) -> Any:
    from scipy.sparse import csr_array

    sources, targets, probs = chain.edges
    return csr_array((probs, (sources.astype(np.int32), targets.astype(np.int32))), (len(chain.start),) * 2)


def thinned(chain: Chain) -> Chain:
    """The same chain; with a sparse matrix if it is large and nearly empty, so that an M-step costs its edges."""
    size = len(chain.start)
    if size < 256 or 16 * chain.n_edges > size * size:
        return chain
    return sealed(chain.start, _graph(chain), chain.end)


def _reached(graph: Any, origins: Floats) -> Bools:
    from scipy.sparse.csgraph import dijkstra

    return np.asarray(np.isfinite(dijkstra(graph, indices=np.flatnonzero(origins), unweighted=True, min_only=True)))


def endless(chain: Chain) -> Ints:
    """The states that can be reached, and from which the chain can never stop."""
    graph = _graph(chain)
    stops = np.zeros(len(chain.start)) if chain.end is None else chain.end
    return np.flatnonzero(_reached(graph, chain.start) & ~_reached(graph.T, stops))


def stationary(chain: Chain, states: Vocabulary) -> Floats:
    """The one distribution that a step of the chain leaves unchanged."""
    from scipy.sparse.csgraph import connected_components

    if chain.end is not None and chain.end.any():
        raise InputError("a chain with end probabilities stops, so it has no stationary distribution")
    graph, (sources, targets, _) = _graph(chain), chain.edges
    _, classes = connected_components(graph, connection="strong")
    closed = np.setdiff1d(classes, classes[sources[classes[sources] != classes[targets]]])
    if len(closed) > 1:
        a, b = (
            listing([states.names[i] for i in np.flatnonzero(classes == c)], 4)
            for c in sorted(closed[:2], key=classes.tolist().index)
        )
        raise InputError(f"there is no single stationary distribution: the chain can never leave [{a}], nor [{b}]")
    members = np.flatnonzero(classes == closed[0])
    inner, result = graph[members][:, members], np.zeros(len(classes))
    weights = _eliminate(inner.toarray()) if len(members) <= _ELIMINATION else _solve(inner)
    result[members] = weights / weights.sum()
    return result


def _eliminate(matrix: Floats) -> Floats:
    """Grassmann, Taksar and Heyman's elimination, which never subtracts, and so suits very sticky chains."""
    for n in range(len(matrix) - 1, 0, -1):
        matrix[:n, n] /= matrix[n, :n].sum()
        matrix[:n, :n] += np.outer(matrix[:n, n], matrix[n, :n])
    weights = np.ones(len(matrix))
    for n in range(1, len(matrix)):
        weights[n] = weights[:n] @ matrix[:n, n]
        weights[: n + 1] /= weights[: n + 1].max()
    return weights


def _solve(matrix: Any) -> Floats:
    """The balance equations, with the last of them replaced by the sum of the weights."""
    from scipy import sparse
    from scipy.sparse.linalg import spsolve

    moves = matrix - sparse.diags_array(matrix.diagonal())
    balance = (moves - sparse.diags_array(moves.sum(axis=1))).T.tocsr()
    size = matrix.shape[0]
    system = sparse.vstack([balance[:-1], sparse.csr_array(np.ones((1, size)))], format="csc")
    return np.asarray(np.maximum(spsolve(system, np.eye(1, size, size - 1)[0]), 0))
