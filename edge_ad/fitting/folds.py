"""Split the images into folds, so that near-copies of one part are held out together."""

import numpy as np
import scipy.sparse.csgraph

from edge_ad_export.graphs.backbone import Backbone
from edge_ad_export.graphs.heads import embed
from edge_ad_export.graphs.program import compiled
from edge_ad_export.graphs.tensor import Tensor
from edge_ad_runtime.aliases import Array

from ..workers import Workers
from .prepared_images import PreparedImages

FOLDS = 4
FINGERPRINT_STAGE = 1
FINGERPRINT_SHAPE = 256, 48  # cells and channels
LEAST_LIKENESS = 0.5  # the correlation of what two images do not share with all the others
MOST_GAP = 0.65  # An image's copies differ from it by at most this share of what the next image does.
LEAST_PARTS = 5  # Fewer groups may as well be a product's colours, and holding one out would blunt the model.
MOST_IN_LARGE = 0.4  # the share of the images in groups that are as large as a colour's


def find_parts(backbone: Backbone, images: PreparedImages, workers: Workers) -> Array:
    """A number for each image, which near-copies have in common."""

    def fingerprint(tile: Tensor) -> Tensor:
        cells, _ = embed(backbone.taps(tile)[FINGERPRINT_STAGE], None)
        for axis, count in enumerate(FINGERPRINT_SHAPE):
            cells = cells.take(np.unique(np.linspace(0, cells.shape[axis] - 1, count).round()), axis)
        return cells

    width, height = images.preparation.tile_wh
    of_tile = compiled(fingerprint, (height, 3 * width))
    found = workers.map("Looking for near-copies", lambda index: of_tile(images.view(index).tile), range(len(images)))
    return group_copies(np.array(found))


def group_copies(fingerprints: Array) -> Array:
    """Of images x cells x channels. Two images are copies if each is among the other's clearly nearest."""
    own = fingerprints - fingerprints.mean(axis=0)
    own /= own.std(axis=(0, 1)) + 1e-6
    lengths = np.linalg.norm(own, axis=2, keepdims=True)
    own = (own / (lengths + 0.3 * lengths.mean() + 1e-6)).reshape(len(own), -1)  # Each cell has about one vote.
    own /= np.linalg.norm(own, axis=1, keepdims=True) + 1e-6
    distances = (1 - own @ own.T).clip(1e-3)
    nearest = np.sort(distances, axis=1)[:, 1 : len(own) // 2 + 2]
    gaps = np.where(nearest[:, :-1] <= 1 - LEAST_LIKENESS, nearest[:, :-1] / nearest[:, 1:], 1)
    reach = np.where(gaps.min(axis=1) <= MOST_GAP, nearest[np.arange(len(own)), gaps.argmin(axis=1)], 0)
    is_near = distances <= reach[:, None]
    return np.asarray(scipy.sparse.csgraph.connected_components(is_near & is_near.T)[1])


def are_parts(groups: Array) -> bool:
    """Whether the groups are many and even enough to be held out whole."""
    sizes = np.bincount(groups)
    in_large = sizes[sizes > max(len(groups) / LEAST_PARTS, 3)].sum()
    return bool(sizes.max() == 1 or (len(sizes) >= LEAST_PARTS and in_large <= MOST_IN_LARGE * len(groups)))


def assign_folds(parts: Array) -> Array:
    """Each part joins the smallest fold, the largest parts first. The images must come shuffled."""
    sizes, filled = np.bincount(parts), np.zeros(FOLDS, int)
    fold_of_part = np.empty(len(sizes), int)
    for part in np.argsort(-sizes, kind="stable"):
        fold_of_part[part] = fold = filled.argmin()
        filled[fold] += sizes[part]
    return np.asarray(fold_of_part[parts])
