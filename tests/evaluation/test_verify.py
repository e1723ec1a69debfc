import json
from dataclasses import replace

import numpy as np
import pytest

import edge_ad
from edge_ad_runtime.backends.self_check import step_differences
from edge_ad_runtime.backends.sessions import SessionBackend
from planted import example


@pytest.fixture(scope="module")
def pit():
    return example(np.random.default_rng(0), "pit", 32)


@pytest.fixture
def pit_model(pit):
    return edge_ad.Model().add_template(*pit, "pit", scales=(0.7, 1), tilt=0, progress=None)


def test_a_fitted_model_passes(run, model_path):
    status, output, _ = run("verify", model_path, "--json")
    report = json.loads(output)
    assert (status, report["passed"]) == (0, True)
    assert report["checks"][-1]["backend"] == "cpu" and max(report["checks"][-1]["differences"]) < 1e-4


def test_the_probe_frames_give_every_reason_and_find_the_part(model):
    checked = [step.name for step in model.cascade.program.steps for _ in step.checked]
    answers = np.array([probe.expected for probe in model.cascade.probe_frames])
    assert answers[:, checked.index("verdict"), 1].tolist() == list(range(1 + len(model.cascade.reasons)))
    assert answers[:, checked.index("turn"), 3].min() > 0.6


@pytest.mark.parametrize(
    ("graph", "old", "new", "step"),
    [
        ("search", b"Sqrt", b"Tanh", "choose"),
        ("refine0", b"Sin", b"Cos", "choose"),
        ("search_all", b"Sin", b"Tan", "turn"),
        ("grid", b"Sin", b"Tan", "grid"),
        ("stage2", b"And", b"Xor", "stage2"),
        ("view", b"Sqrt", b"Tanh", "view"),
        ("verdict", b"Max", b"Min", "verdict"),
    ],
)
def test_the_self_check_covers_locating_and_the_frame_checks(run, model, with_graph, graph, old, new, step):
    with_graph(model, graph, lambda content: content.replace(old, new)).save("part.ead")
    status, output, _ = run("verify", "part.ead", "--backend", "cpu", "--json")
    (check,) = json.loads(output)["checks"]
    difference = check["differences"][check["steps"].index(step)]  # null if it is not finite
    assert status == 2 and (difference is None or difference > check["tolerance"])


def test_a_grids_last_digit_does_not_fail_a_sound_backend(model, monkeypatch):
    read = SessionBackend.read
    monkeypatch.setattr(
        SessionBackend, "read", lambda self, name: read(self, name) * np.float32(1 + 2e-6 * (name == "grid"))
    )
    assert max(step_differences(SessionBackend(model.cascade.program, 1), model.cascade).values()) < 1e-5


def test_a_cpu_that_scores_wrongly_fails(run, model_path, monkeypatch):
    read, gains = SessionBackend.read, {"map3": 0.99}
    monkeypatch.setattr(SessionBackend, "read", lambda self, name: read(self, name) * np.float32(gains.get(name, 1)))
    status, output, _ = run("verify", model_path, "--backend", "cpu")
    assert status == 2 and "1.0000%, in stage3" in output and output.endswith("Failed.\n")
    gains["map4"] = np.nan
    assert json.loads(run("verify", model_path, "--json")[1])["checks"][-1]["differences"][-2] is None


def test_a_backend_that_is_named_must_be_there(run, model_path):
    status, output, _ = run("verify", model_path, "--backend", "tensorrt")
    assert status == 2 and "failed" in output


@pytest.mark.parametrize("channel", ["grey", "saturation", "red-green", "blue-yellow"])
def test_a_template_matches_its_probe_frame(run, pit, channel):
    image = np.dstack([pit[0] // 8, pit[0] // 2, pit[0]])
    edge_ad.Model().add_template(image, pit[1], "pit", channel=channel, scales=(0.7, 1), tilt=0).save("pit.ead")
    assert edge_ad.load("pit.ead").templates[0].probe_frame.similarity > 0.9
    status, output, _ = run("verify", "pit.ead")
    assert status == 0 and "pit off by 0.00000" in output


def test_a_match_in_the_wrong_place_fails(run, pit_model):
    (template,) = pit_model.templates
    moved = replace(template.probe_frame, picture=np.roll(template.probe_frame.picture, 5, axis=1))
    replace(pit_model, templates=(replace(template, probe_frame=moved),)).save("pit.ead")
    assert run("verify", "pit.ead", "--backend", "cpu")[0] == 2


def test_expected_scores_that_would_pass_anything_are_refused(run, model):
    frames = tuple(replace(frame, scales=-frame.scales) for frame in model.cascade.probe_frames)
    replace(model, cascade=replace(model.cascade, probe_frames=frames)).save("part.ead")
    status, _, error = run("verify", "part.ead")
    assert status == 2 and "probe frame" in error
