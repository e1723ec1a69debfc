"""Find the looks in a training set: the sides of a part, or several products. Each is then fitted on its own."""

from collections.abc import Callable
from dataclasses import replace
from itertools import combinations

import numpy as np
import scipy.cluster.hierarchy
import scipy.sparse.csgraph
from scipy.spatial.distance import cdist

from edge_ad_export.graphs.looks import Selector, signature
from edge_ad_export.graphs.program import compiled
from edge_ad_export.preparation import Preparation
from edge_ad_runtime.aliases import Array

from ..workers import Workers
from .dataset import Source
from .prepared_images import PreparedImages, prepare_images
from .preprocessing import TrainingSet
from .resolution import Framer

MOST_LOOKS = 8
LEAST_IMAGES = 8
LEAST_OF_LARGEST = 1 / 8  # A smaller group may be the tenth of a set that is defective.
MOST_COMPARED = 400
MOST_CLUSTERS, LEAST_CLUSTER = 16, 4  # The images are first split too finely, and then joined.
# Differences are shares of a frame's mean level.
LEAST_DIFFERENCE = 0.08
LEAST_DEVIATIONS = 3.0
PLAIN_WITHIN = 0.15  # of the frame's commonest colour
LEAST_EXTENT = 0.4  # of what is not plain. A difference in less of it is local, and so a defect.
LEAST_GAP = 1.5  # between two looks, over that between neighbours within one
EXAMPLES_A_LOOK = 48
CLEARLY_NEARER, LEAST_CLEAR = 0.8, 0.97


def find_looks(data: TrainingSet, framer: Framer, workers: Workers, seed: int) -> Selector | None:
    """None for one look, or for several that a frame could not be assigned to for sure. `framer` is a shared one."""
    images, count = data.images, min(len(data.images), MOST_COMPARED)
    if count < 2 * LEAST_IMAGES:
        return None
    signature_of = _signer(images.preparation)
    signatures = workers.map("Comparing looks", lambda index: signature_of(images.view(index).tile), range(count))
    groups = group_looks(np.array(signatures))
    if len(groups) < 2:
        return None
    candidates = [framer.thumbnails()]
    if images.preparation.alignment:
        candidates.append(replace(images.preparation, frames=candidates[0].frames))
    for preparation in candidates:
        sources = [[images.sources[index] for index in group[:EXAMPLES_A_LOOK]] for group in groups]
        prepared = [prepare_images(each, preparation, workers, "Telling looks apart") for each in sources]
        examples = [_examples(each, data, workers, seed) for each in prepared]
        if _are_told_apart(examples):
            return Selector(preparation, [each.reshape(-1, each.shape[2]) for each in examples])
    return None


def split_by_look(sources: list[Source], selector: Selector, workers: Workers) -> list[list[Source]]:
    if not sources:
        return [[] for _ in selector.examples]
    images = prepare_images(sources, selector.preparation, workers, "Sorting by look")
    signature_of = _signer(selector.preparation)
    signatures = workers.map("Sorting by look", lambda index: signature_of(images.view(index).tile), range(len(images)))
    looks = np.argmin([cdist(signatures, examples).min(axis=1) for examples in selector.examples], axis=0)
    return [[sources[index] for index in np.flatnonzero(looks == look)] for look in range(len(selector.examples))]


def group_looks(signatures: Array) -> list[Array]:
    """The images of each look, the largest first. Strays are in none."""
    tree = scipy.cluster.hierarchy.linkage(signatures, "ward")
    labels = scipy.cluster.hierarchy.fcluster(tree, min(MOST_CLUSTERS, len(signatures) // LEAST_IMAGES + 1), "maxclust")
    clusters = [members for label in set(labels) if len(members := np.flatnonzero(labels == label)) >= LEAST_CLUSTER]
    are_alike = np.zeros((len(clusters),) * 2, bool)
    for first, second in combinations(range(len(clusters)), 2):
        are_alike[first, second] = not _differ(signatures[clusters[first]], signatures[clusters[second]])
    count, look_of = scipy.sparse.csgraph.connected_components(are_alike)
    looks = [np.sort(np.concatenate([clusters[at] for at in np.flatnonzero(look_of == look)])) for look in range(count)]
    looks.sort(key=len, reverse=True)
    return [look for look in looks if len(look) >= max(LEAST_IMAGES, LEAST_OF_LARGEST * len(looks[0]))][:MOST_LOOKS]


def _differ(first: Array, second: Array) -> bool:
    """Consistently, over much of the part, and with no images in between."""
    one, other = (each.reshape(len(each), -1, 3) for each in (first, second))
    means = one.mean(axis=0), other.mean(axis=0)
    deviations = np.sqrt((one.var(axis=0) + other.var(axis=0)) / 2)
    differs = (np.abs(means[0] - means[1]) > np.maximum(LEAST_DEVIATIONS * deviations, LEAST_DIFFERENCE)).any(axis=1)
    shows_part = np.any([np.abs(mean - np.median(mean, axis=0)) > PLAIN_WITHIN for mean in means], axis=(0, 2))
    within = max(np.median(np.sort(cdist(each, each), axis=1)[:, 1]) for each in (first, second))
    is_wide = (differs & shows_part).sum() >= LEAST_EXTENT * shows_part.sum() > 0 or differs.mean() >= LEAST_EXTENT
    return bool(is_wide and np.median(cdist(first, second).min(axis=1)) > LEAST_GAP * within)


def _signer(preparation: Preparation) -> Callable[[Array], Array]:
    width, height = preparation.tile_wh
    return compiled(lambda tile: signature(tile).reshape(-1), (height, 3 * width))


def _examples(images: PreparedImages, data: TrainingSet, workers: Workers, seed: int) -> Array:
    """Images x (as it is, bumped and drifted) x values."""
    signature_of, limits = _signer(images.preparation), replace(data.augmentation, bumps=True)

    def pair(index: int) -> list[Array]:
        changed = images.augmented(index, limits, np.random.default_rng([seed, index, 6]))
        return [signature_of(view.tile) for view in (images.view(index), changed)]

    return np.array(workers.map("Telling looks apart", pair, range(len(images))))


def _are_told_apart(examples: list[Array]) -> bool:
    """Whether the other images of its own look are clearly the nearest to each example."""
    flat = [each.reshape(-1, each.shape[2]) for each in examples]
    are_clear = []
    for look, own in enumerate(flat):
        image = np.arange(len(own)) // 2
        nearest_own = np.where(image[:, None] == image, np.inf, cdist(own, own)).min(axis=1)
        nearest_other = cdist(own, np.vstack(flat[:look] + flat[look + 1 :])).min(axis=1)
        if (nearest_own >= nearest_other).any():
            return False
        are_clear += (nearest_own < CLEARLY_NEARER * nearest_other).tolist()
    return bool(np.mean(are_clear) >= LEAST_CLEAR)
