import csv
import json
from pathlib import Path

import pytest

from planted import plant, shape, surface

DATA = Path(__file__).parents[3] / "shared" / "data"
QUICK = "--scales", 0.7, 1


@pytest.fixture
def added(run, write_image, hook):
    write_image("example.png", hook[0])
    box = ",".join(map(str, hook[1]))
    return lambda *more, name="hook": run(
        "template", "add", "part.ead", "example.png", "--box", box, "--name", name, *more
    )


def test_add_inspect_evaluate_and_remove(run, added, write_image, random):
    for number in range(6):
        write_image(f"set/good/{number}.png", surface(random, (150, 120)))
    write_image("set/bad/a.png", plant(surface(random, (150, 120)), shape("hook", 48), (70, 60), -30))
    assert added(*QUICK, "--angles", -45, 45, "--good", "set/good", name="=Häkchen <b>")[0] == 0
    (listed,) = json.loads(run("template", "list", "part.ead", "--json")[1])
    assert (listed["name"], listed["good_images"], listed["angles"]) == ("=Häkchen <b>", 6, [-45, 45])
    assert "Häkchen" in run("template", "list", "part.ead")[1] and "No cascade" in run("info", "part.ead")[1]

    status, out, _ = run(
        "inspect", "part.ead", "set", "--json", "--csv", "log.csv", "--save", "seen", "--backend", "cpu"
    )
    bad, good = map(json.loads, out.splitlines()[:2])
    assert (status, bad["reason"], bad["template_backend"], good["verdict"]) == (1, "template", "cpu", "good")
    assert (bad["regions"][0]["angle"], bad["regions"][0]["scale"]) == (pytest.approx(-30, abs=10), 1)
    assert next(csv.DictReader(Path("log.csv").read_text("utf-8").splitlines()))["labels"] == "'=Häkchen <b>"
    assert "=Häkchen <b> at" in run("inspect", "part.ead", "set/bad", "--exhaustive")[1]
    assert "Image AUROC: 100.0%" in run("eval", "part.ead", "set", "--report", "report.html")[1]
    assert "templates alone" in Path("report.html").read_text("utf-8")
    assert json.loads(run("bench", "part.ead", "--frames", 2, "--json")[1])["lazy"]["step_ms"]["templates"] > 0

    assert run("template", "remove", "part.ead", "=Häkchen <b>")[0] == 0
    status, _, error = run("inspect", "part.ead", "set")
    assert status == 2 and "empty" in error


def test_a_failed_command_leaves_every_file_as_it_was(run, added):
    assert added("--box", "300,200,50,50")[0] == 2 and not Path("part.ead").exists()
    added(*QUICK)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert added("--good", "nowhere")[0] == run("template", "remove", "part.ead", "other")[0] == 2
    assert "before the image" in run("template", "add", "example.png", "part.ead", "--box", "1,1,9,9", "--name", "a")[2]
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
    Path("part.ead").write_text("my notes")
    assert added()[0] == 2 and Path("part.ead").read_text() == "my notes"


@pytest.mark.skipif(not (DATA / "cubes").is_dir(), reason="needs the real images")
def test_one_mark_on_a_yellow_cube_finds_those_on_all_four_colours(run):
    cubes = DATA / "cubes"
    example = cubes / "test/anomaly/input_20230210134059.jpg"
    run("template", "add", "m.ead", example, "--box", "271,246,64,64", "--name", "mark", "--good", cubes / "train/good")
    assert json.loads(run("eval", "m.ead", cubes, "--json")[1])["image_auroc"] >= 0.94
