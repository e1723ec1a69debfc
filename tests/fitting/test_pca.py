import numpy as np
import pytest

from edge_ad.fitting.pca import fit_subspaces, group_cells, leading_directions
from edge_ad.workers import start_workers


def fit(features, folds, rank, pools=None):
    with start_workers(2, None) as workers:
        return fit_subspaces(features, group_cells((2, 3), 2), pools, rank, folds, 4, workers, "")


@pytest.mark.parametrize("grid_hw", [(1, 1), (2, 2), (5, 13), (8, 7)])
def test_every_cell_is_in_one_group(grid_hw):
    cells = np.concatenate([np.unique(group) for group in group_cells(grid_hw, 2)])
    assert sorted(cells) == list(range(grid_hw[0] * grid_hw[1]))


@pytest.mark.parametrize("pools", [None, np.array([0, 0, 1, 2, 0, 1])])
def test_each_subspace_is_the_pca_of_its_own_views(pools):
    random = np.random.default_rng(0)
    features = (
        random.normal(size=(200, 6, 96)) / np.arange(1, 97) + random.normal(0, 5 if pools is None else 0.1, (6, 96))
    ).astype(np.float32)
    folds = random.integers(-1, 4, 200)
    features[folds == -1] += 100
    for left_out, subspace in zip([-1, 0, 1, 2, 3], fit(features, folds, 12, pools), strict=True):
        views = features[(folds >= 0) & (folds != left_out)].astype(np.float64)
        numbers = np.arange(6) if pools is None else pools
        expected = np.array([views[:, numbers == number].mean(axis=(0, 1)) for number in numbers])
        np.testing.assert_allclose(subspace.means[subspace.mean_of], expected[subspace.groups], rtol=1e-3, atol=1e-4)
        for cells, basis in zip(subspace.groups, subspace.bases * subspace.scales, strict=True):
            np.testing.assert_allclose(
                basis.T @ basis, np.eye(12), atol=0.012
            )  # These columns are spiky, which rounds worst.
            np.testing.assert_allclose(np.linalg.norm(basis, axis=0), 1, atol=1e-6)
            centred = (views[:, cells] - expected[cells]).reshape(-1, 96)
            least_residual = np.sum(np.linalg.svd(centred, compute_uv=False)[12:] ** 2)
            residual = np.sum((centred - centred @ basis @ basis.T) ** 2)
            assert residual == pytest.approx(least_residual, rel=0.015)
            exact = leading_directions(centred.T @ centred, 12, random.normal(size=(96, 28)))
            assert np.sum((centred - centred @ exact @ exact.T) ** 2) == pytest.approx(least_residual, rel=1e-3)


def test_what_never_varied_stays_in_the_null_space():
    for subspace in fit(np.full((20, 6, 96), 3.3, np.float16), np.arange(20) % 4, 12):
        assert not subspace.bases.any()
