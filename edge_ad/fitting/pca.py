"""PCA of good features: a mean for each cell and a basis for each group of neighbouring cells."""

import numpy as np
import scipy.linalg

from edge_ad_export.graphs.heads import Subspace, round_directions
from edge_ad_runtime.aliases import Array

from ..workers import Workers

POWER_STEPS = 3
SPARE_DIRECTIONS = 16
LEAST_VARIANCE_SHARE = 1e-5  # Below this share of the strongest direction's variance lies rounding noise.


def group_cells(grid_hw: tuple[int, int], side: int) -> Array:
    """Number the cells row by row and return them in squares of side x side, repeating the last row or column."""
    rows, columns = grid_hw
    cells = np.pad(np.arange(rows * columns).reshape(grid_hw), ((0, -rows % side), (0, -columns % side)), mode="edge")
    return cells.reshape(len(cells) // side, side, -1, side).swapaxes(1, 2).reshape(-1, side * side)


def fit_subspaces(
    features: Array,
    groups: Array,
    pools: Array | None,
    rank: int,
    folds: Array,
    fold_count: int,
    workers: Workers,
    step: str,
) -> list[Subspace]:
    """Fit a subspace on all views, then one without each fold. They share one pass over the features.

    `features` is views x cells x channels. Cells of a group with the same number in `pools` share a mean.
    `folds` gives each view's fold, and -1 for a view to ignore.
    """
    channels = features.shape[2]
    left_out = [-1, *range(fold_count)]
    mean_of_cell = np.arange(features.shape[1]) if pools is None else np.unique(pools, return_inverse=True)[1]
    means = np.empty((len(left_out), mean_of_cell.max() + 1, channels), np.float16)
    bases = np.empty((len(left_out), len(groups), channels, rank), np.int8)
    views = np.argsort(folds, kind="stable")[np.count_nonzero(folds < 0) :]
    fold_names, counts = np.unique(folds[views], return_counts=True)
    start = np.random.default_rng(0).standard_normal((channels, rank + SPARE_DIRECTIONS), np.float32)

    def fit_group(group: int) -> None:
        cells = np.unique(groups[group])
        rows_of_means = mean_of_cell[cells]
        together = rows_of_means[:, None] == rows_of_means
        pooling = (together / together.sum(axis=1, keepdims=True)).astype(np.float32)
        samples = features[views[:, None], cells].astype(np.float32)
        centre = pooling @ samples.mean(axis=0)
        samples -= centre  # Centred sums survive float32.
        by_fold = np.split(samples, np.cumsum(counts)[:-1])
        sums = np.stack([pooling @ part.sum(axis=0) for part in by_fold])
        scatters = [rows.T @ rows for rows in (part.reshape(-1, channels) for part in by_fold)]
        for index, fold in enumerate(left_out):
            kept = np.flatnonzero(fold_names != fold)
            count = int(counts[kept].sum())
            shift = sums[kept].sum(axis=0) / count
            scatter = sum(scatters[part] for part in kept) - (count * shift.T) @ shift
            means[index, rows_of_means] = centre + shift
            bases[index, group] = round_directions(leading_directions(scatter, rank, start))

    workers.map(step, fit_group, range(len(groups)))
    return [Subspace(groups, mean, mean_of_cell[groups], basis) for mean, basis in zip(means, bases, strict=True)]


def leading_directions(scatter: Array, rank: int, start: Array) -> Array:
    """The strongest eigenvectors, by subspace iteration from `start`: far cheaper than a full decomposition.

    Directions in which nothing varied are returned as zeros, so they stay in the null space.
    """
    span = start
    for _ in range(POWER_STEPS):
        span, _ = scipy.linalg.lu(scatter @ span, permute_l=True, check_finite=False)
    span, _ = scipy.linalg.qr(scatter @ span, mode="economic", check_finite=False)
    variances, rotation = np.linalg.eigh(span.T @ scatter @ span)
    varied = variances[-rank:] > LEAST_VARIANCE_SHARE * max(variances[-1], 1e-3)
    return np.asarray(span @ rotation[:, -rank:] * varied)
