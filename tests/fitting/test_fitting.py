import json
from dataclasses import replace

import cv2
import numpy as np
import pytest

import edge_ad
from edge_ad import FrameError, InputError, Inspector
from edge_ad.fitting.presets import PRESETS
from edge_ad_export.model_writer import model_entries


def test_the_model_reports_on_itself(model):
    assert (model.summary["images"], model.outliers) == (40, ())
    assert model.summary["planted_caught"] > 0.8 * model.summary["planted_defects"]
    assert any("too few for a false-reject rate of 1%" in note for note in model.notes)


def test_the_same_seed_gives_the_same_model_on_any_number_of_threads(tiny_fit, good_frames):
    first, again, other = (
        tiny_fit(good_frames[:8], seed=seed, threads=threads) for seed, threads in [(5, 2), (5, 1), (6, 2)]
    )
    assert model_entries(first) == model_entries(again)
    assert first.cascade.program.graphs != other.cascade.program.graphs


def test_a_messy_folder_is_learned_without_its_bad_files(quick_fit, good_frames, bad_frames, write_image, caplog):
    for index, frame in enumerate(good_frames):
        folder = write_image(f"gute Teile/{index} ä.PNG", frame[: 384 - index % 5]).parent
    defective = write_image("gute Teile/stained.png", bad_frames["stain"])
    write_image("gute Teile/copy.png", good_frames[0])
    write_image("gute Teile/wide.png", good_frames[0][:200])
    write_image("gute Teile/black.png", good_frames[0] * 0)
    write_image("gute Teile/dark.png", good_frames[0] // 20)
    write_image("gute Teile/rejects/chip.png", bad_frames["chip"])
    for name in ("Thumbs.db", ".DS_Store", "._0.png", "cut.png", "notes.txt"):
        (folder / name).write_bytes(b"not a picture")
    steps = []

    model = quick_fit(folder, progress=lambda *step: steps.append(step))

    assert (model.outliers, model.summary["images"]) == ((str(defective),), 40)
    for name in ("stained.png", "wide.png", "black.png", "dark.png", "cut.png", "1 exact copies", "rejects"):
        assert name in caplog.text
    assert not any(name in caplog.text for name in ("Thumbs", "DS_Store", "._0", "notes.txt"))
    assert "stained" not in json.dumps(model.manifest())
    assert ("Reading images", 46, 46) in steps
    assert Inspector(model).inspect(bad_frames["stain"]).score > 2


def test_the_scale_of_a_12_bit_camera_is_fixed_when_fitting(tiny_fit, good_frames, new_frames):
    grey = [frame[..., 1] for frame in good_frames[:8]]
    deep, plain = tiny_fit([frame.astype(np.uint16) << 4 for frame in grey]), tiny_fit(grey)
    assert (deep.cascade.frames.bits, plain.cascade.frames.bits) == (12, 16)
    frame = new_frames[0][..., 1]
    inspector = Inspector(deep)
    assert inspector.inspect(frame.astype(np.uint16) << 4).score == Inspector(plain).inspect(frame).score
    assert inspector.inspect(frame.astype(np.uint16) << 2).defective  # a quarter of the light, not a 10-bit frame


def test_dark_or_stray_training_frames_do_not_set_the_format(tiny_fit, good_frames):
    dark = list(np.random.default_rng(0).integers(0, 5, (5, 384, 384, 3), np.uint8))
    model = tiny_fit([*good_frames[:12], *dark[1:], dark[0].astype(np.uint16)])
    assert (model.summary["images"], model.cascade.frames.bits) == (12, 16)
    assert Inspector(model).inspect(dark[0]).reason == "blank"


def test_a_saturated_background_and_one_reused_buffer(quick_fit, good_frames, new_frames):
    buffer = np.full((300, 500, 3), 255, np.uint8)

    def camera(frames):
        for frame in frames:
            buffer[100:196, 200:296] = cv2.resize(frame, (96, 96), interpolation=cv2.INTER_AREA)
            yield buffer

    model = quick_fit(camera(good_frames[:12]))
    assert model.summary["images"] + model.summary["outliers"] == 12
    inspector = Inspector(model)
    frame = next(camera(new_frames))
    assert np.isfinite(inspector.inspect(frame, all_stages=True).heatmap()).all()
    assert not inspector.inspect(frame).defective
    assert inspector.inspect(cv2.circle(frame, (60, 60), 5, (0, 0, 0), cv2.FILLED)).defective
    with pytest.raises(FrameError, match="unlike"):
        inspector.inspect(frame.swapaxes(0, 1))


def test_known_defects_are_caught_or_named(quick_fit, inspector, good_frames, new_frames, bad_frames):
    invisible = min(new_frames, key=lambda frame: inspector.inspect(frame, all_stages=True).score)
    model = quick_fit(good_frames[:20], defects=[bad_frames["chip"], invisible])
    assert (model.summary["known_defects"], model.summary["known_caught"]) == (2, 1)
    assert any("known defect image 1 is called good" in note for note in model.notes)
    with pytest.raises(InputError, match="both as good and as known defects"):
        quick_fit(good_frames[:20], defects=good_frames[:1])


def test_the_papers_preset(quick_fit, good_frames, bad_frames, monkeypatch):
    monkeypatch.setitem(PRESETS, "paper", replace(PRESETS["paper"], rank=lambda channels, side: 16))  # for speed
    model = quick_fit(good_frames[:12], preset="paper")
    assert (model.cascade.frames.scaled_wh, model.cascade.program.tensors["tile"]) == ((96, 96), (224, 3 * 224))
    result = Inspector(model).inspect(bad_frames["chip"])
    assert result.defective
    assert result.heatmap().shape == (384, 384)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"false_reject_rate": 1}, "0.01 is 1%"),
        ({"false_reject_rate": float("nan")}, "false-reject rate"),
        ({"preset": "best"}, "default or paper"),
        ({"seed": -1}, "seed"),
        ({"align": "on"}, "auto, off, shift, rotate"),
        ({"min_defect": 0}, "min-defect above 0"),
        ({"min_defect": float("nan")}, "min-defect above 0"),
        ({"preset": "paper", "align": "shift"}, "fixed input"),
        ({"roi": "none.png"}, "cannot use the mask none.png"),
        ({"threads": 0}, "threads"),
        ({"weights": "none.safetensors"}, "no weights file"),
        ({"defects": "none"}, "no file or folder"),
    ],
)
def test_wrong_options_are_refused(good_frames, options, cause):
    with pytest.raises(InputError, match=cause):
        edge_ad.fit(good_frames, **options)


def test_unusable_sets_are_refused(good_frames, write_image, tmp_path):
    write_image("set/train/good/0.png", good_frames[0])
    cases = [
        (good_frames[:3], "at least 4"),
        (good_frames[0], "got 1"),
        ([good_frames[0]] * 9, "different good images"),
        ([frame / 255 for frame in good_frames[:5]], "float64"),
        ([frame[: 40 * (index + 1)] for index, frame in enumerate(good_frames[:9])], "shape unlike"),
        (tmp_path / "set", "it has train"),
    ]
    for images, cause in cases:
        with pytest.raises(InputError, match=cause):
            edge_ad.fit(images)
