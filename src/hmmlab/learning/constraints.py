"""What a fit may change, and the M-step that obeys it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hmmlab import checks
from hmmlab.arrays import Bools, Floats, Ints
from hmmlab.chain import sealed
from hmmlab.emissions.base import Family
from hmmlab.emissions.estimates import Rules, free_shares, log_product, pseudocounts, shares
from hmmlab.emissions.priors import Dirichlet
from hmmlab.engine.inputs import Chain, Counts, Matrix
from hmmlab.errors import InputError
from hmmlab.learning.dataset import Estimate
from hmmlab.model import HMM
from hmmlab.quoting import listing, quote

_CHAIN = ("start", "transitions", "end")


@dataclass(frozen=True, eq=False)
class Constraints:
    frozen: Mapping[str, Bools]  # by parameter, the entries that stay
    priors: Mapping[str, Any]  # by "start", "transitions", "end" and "emissions"
    ties: Sequence[Sequence[int]]  # groups of states with the same emissions
    n_parameters: int
    exchangeable: bool  # whether the states could be renumbered with no change of meaning

    @cached_property
    def rules(self) -> Rules:
        """The emissions' share of the constraints."""
        return Rules(
            self.priors.get("emissions"), {name: mask for name, mask in self.frozen.items() if name not in _CHAIN}
        )

    def maximise(self, estimate: Estimate, counts: Counts) -> Estimate:
        """The M-step."""
        family = estimate.family.update(counts.emissions, self.rules)
        return Estimate(
            self.chain_from(estimate.chain, counts.start, counts.transitions, counts.end, self.priors), family
        )

    def log_prior(self, estimate: Estimate, counts: Counts) -> float:
        """The priors' log-density, up to a constant; NaN where there is none for EM to climb."""
        (chain, family), total = estimate, 0.0
        for part, prior in self.priors.items():
            if part == "emissions":
                total += family.log_prior(prior, counts.emissions)
            elif part == "transitions":
                (sources, targets, probs), shape = chain.edges, chain.transitions.shape
                total += log_product(probs, np.broadcast_to(pseudocounts(prior, shape), shape)[sources, targets])
            elif (values := getattr(chain, part)) is not None:
                total += log_product(values, pseudocounts(prior, values.shape))
        return total

    def conform(self, family: Family, template: Family) -> Family:
        """A guessed family, with the template's frozen entries, and equal in tied states."""
        if self.ties:
            family = family.take(leaders(self.ties, family.n_states))
        if not self.frozen.keys() & set(family.PARAMETERS):
            return family
        held = {}
        for name, domain in family.domains().items():
            new, old, mask = family.parameters[name], template.parameters[name], self.frozen.get(name, np.False_)
            held[name] = (
                shares(new, old, None, np.broadcast_to(mask, new.shape))
                if domain == "shares"
                else np.where(mask, old, new)
            )
        return family.replace(**held)

    def chain_from(
        self, old: Chain, start: Floats, transitions: Matrix, end: Floats | None, priors: Mapping[str, Any]
    ) -> Chain:
        """The chain in proportion to some counts. A state's end probability is one more entry of its row."""
        start = shares(start, old.start, priors.get("start"), self.frozen.get("start"))
        size = len(start)
        counts: Any = transitions
        previous: Any = old.transitions
        cells: Any = ...
        rows = None
        if not isinstance(transitions, np.ndarray):
            rows, targets, previous = old.edges
            cells = (rows, targets)
            counts = transitions.data if transitions.nnz == len(rows) else transitions[cells]
        stays = self.frozen["transitions"][cells] if "transitions" in self.frozen else None
        if "transitions" in priors:
            counts = np.maximum(
                counts + np.broadcast_to(pseudocounts(priors["transitions"], (size, size)), (size, size))[cells], 0
            )
        if old.end is None or end is None:
            matrix = shares(counts, previous, None, stays, rows)
            return sealed(start, matrix if rows is None else old.on_edges(matrix), None)
        beside: Any = np.column_stack if rows is None else np.concatenate
        both = shares(
            beside([counts, np.maximum(end + pseudocounts(priors.get("end"), (size,)), 0)]),
            beside([previous, old.end]),
            None,
            beside(
                [
                    np.zeros(counts.shape, np.bool_) if stays is None else stays,
                    self.frozen.get("end", np.zeros(size, np.bool_)),
                ]
            ),
            None if rows is None else beside([rows, np.arange(size)]),
        )
        if rows is None:
            return sealed(start, both[:, :-1].copy(), both[:, -1].copy())
        return sealed(start, old.on_edges(both[:-size].copy()), both[-size:].copy())


def leaders(ties: Sequence[Sequence[int]], size: int) -> Ints:
    """For each state, the first of its group."""
    first = np.arange(size)
    for group in ties:
        first[list(group)] = group[0]
    return first


