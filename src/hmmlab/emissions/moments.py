"""Weighted means and scatters that add up without cancellation, and the M-step of Gaussians."""

from dataclasses import dataclass

import numpy as np

from hmmlab.arrays import Array, Bools, Floats
from hmmlab.emissions.estimates import STARVED

# A variance never falls below this share of the data's, nor to where a mean's rounding error would show.
_SMALLEST_SHARE = 1e-20
_RESOLUTION = 1e-13
FLATTEST = 1e-10  # the least eigenvalue of a correlation matrix


@dataclass(frozen=True, eq=False)
class Moments:
    """For K states and D dimensions. A sum about zero would lose a variance of 1 beside a mean of 1e9."""

    counts: Floats  # (K, D)
    means: Floats  # (K, D)
    scatters: Floats  # (K, D) or (K, D, D): weighted sums of squares about `means`

    @property
    def full(self) -> bool:
        return self.scatters.ndim == 3

    def squares(self, weights: Array, offsets: Floats) -> Floats:
        """(K, D) weights times the offsets' squares or outer products, in the shape of `scatters`."""
        roots = np.sqrt(weights) * offsets
        return roots[:, :, None] * roots[:, None, :] if self.full else roots * roots

    def about(self, centres: Floats) -> Floats:
        """The scatters about other centres."""
        return self.scatters + self.squares(self.counts, self.means - centres)

    def __add__(self, other: "Moments") -> "Moments":
        counts = self.counts + other.counts
        divisor, gap = np.where(counts > 0, counts, 1), other.means - self.means
        means = np.where(
            self.counts < other.counts,
            other.means - gap * (self.counts / divisor),
            self.means + gap * (other.counts / divisor),
        )
        return Moments(counts, means, self.about(means) + other.about(means))

    def __mul__(self, factor: float) -> "Moments":
        return Moments(self.counts * factor, self.means, self.scatters * factor)

    def overall(self) -> tuple[Floats, Floats]:
        """The (D,) mean and variance of all the states' data together."""
        counts = np.maximum(self.counts.sum(axis=0), STARVED)
        mean = (self.counts * self.means).sum(axis=0) / counts
        return mean, (diagonals(self.scatters) + self.counts * (self.means - mean) ** 2).sum(axis=0) / counts

    def floor(self) -> Floats:
        """(D,): the least variance. It scales with the data's units."""
        mean, variance = self.overall()
        floor = np.maximum(_SMALLEST_SHARE * variance, (_RESOLUTION * mean) ** 2)
        return np.where(floor > 0, floor, _SMALLEST_SHARE)  # all zeros have no units


def diagonals(spreads: Floats) -> Floats:
    """(K, D) variances, from variances or covariances."""
    return spreads if spreads.ndim == 2 else np.diagonal(spreads, axis1=1, axis2=2)


def correlations(covariances: Floats) -> tuple[Floats, Floats]:
    """The correlation matrices, and the products of standard deviations that they were divided by."""
    deviations = np.sqrt(diagonals(covariances))
    scales = deviations[:, :, None] * deviations[:, None, :]
    return covariances / scales, scales


def floored(spreads: Floats, floor: Floats) -> Floats:
    """Variances no less than the floor; or covariances with such variances, and not singular."""
    if spreads.ndim == 2:
        return np.maximum(spreads, floor)
    spreads = spreads + np.maximum(floor - diagonals(spreads), 0)[:, :, None] * np.eye(len(floor))
    matrices, scales = correlations(spreads)
    values, vectors = np.linalg.eigh(matrices)
    raised = (vectors * np.maximum(FLATTEST - values, 0)[:, None, :]) @ vectors.mT
    return np.asarray(spreads + (raised + raised.mT) / 2 * scales)


def degenerate(spreads: Floats, moments: Moments) -> Bools:
    """(K,): where a variance is on its floor, or is tiny because it rests on a few nearly equal points."""
    variances, counts = diagonals(spreads), moments.counts
    typical = (counts * variances).sum(axis=0) / np.maximum(counts.sum(axis=0), STARVED)
    few = counts < 6 + 2 * (variances.shape[1] - 1) * moments.full
    bad = ((variances <= 2 * moments.floor()) | (few & (variances < 1e-2 * typical))).any(axis=1)
    if moments.full:
        bad |= np.linalg.eigvalsh(correlations(spreads)[0])[:, 0] <= np.where(few[:, 0], 1e-3, 2 * FLATTEST)
    return np.asarray(bad & (counts.max(axis=1) >= STARVED))
