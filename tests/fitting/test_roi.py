import cv2
import numpy as np
import pytest

import edge_ad
from edge_ad import InputError, Inspector
from edge_ad.fitting.resolution import Framer
from edge_ad.fitting.roi import read_mask, to_roi
from edge_ad_export.preparation import Preparation
from edge_ad_runtime.frames import FrameFormat

MASK = cv2.ellipse(np.zeros((384, 384), np.uint8), (192, 192), (170, 125), 0, 0, 360, 255, cv2.FILLED)
MASK[170:215, 235:290] = 0  # a hole on the part, as for a date code
PAINTS = [(255, 0, 0), (0, 255, 255), (255, 210, 180), (40, 0, 0), (215, 215, 215), (230, 255, 255)]  # on a white page


@pytest.mark.parametrize("options", [{"align": "off"}, {"align": "shift"}, {"align": "off", "min_defect": 4}])
def test_what_is_outside_the_mask_changes_nothing(quick_fit, good_frames, new_frames, tmp_path, options):
    quick_fit(good_frames[:24], roi=MASK, **options).save(tmp_path / "part.ead")
    inspector = Inspector(tmp_path / "part.ead")
    assert sum(inspector.inspect(frame).defective for frame in new_frames[:10]) <= 1
    clean = inspector.inspect(new_frames[0])
    for junk in (0, 255, np.random.default_rng(0).integers(0, 256, (384, 384, 3))):
        result = inspector.inspect(np.where(MASK[..., None], new_frames[0], junk).astype(np.uint8))
        assert (result.score, result.pose, result.verdict) == (clean.score, clean.pose, clean.verdict)

    marked = inspector.inspect(cv2.circle(new_frames[0].copy(), (262, 226), 5, (30, 30, 30), cv2.FILLED))
    assert marked.defective
    assert cv2.minMaxLoc(marked.heatmap())[3] == pytest.approx((262, 226), abs=10)
    assert not marked.heatmap()[MASK == 0].any()
    assert inspector.inspect(np.where(MASK[..., None], 0, new_frames[0]).astype(np.uint8)).reason == "blank"


@pytest.mark.parametrize("side", [1000, 1536, 2001])
def test_a_mask_on_large_frames_holds_at_other_sizes_too(side):
    def sized(picture, side):
        return cv2.resize(picture, (side, side), interpolation=cv2.INTER_NEAREST_EXACT)

    roi = to_roi(sized(MASK, 1536) > 0, (1536, 1536))
    base = Preparation(FrameFormat((1536, 1536), (0.9, 1.1), 0, 8, (256, 256), crop=roi.crop), (256, 256))
    assert not Framer(base, roi, None).unaligned().frames.scale(255 - sized(MASK, side)).any()


def test_masks_as_users_save_them_select_the_same_pixels(write_image):
    white = np.full((384, 384, 3), 255, np.uint8)
    forms = {
        "plain.png": MASK,
        "ones.png": MASK // 255,
        "deep.tif": MASK.astype(np.uint16) * 257,
        "red.bmp": np.dstack([0 * MASK, 0 * MASK, MASK]),
        "green on clear.png": np.dstack([255 - MASK, white[..., 0], 255 - MASK, MASK]),
        "lossy.jpg": MASK,
        "transparent.png": np.dstack([white, MASK]),
        "opaque.png": np.dstack([MASK, MASK, MASK, white[..., 0]]),
    }
    for given in [MASK > 0, *(write_image(name, picture) for name, picture in forms.items())]:
        np.testing.assert_array_equal(read_mask(given), MASK > 0)


@pytest.mark.parametrize(
    ("mask", "cause"),
    [
        (0 * MASK, "selects nothing"),
        *(
            (np.where(MASK[..., None], paint, 255).astype(np.uint8), "ambiguous.*white, and the rest black")
            for paint in PAINTS
        ),
        (np.where(MASK[..., None], (40, 0, 0), (200, 240, 255)).astype(np.uint8), "ambiguous"),
        ((300, 0, 100, 100), "reaches outside the 384 x 384"),
        ((0, 0, 100), "four whole numbers"),
        ((0, 0, 100, 0), "selects only"),
        (MASK[:200], "shape unlike"),
        (np.pad(np.ones((4, 4), bool), 190), "selects only 4 x 4"),
        (np.eye(384, dtype=bool), "too thin"),
        (np.tile(np.linspace(0, 255, 384).astype(np.uint8), (384, 1)), "many shades"),
    ],
)
def test_a_wrong_mask_is_refused_with_the_cause(good_frames, mask, cause):
    with pytest.raises(InputError, match=cause):
        edge_ad.fit(good_frames[:4], roi=mask)
