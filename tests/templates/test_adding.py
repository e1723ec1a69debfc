import json
import zipfile
from dataclasses import replace

import cv2
import numpy as np
import pytest

import edge_ad
from edge_ad import InputError, ModelError
from edge_ad.templates.thresholds import share_rate
from edge_ad_export.model_writer import model_entries
from edge_ad_runtime.templates.family import Calibration
from planted import example, plant, shape, surface


def specked(random):
    frame = surface(random, (128, 128))
    for _ in range(5):
        place, angle = random.uniform(10, 118, 2), random.uniform(0, 360)
        frame = plant(frame, shape("pit", 24), place, angle, random.uniform(0.7, 1), random.normal(0.2, 0.04))
    return frame


@pytest.mark.parametrize("side", [6, 16, 100])
def test_the_default_family_has_at_least_18_variants_even_for_a_round_mask(random, side):
    frame = cv2.circle(surface(random, (300, 300)), (150, 150), side // 3, 30, -1)
    box, mask = (150 - side // 2, 150 - side // 2, side + 1, side + 1), np.zeros((300, 300), np.uint8)
    cv2.circle(mask, (150, 150), side // 2 + 1, 255, -1)
    model = edge_ad.Model().add_template(frame, box, "hole", mask=mask, progress=None)
    assert model.templates[0].variants >= 18 and edge_ad.Inspector(model).inspect(frame).defective


def test_a_template_nearly_as_large_as_its_image_is_found(random):
    frame, box = example(random, "hook", 590, (601, 599))
    (region,) = edge_ad.Inspector(edge_ad.Model().add_template(frame, box, "big", progress=None)).inspect(frame).regions
    assert np.abs(np.subtract(region.box, box)).max() <= 100 and (region.angle, region.scale) == (0, 1)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"box": (300, 10, 30, 30)}, "outside the 320 x 240 image"),
        ({"box": (-1, 10, 30, 30)}, "outside"),
        ({"box": (10, 10, 0, 30)}, "0 x 30"),
        ({"box": (10, 10, 30)}, "four whole numbers"),
        ({"box": (10.5, 10, 30, 30)}, "four whole numbers"),
        ({"image": np.full((240, 320), 200, np.uint8)}, "flat"),
        ({"image": np.pad(np.zeros((48, 48), np.uint8), ((96, 96), (136, 136)), constant_values=255)}, "flat"),
        ({"image": "none.png"}, "cannot use the example none.png"),
        ({"name": "anomaly"}, "taken"),
        ({"name": "two\nlines"}, "printable"),
        ({"mask": np.ones((5, 5), bool)}, "expected the box's 48 x 48 or the image's"),
        ({"mask": np.eye(240, 320, dtype=bool)}, "selects"),
        ({"scales": (2, 1)}, "least and a greatest scale"),
        ({"scales": (0.05, 1)}, "start at 0.12"),
        ({"scales": (0.2, 10), "scale_step": 1.01}, "scales, and the limit"),
        ({"angle_step": 0.5}, "720 angles"),
        ({"angles": (0, float("nan"))}, "angle"),
        ({"alpha": 0}, "alpha"),
        ({"tau": 0.2}, "tau"),
        ({"channel": "saturation"}, "flat in saturation"),
        ({"channel": "hue"}, "channel"),
        ({"false_reject_rate": 0.05}, "needs good images"),
        ({"good": [np.eye(50, dtype=np.uint8)] * 9}, "at least 4 different"),
    ],
)
def test_a_bad_example_or_option_is_refused_and_changes_nothing(hook, change, cause):
    model = edge_ad.Model()
    with pytest.raises(InputError, match=cause):
        model.add_template(**{"image": hook[0], "box": hook[1], "name": "hook", "progress": None, **change})
    assert model_entries(model) == model_entries(edge_ad.Model())


