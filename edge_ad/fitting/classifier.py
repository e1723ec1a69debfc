"""Train the small network that tells planted defects from good cells."""

import numpy as np
import scipy.special

from edge_ad_export.graphs.heads import Classifier
from edge_ad_runtime.aliases import Array

UNITS = 64
STEPS = 1000
BATCH = 128, 512  # defective cells, and good ones
LEARNING_RATE = 0.01
WEIGHT_DECAY = 0.1
MOMENTUM, SQUARED_MOMENTUM = 0.9, 0.999


def train_classifier(good: Array, views: Array, bad: Array, random: np.random.Generator) -> Classifier:
    """By AdamW on the logistic loss. `good` is views x cells x channels, of which `views` are used."""
    channels, labels = bad.shape[1], np.repeat(np.array([1, 0], np.float32), BATCH)[:, None]
    shapes = (channels, UNITS), (UNITS,), (UNITS, 1), (1,)
    weights = [(random.uniform(-1, 1, shape) / np.sqrt(channels)).astype(np.float32) for shape in shapes]
    means, squares = ([np.zeros_like(each) for each in weights] for _ in range(2))
    hidden, hidden_bias, output, output_bias = weights
    for step in range(1, STEPS + 1):
        good_cells = good[random.choice(views, BATCH[1]), random.integers(good.shape[1], size=BATCH[1])]
        cells = np.concatenate([bad[random.integers(len(bad), size=BATCH[0])], good_cells], dtype=np.float32)
        active = np.maximum(cells @ hidden + hidden_bias, 0)
        # Far tails are cut, since their denormal gradients are slow.
        errors = (scipy.special.expit((active @ output + output_bias).clip(-30, 30)) - labels) / BATCH[0]
        inner = errors * output.T * (active > 0)
        gradients = cells.T @ inner, inner.sum(axis=0), active.T @ errors, errors.sum(axis=0)
        rate = LEARNING_RATE * (1 - step / (STEPS + 1))
        unbiased = (1 - SQUARED_MOMENTUM**step) ** 0.5 / (1 - MOMENTUM**step)
        for weight, mean, square, gradient in zip(weights, means, squares, gradients, strict=True):
            mean += (1 - MOMENTUM) * (gradient - mean)
            square += (1 - SQUARED_MOMENTUM) * (gradient**2 - square)
            weight -= rate * (unbiased * mean / (np.sqrt(square) + 1e-8) + WEIGHT_DECAY * weight)
    return Classifier(*weights)