def constrain(model: HMM, *, freeze: Any, prior: Any, tie: Any, search: bool) -> Constraints:
    """The constraints of a fit from `model`, whose zeros are structural."""
    frozen, priors, ties = _masks(model, freeze), _priors(prior), _ties(model, tie)
    chain, family = model.chain, model.emissions
    firsts = np.unique(leaders(ties, model.n_states))
    own = {name: mask for name, mask in frozen.items() if name not in _CHAIN}
    count = _chain_parameters(chain, frozen) + (
        family.take(firsts).free_parameters({name: mask[firsts] for name, mask in own.items()})
        if ties
        else family.free_parameters(own)
    )
    if any((mask[group] != mask[group[0]]).any() for mask in own.values() for group in ties):
        raise InputError("tied states must have the same entries frozen")
    by_state = any(
        np.ndim(value) for prior in _flat(list(priors.values())) for value in getattr(prior, "__dict__", {}).values()
    )
    if priors or search:  # plain counts keep a zero by themselves
        zeros = {"start": chain.start == 0, **family.structural()}
        zeros |= {"transitions": chain.transitions == 0} if isinstance(chain.transitions, np.ndarray) else {}
        zeros |= {} if chain.end is None else {"end": chain.end == 0}
        frozen |= {name: mask | frozen.get(name, False) for name, mask in zeros.items() if mask.any()}
    return Constraints(frozen, priors, ties, count, not (frozen or ties or by_state))


def _flat(priors: Any) -> list[Any]:
    items = list(priors.values()) if isinstance(priors, Mapping) else priors
    return [leaf for item in items for leaf in _flat(item)] if isinstance(items, list | tuple) else [items]


def _chain_parameters(chain: Chain, frozen: Mapping[str, Bools]) -> int:
    size, mask = len(chain.start), frozen.get("transitions")
    if isinstance(chain.transitions, np.ndarray):
        free = (chain.transitions > 0 if mask is None else (chain.transitions > 0) & ~mask).sum(axis=1)
    else:
        sources, targets, _ = chain.edges
        free = np.bincount(sources if mask is None else sources[~mask[sources, targets]], minlength=size)
    if chain.end is not None:
        free = free + ((chain.end > 0) & ~frozen.get("end", np.zeros(size, np.bool_)))
    return free_shares(chain.start, frozen.get("start")) + int(np.maximum(free - 1, 0).sum())


def _masks(model: HMM, freeze: Any) -> dict[str, Bools]:
    """`freeze` is a name, a list of names, or a dict from names to True, a mask, or a list of entries."""
    if freeze is None:
        return {}
    shapes = {name: getattr(model, name).shape for name in _CHAIN if getattr(model, name) is not None}
    shapes |= {name: values.shape for name, values in model.emissions.parameters.items()}
    entries = (
        freeze if isinstance(freeze, Mapping) else dict.fromkeys([freeze] if isinstance(freeze, str) else freeze, True)
    )
    masks: dict[str, Bools] = {}
    for key, which in entries.items():
        own = model.emissions.PARAMETERS
        names = (
            [key]
            if key in shapes
            else own
            if key == "emissions"
            else [name for name in own if name.rpartition(".")[0] == key]
        )
        if not names and key != "emissions":
            raise InputError(f"cannot freeze {quote(key)}; there are {listing([*shapes, 'emissions'], 30)}")
        for name in names:
            mask = _mask(model, name, shapes[name], which)
            masks[name] = mask | masks[name] if name in masks else mask
    return masks


def _mask(model: HMM, name: str, shape: tuple[int, ...], which: Any) -> Bools:
    try:
        given = np.asarray(which)
    except ValueError:
        given = np.empty(0)
    if given.dtype == np.bool_:
        if given.shape != shape[: given.ndim]:
            raise InputError(f"the mask that freezes {name} has the shape {given.shape}, not {shape}")
        return np.broadcast_to(given.reshape(given.shape + (1,) * (len(shape) - given.ndim)), shape)
    family = getattr(model.emissions, "families", {}).get(name.rpartition(".")[0], model.emissions)
    second = model.names if name == "transitions" else getattr(family, "vocabulary", None)
    mask = np.zeros(shape, np.bool_)
    for entry in which if isinstance(which, list | np.ndarray) else [which]:
        state, *rest = entry if isinstance(entry, tuple) else (entry,)
        try:
            mask[model.names.code(state), *(second.code(i) if second else i for i in rest)] = True
        except (IndexError, TypeError):
            raise InputError(
                f"{quote(entry)} is not a state, or a tuple that names an entry of {name}, whose shape is {shape}"
            ) from None
    return mask


def _priors(prior: Any) -> dict[str, Any]:
    parts = (*_CHAIN, "emissions")
    if not isinstance(prior, Mapping):
        prior = dict.fromkeys(parts if isinstance(prior, int | float | np.number | Dirichlet) else ["emissions"], prior)
    for part in prior:
        checks.one_of(part, "a prior's key", parts)
    return {
        part: own for part, own in prior.items() if own is not None and not (isinstance(own, int | float) and own == 0)
    }


def _ties(model: HMM, tie: Any) -> list[list[int]]:
    if tie is None:
        return []
    if not all(isinstance(group, list | tuple | range) and group for group in tie):
        raise InputError(f"tie takes a list of groups of states, as in [[0, 1], [2, 3]], not {quote(tie)}")
    groups = [[model.names.code(state) for state in group] for group in tie]
    if len({state for group in groups for state in group}) < sum(map(len, groups)):
        raise InputError(f"a state can be tied in only one group: {quote(tie)}")
    return groups
