"""Training sets as users have them: small, repetitive, dirty or useless."""

import cv2
import numpy as np
import pytest

from edge_ad import Inspector
from edge_ad.fitting import learning
from edge_ad.fitting.folds import FOLDS, are_parts, assign_folds, group_copies
from edge_ad.fitting.learning import MOST_PARTS_APART
from edge_ad.fitting.summary import expected_rate
from edge_ad.sources.sample_parts import DEFECTS, draw_part


@pytest.fixture
def quick_fit(quick_fit, monkeypatch):
    """With a projection for each fold, as small sets have."""
    monkeypatch.setattr(learning, "MOST_PARTS_APART", MOST_PARTS_APART)
    return quick_fit


@pytest.mark.parametrize("seed", range(10))
def test_near_copies_are_found_and_share_a_fold(seed):
    random = np.random.default_rng(seed)
    parts = random.permutation(np.repeat(np.arange(20), random.integers(1, 7, 20)))
    design, own = random.normal(0, 5, (64, 16)), random.normal(size=(20, 64, 16))
    found = group_copies(design + own[parts] + random.normal(0, 0.5, (len(parts), 64, 16)))
    assert np.array_equal(found[:, None] == found, parts[:, None] == parts) and are_parts(found)
    folds = assign_folds(found)
    assert all(len(set(folds[parts == part])) == 1 for part in range(20))
    assert np.ptp(np.bincount(folds, minlength=FOLDS)) <= 6


def test_a_products_few_colours_are_not_held_out_as_parts():
    assert not are_parts(np.arange(80) % 4)
    assert are_parts(np.arange(4))


def test_many_frames_of_few_parts_count_as_few(quick_fit, move):
    random = np.random.default_rng(0)
    parts = [cv2.GaussianBlur(random.normal(128, 90, (256, 256)), (0, 0), 2) for _ in range(18)]

    def photograph(part):
        return np.clip(move(part, *random.uniform(-1, 1, 2)) + random.normal(0, 1, part.shape), 0, 255).astype(np.uint8)

    model = quick_fit([photograph(part) for part in parts[:8] for _ in range(4)], align="off")
    assert (model.summary["images"], model.summary["parts"]) == (32, 8)
    assert any("only 8 distinct parts" in note for note in model.notes)
    assert sum(Inspector(model).inspect(photograph(part)).defective for part in parts[8:]) <= 3


def test_ten_images_give_a_usable_model(quick_fit, good_frames, new_frames, bad_frames):
    inspector = Inspector(quick_fit(good_frames[:10]))
    assert all(inspector.inspect(frame).defective for frame in bad_frames.values())
    assert sum(inspector.inspect(frame).defective for frame in new_frames) <= 4


def test_a_tenth_of_like_defects_is_left_out(quick_fit, good_frames):
    random = np.random.default_rng(5)
    model = quick_fit([*good_frames[:36], *(draw_part(random, "chip") for _ in range(4))])
    assert model.outliers == tuple(f"image {index}" for index in range(36, 40))
    assert not any("threshold" in note for note in model.notes)
    assert all(Inspector(model).inspect(draw_part(random, defect)).defective for defect in DEFECTS)


def test_a_model_that_would_pass_anything_is_refused_and_the_old_file_stays(tiny_fit, run, write_image, tmp_path):
    random = np.random.default_rng(0)
    for index in range(12):
        grain = random.uniform(0, 255, (int(random.integers(3, 90)),) * 2 + (3,))
        picture = cv2.resize(grain, (256, 256), interpolation=index % 2)
        for place in random.integers(0, 256, (index, 2)).tolist():
            cv2.circle(picture, place, 40, (255 * (place[0] % 2),) * 3, cv2.FILLED)
        write_image(f"mixed/{index}.png", picture.astype(np.uint8))
    (tmp_path / "part.ead").write_bytes(b"the old model")
    status, _, error = run("fit", "mixed", "-o", "part.ead", "--fresh")
    assert status == 2 and "would pass even gross defects" in error and "Remove those" in error
    assert (tmp_path / "part.ead").read_bytes() == b"the old model"


@pytest.mark.parametrize(("images", "rate"), [(10, 0.1), (60, 0.03), (300, 0.01), (300, 0.05)])
def test_the_expected_range_holds_the_true_rate(images, rate):
    counts = np.random.default_rng(0).binomial(images, rate, 500)
    ranges = [
        expected_rate({"images": images, "parts": images, "outliers": 0, "held_out_rejects": count}) for count in counts
    ]
    assert np.mean([low <= rate <= high for low, high in ranges]) >= 0.98
    assert np.median([high for _, high in ranges]) < rate + 6 / images + 0.03


def test_squares_of_the_smallest_visible_size_are_caught(model, inspector, new_frames):
    side, random = model.summary["visible_defect"], np.random.default_rng(0)
    caught = 0
    for frame in new_frames:
        bright = np.argwhere(cv2.erode(frame[..., 1], np.ones((2 * side + 1,) * 2)) > 110)
        (y, x), marked = random.choice(bright), frame.copy()
        marked[y : y + side, x : x + side] = 0
        caught += inspector.inspect(marked).defective
    assert caught >= 18 and side <= 12


def test_one_large_group_of_copies_among_single_parts_is_held_out_whole():
    assert are_parts(np.maximum(np.arange(40) - 11, 0))
