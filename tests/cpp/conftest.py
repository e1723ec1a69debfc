import json
import os
import subprocess
from datetime import datetime, timedelta, timezone
from pathlib import Path

import cv2
import numpy as np
import pytest

import edge_ad
from cpp_fuzz import KNOWN_LEAKS
from planted import plant, shape

ROOT = Path(__file__).parents[2]
UNLIKE = {"ms": 0, "timestamp": "", "error": ""}  # The two systems word some causes otherwise.


@pytest.fixture(scope="session")
def built():
    """The repository's root, once the builds in it are up to date."""
    if not ((ROOT / "build-sanitized").exists() or os.environ.get("EDGE_AD_REQUIRE_CPP")):
        pytest.skip("run runtime/cpp/install-dependencies.sh and runtime/cpp/build-for-tests.sh")
    subprocess.run([ROOT / "runtime/cpp/build-for-tests.sh"], check=True)
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("LSAN_OPTIONS", KNOWN_LEAKS)
        yield ROOT


@pytest.fixture
def native(built, tmp_path):
    """The installed edge-ad-inspect, under sanitizers: its status, output and errors."""

    def run(*arguments, **variables):
        program = built / "build-sanitized/installed/bin/edge-ad-inspect"
        settings = {**os.environ, "ASAN_OPTIONS": "exitcode=99", "UBSAN_OPTIONS": "exitcode=99", **variables}
        done = subprocess.run(
            [program, *map(str, arguments)], capture_output=True, text=True, env=settings, cwd=tmp_path
        )
        assert done.returncode in (0, 1, 2), done.stderr
        return done.returncode, done.stdout, done.stderr

    return run


@pytest.fixture
def same_rows():
    def compare(found, expected):
        assert found[0] == expected[0]
        rows = [list(map(json.loads, each[1].splitlines())) for each in (found, expected)]
        for row, reference in zip(*rows, strict=True):
            assert list(row) == list(reference)
            for each in (reference, *reference.get("regions", ())):
                each |= {"score": pytest.approx(each["score"], rel=2e-3, abs=1e-5)} if "score" in each else {}
            reference |= {"pose": pytest.approx(reference["pose"], abs=0.02)} if "pose" in reference else {}
            assert row | UNLIKE == reference | UNLIKE
            assert abs(datetime.fromisoformat(row["timestamp"]) - datetime.now(timezone.utc)) < timedelta(minutes=9)
        return rows[0]

    return compare


def marked(frame, place=(200, 200), angle=0):
    return np.dstack([plant(frame[..., each], shape("hook", 32), place, angle, darkening=0.8) for each in range(3)])


@pytest.fixture(scope="session")
def frames(new_frames, bad_frames, move):
    """Something for every reason."""
    good = new_frames[0]
    odd = [0 * good, 0 * good + good[2, 2], move(good, x=90), move(good, angle=70), good[..., ::-1].copy()]
    return [*new_frames[:3], *bad_frames.values(), marked(good, angle=20), marked(good, (20, 20)), *odd]


@pytest.fixture(scope="session")
def paths(model_path, two_looks, fit_once, good_frames, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    two_looks.save(folder / "looks.ead")
    mask = cv2.ellipse(np.zeros((384, 384), np.uint8), (192, 192), (170, 125), 0, 0, 360, 255, cv2.FILLED)
    example = marked(good_frames[0]), (184, 184, 32, 32), "crochet à œil"
    family = {"scales": (0.7, 1), "angles": (-30, 30), "tilt": 0, "progress": None}
    fit_once(good_frames[:20], roi=mask, align="off", min_defect=5).save(folder / "roi.ead")
    fit_once(good_frames[:20], roi=mask, align="rotate").add_template(*example, **family).save(
        folder / "everything.ead"
    )
    templates = edge_ad.Model().add_template(*example, good=good_frames[1:9], **family)
    for channel in ("saturation", "red-green", "blue-yellow"):
        tinted = cv2.circle(good_frames[0].copy(), (200, 200), 8, (20, 60, 220), cv2.FILLED)
        templates.add_template(tinted, example[1], channel, channel=channel, scales=(1, 1), tilt=0, progress=None)
    templates.save(folder / "templates.ead")
    return {"aligned": model_path, **{path.stem: path for path in folder.iterdir()}}
