"""Learn what a good frame holds as a whole, wherever it lies: the mean activations of each tap."""

import numpy as np

from edge_ad_export.graphs.heads import FrameModel
from edge_ad_runtime.aliases import Array

from .pca import SPARE_DIRECTIONS, leading_directions

RANK = 48
SHRINKAGE = 0.1


def fit_frame_model(means: Array) -> FrameModel:
    """From views x channels. It measures the Mahalanobis distance, with all weak directions at one variance."""
    centre, deviations = means.mean(axis=0), means.std(axis=0)
    scale = 1 / (deviations + SHRINKAGE * deviations.mean() + 1e-5)
    standardised = (means - centre) * scale
    covariance, channels = standardised.T @ standardised / len(means), means.shape[1]
    start = np.random.default_rng(0).standard_normal((channels, RANK + SPARE_DIRECTIONS), np.float32)
    directions = leading_directions(covariance, RANK, start)
    variances = np.mean((standardised @ directions) ** 2, axis=0)
    floor = ((1 + SHRINKAGE) * np.trace(covariance) - variances.sum()) / channels + 1e-6
    return FrameModel(centre, scale, directions * np.sqrt(variances / (variances + floor)))
