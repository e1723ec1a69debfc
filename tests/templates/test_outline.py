"""The defect is cut out of its box, and the thresholds without good images follow the example's own image."""

import numpy as np
import pytest

import edge_ad
from edge_ad.templates.outline import find_outline
from planted import SHAPES, cells, example, plant, scratched, shape, surface


def outline_in(frame, box):
    x, y, width, height = box
    selected = np.zeros_like(frame)
    selected[y : y + height, x : x + width] = 1
    return find_outline([frame], selected)


@pytest.mark.parametrize("name", SHAPES)
@pytest.mark.parametrize("is_bright", [False, True])
def test_the_outline_is_the_defects(random, name, is_bright):
    frame, box = example(random, name, 64)
    truth = plant(np.full_like(frame, 200), shape(name, 64), np.add(box[:2], 31.5), darkening=1) < 120
    outline = outline_in(~frame if is_bright else frame, box) > 0
    assert (outline & truth).sum() > 0.7 * (outline | truth).sum()


@pytest.mark.parametrize("side", [56, 90])
def test_a_mark_that_touches_the_parts_edge_is_cut_off_there(random, side):
    mark = np.hypot(*(np.mgrid[:200, :200] - 100)) < 18
    frame = np.where(mark | (np.arange(200)[:, None] > 113), 60, surface(random, (200, 200)))
    outline = outline_in(frame, (100 - side // 2,) * 2 + (side, side)) > 0
    assert (outline & mark).sum() > 0.75 * (outline | mark).sum()


def test_a_gap_in_a_grid_has_none(random):
    assert outline_in(cells(random, "break", (96, 96)), (102, 134, 36, 20)) is None


@pytest.mark.parametrize("beside", ["a streak", "the part's edge"])
def test_what_else_lies_in_the_box_stays_out_of_the_pattern(add, random, beside):
    frame, box = example(random, "pit", 48)
    if beside == "a streak":
        frame[:, box[0] + 2 : box[0] + 7] = 230
    else:
        frame[box[1] + 33 :] = 65
    inspector = edge_ad.Inspector(add(frame, (box[0], box[1], 48, 39)))
    assert inspector.inspect(plant(surface(random, (200, 200)), shape("pit", 48), (90, 110), 60)).defective
    assert not inspector.inspect(np.hstack([frame[:, : box[0] + 8], frame[:, box[0] + 44 :]])).defective


@pytest.mark.parametrize("box", [(40, 91, 160, 18), (80, 80, 70, 40)], ids=["whole", "a piece"])
def test_a_thin_scratch_on_grain_is_found_at_any_angle(add, random, box):
    inspector = edge_ad.Inspector(add(scratched(random, (240, 200), 0, 150), box))
    for angle in random.uniform(0, 180, 8):
        assert inspector.inspect(scratched(random, (240, 200), angle, 150)).reason == "template"
        assert not inspector.inspect(surface(random, (240, 200))).defective


def test_look_alikes_in_the_examples_image_raise_the_thresholds_of_a_pattern_without_an_outline(add, random):
    model = add(cells(random, "break", (96, 96)), (102, 134, 36, 20), scales=(1, 1), angle_step=90)
    inspector = edge_ad.Inspector(model)
    assert sum(inspector.inspect(cells(random)).defective for _ in range(10)) <= 1
    assert sum(inspector.inspect(cells(random, "break")).defective for _ in range(10)) >= 7


@pytest.mark.parametrize("mask", [None, np.ones((32, 32), bool)], ids=["outlined", "masked"])
@pytest.mark.parametrize("count", [3, 12])
def test_other_defects_in_the_examples_image_do_not(add, random, count, mask):
    frame, box = example(random, "pit", 32)
    for number in range(count):
        place = 35 + 50 * (number % 6), 45 + 150 * (number // 6)
        frame = plant(frame, shape("pit", 32), place, 40 * number, 0.9, 0.45)
    model = add(frame, box, mask=mask)
    assert len(edge_ad.Inspector(model).inspect(frame).regions) == count + 1 and "also matches" in model.notes[0]
