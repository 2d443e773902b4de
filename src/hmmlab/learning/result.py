"""What a fit returns."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from hmmlab.arrays import Floats
from hmmlab.display import Displayed, summaries
from hmmlab.display.blocks import Block
from hmmlab.model import HMM
from hmmlab.quoting import listing


class Start(NamedTuple):
    """One run of a search. On large data, its log-likelihoods are those of the part that was searched."""

    kind: str
    history: Floats


class Optimum(NamedTuple):
    model: HMM
    log_likelihood: float


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Displayed):
    """A fitted model, and how it was found."""

    model: HMM
    log_likelihood: float
    """Of `model`, with the sequences' weights; with `labels`, of the data and the labels together."""
    history: Floats = field(repr=False)
    """From the first model's log-likelihood to `log_likelihood`."""
    converged: bool
    """Whether the last step gained less than `tol`. False if the iterations ran out."""
    n_parameters: int
    """Those that were free: neither frozen, tied, nor zero by the topology or in `init`."""
    n_observations: float
    """The steps that are not missing, with their weights."""
    starts: tuple[Start, ...] = field(default=(), repr=False)
    agreed: int = 1
    """How many of the starts reached the best optimum. Most are stopped early, as unpromising."""
    runners_up: tuple[Optimum, ...] = field(default=(), repr=False)
    """The next best optima that were found. Under a prior they are ranked by the posterior, not by the likelihood."""
    collapsed: tuple[Any, ...] = ()
    """The states with a variance on its floor, or one that rests on a few nearly equal points."""
    interrupted: bool = False
    """Whether Ctrl-C ended the fit, in which case `model` is the best so far."""

    def _blocks(self) -> list[Block]:
        return summaries.fit_blocks(self)

    @property
    def aic(self) -> float:
        return 2 * self.n_parameters - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        return math.log(self.n_observations) * self.n_parameters - 2 * self.log_likelihood

    @property
    def iterations(self) -> int:
        return len(self.history) - 1

    @property
    def warnings(self) -> list[str]:
        """Reasons not to take the fit at face value."""
        notes = []
        if self.interrupted:
            notes.append("the fit was interrupted; this is the best model so far")
        elif not self.converged:
            notes.append(f"the fit has not converged after {self.iterations:,} iterations")
        if self.collapsed:
            notes.append(
                f"a variance collapsed in state {listing(self.collapsed)}: it sits on its floor, or rests on a few "
                "nearly equal points, so the likelihood is inflated; try fewer states, or a prior"
            )
        return notes