def test_templates_together_keep_to_the_false_reject_rate(add, random):
    good, new = ([specked(random) for _ in range(count)] for count in (100, 200))
    model = add(*example(random, "pit", 24), "one", good=good, false_reject_rate=0.2)
    alone = model.templates[0].deviations

    def rejected():
        inspector = edge_ad.Inspector(model)
        return np.mean([inspector.inspect(frame).defective for frame in new])

    assert 0.04 < rejected() < 0.3
    add(*example(random, "pit", 28), "two", model, good=good)
    assert model.templates[0].deviations > alone and 0.04 < rejected() < 0.3
    assert model.remove_template("two").templates[0].deviations == alone


def test_calibration_skips_what_is_no_good_image_and_then_knows_a_dead_lamp(add, hook, random, write_image):
    for number in range(8):
        folder = write_image(f"good/{number}.png", surface(random, (100 + number, 90))).parent
    write_image("good/dark.png", np.zeros((90, 90), np.uint8))
    write_image("good/stray.png", hook[0])
    (folder / "cut.png").write_bytes(b"\x89PNG")
    model = add(*hook, good=folder)
    assert all(name in " ".join(model.notes) for name in ("dark.png", "cut.png", "stray.png"))
    inspector = edge_ad.Inspector(model)
    assert inspector.inspect(hook[0]).reason == "template"
    assert inspector.inspect(random.integers(0, 24, (90, 90), np.uint8)).reason == "blank"


def test_an_example_that_good_parts_also_show_is_reported(add, random):
    good = [example(random, "pit", 24, (96, 96))[0] for _ in range(12)]
    faint = plant(surface(random, (96, 96)), shape("pit", 24), (47.5, 47.5), darkening=0.2)
    assert "does not find its own example" in add(faint, (36, 36, 24, 24), good=good, angles=(80, 100)).notes[0]


def test_another_template_does_not_cost_a_marginal_one_its_example(hook_model):
    marginal = replace(hook_model.templates[0], calibration=Calibration(images=50, centre=2, spread=1, example=4))
    assert [each.deviations for count in (1, 3) for each in share_rate([marginal] * count, 0.01)] == [3.9] * 4


def test_one_name_holds_several_examples_and_the_same_one_is_replaced(add, hook, random):
    model = add(*hook, "flaw")
    add(*example(random, "pit", 24), "flaw", model)
    add(*hook, "flaw", model, tau=0.9)
    assert [template.box_wh for template in model.templates] == [(24, 24), (48, 48)]
    with pytest.raises(InputError, match="no template 'other'; it has 'flaw'"):
        model.remove_template("other")
    with pytest.raises(ModelError, match="empty"):
        edge_ad.Inspector(model.remove_template("flaw"))


def test_a_saved_template_is_the_added_one(hook_model, hook, tmp_path):
    hook_model.save(tmp_path / "a.ead")
    opened = edge_ad.load(tmp_path / "a.ead")
    assert model_entries(opened) == model_entries(hook_model) and opened.manifest()["version"] == 5
    assert edge_ad.Inspector(opened).inspect(hook[0]).score == edge_ad.Inspector(hook_model).inspect(hook[0]).score


def test_any_wrong_value_in_a_templates_manifest_is_refused_or_harmless(add, hook, tmp_path):
    entries = model_entries(add(*hook, scales=(1, 1), angles=(0, 0), tilt=0))

    def places(value):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key]) if isinstance(value[key], dict | list) else ()

    manifest, refused = json.loads(entries["manifest.json"]), 0
    for holder, key in list(places(manifest["templates"])):
        right = holder[key]
        for holder[key] in (None, -1, 0, 10**12, float("nan"), "x", []):
            with zipfile.ZipFile(tmp_path / "wrong.ead", "w") as archive:
                for name, content in {**entries, "manifest.json": json.dumps(manifest)}.items():
                    archive.writestr(name, content)
            try:
                assert np.isfinite(edge_ad.Inspector(tmp_path / "wrong.ead", "cpu").inspect(hook[0]).score)
            except ModelError:
                refused += 1
        holder[key] = right
    assert refused > 300
