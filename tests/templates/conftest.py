import numpy as np
import pytest

import edge_ad
from planted import example


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def hook():
    """A frame with an asymmetric defect, and its box."""
    return example(np.random.default_rng(1), "hook", 48)


@pytest.fixture(scope="session")
def hook_model(hook):
    return edge_ad.Model().add_template(*hook, "hook", any_size=True, progress=None)


@pytest.fixture
def add():
    """A new model with one template, for frames of any size, and at few scales to be quick."""

    def added(image, box, name="defect", model=None, **options):
        options = {"any_size": not (model and model.cascade), **options}
        return (model or edge_ad.Model()).add_template(
            image, box, name, **{"scales": (0.7, 1), "progress": None, **options}
        )

    return added
