"""Several products, or both sides of a part, in one fit."""

import cv2
import numpy as np
import pytest

import edge_ad
from edge_ad import Inspector
from edge_ad.fitting.looks import group_looks


def signatures(random, count, part=(0.5, 0.5, 0.5), mark=None):
    """A square part on a plain belt."""
    pictures = np.ones((count, 16, 16, 3))
    pictures[:, 3:13, 3:13] = part
    if mark:
        pictures[:, 4:8, 4:8] = mark
    return (pictures + random.normal(0, 0.02, pictures.shape)).reshape(count, -1)


@pytest.mark.parametrize("seed", range(5))
def test_only_a_common_difference_over_the_whole_part_is_a_look(seed):
    random, red = np.random.default_rng(seed), (0.2, 0.2, 1.3)

    def sizes(*groups):
        return [len(each) for each in group_looks(random.permutation(np.vstack(groups)))]

    three = sizes(signatures(random, 60), signatures(random, 30, red), signatures(random, 20, 1.6))
    assert three == pytest.approx([60, 30, 20], abs=4)  # A few strays are sorted only later.
    assert sizes(signatures(random, 60), signatures(random, 40, mark=red)) == pytest.approx([100], abs=10)
    assert sizes(signatures(random, 90), signatures(random, 10, red)) == pytest.approx([90], abs=10)
    shades = [signatures(random, 1, shade) for shade in np.linspace(0.2, 0.8, 100)]
    assert len(sizes(*shades)) == 1


def test_each_product_is_judged_as_its_own(two_looks, new_frames, bad_frames, cloth_frames, move):
    assert [(look["images"], look["align"]) for look in two_looks.summary["looks"]] == [(20, "shift"), (12, "off")]
    inspector = Inspector(two_looks)
    results = [inspector.inspect(frame) for frame in [*new_frames[:10], *cloth_frames[12:]]]
    assert sum(result.defective for result in results) <= 2
    assert [result.pose is None for result in results] == [False] * 10 + [True] * 4
    assert all(inspector.inspect(frame).reason == "anomaly" for frame in bad_frames.values())
    for frame, place in ((move(new_frames[0], 9, -7), (260, 200)), (cloth_frames[12], (60, 300))):
        result = inspector.inspect(cv2.circle(frame.copy(), place, 7, (10, 10, 10), cv2.FILLED), all_stages=True)
        x, y, width, height = result.regions[0].box
        assert (result.stages, result.regions[0].score) == (4, result.score)
        assert (x + width / 2, y + height / 2) == pytest.approx(place, abs=10)
        assert cv2.minMaxLoc(result.heatmap())[3] == pytest.approx(place, abs=14)
    assert inspector.inspect(cloth_frames[12][..., ::-1].copy()).defective  # neither of them


def test_fit_names_an_image_of_each_look_and_the_file_does_not(two_looks, run):
    (note,) = [note for note in two_looks.notes if note.startswith("Found 2 looks")]
    part, cloth = (int(text.split()[0].strip(";.")) for text in note.split("like image ")[1:])
    assert part < 20 <= cloth
    two_looks.save("looks.ead")
    assert "image " not in str(edge_ad.load("looks.ead").manifest())
    assert all(text in run("info", "looks.ead")[1] for text in ("Looks: 2", "Look 2: 12 images", "  Tolerated pose"))
    assert run("verify", "looks.ead", "--backend", "cpu")[0] == 0


def draw_washer(random, move, side, spot=False):
    """Loose, at any angle. One side is bright on its left, and the other on its right."""
    picture = np.full((256, 256), 40, np.uint8)
    cv2.circle(picture, (128, 128), 80, 120, cv2.FILLED, cv2.LINE_AA)
    cv2.ellipse(picture, (128, 128), (80, 80), 0, *((0, 180) if side else (180, 360)), 200, cv2.FILLED, cv2.LINE_AA)
    cv2.rectangle(picture, (180, 116), (235, 140), 160, cv2.FILLED)
    cv2.circle(picture, (100, 128), 16, 40, cv2.FILLED, cv2.LINE_AA)
    if spot:
        cv2.circle(picture, (140, 170), 5, 20, cv2.FILLED)
    moved = move(picture, *random.uniform((-8, -8, -180), (8, 8, 180)))
    return np.clip(moved + random.normal(0, 2, moved.shape), 0, 255).astype(np.uint8)


def test_a_loose_part_that_lies_either_side_up_has_two_looks(tiny_fit, move):
    random = np.random.default_rng(0)
    model = tiny_fit([draw_washer(random, move, index % 2) for index in range(48)], align="rotate")
    assert [look["images"] for look in model.summary["looks"]] == pytest.approx([24, 24], abs=3)
    inspector = Inspector(model)
    assert sum(inspector.inspect(draw_washer(random, move, index % 2)).defective for index in range(20)) <= 2
    assert all(inspector.inspect(draw_washer(random, move, index % 2, spot=True)).defective for index in range(10))
