import base64
import os
from html.parser import HTMLParser
from pathlib import Path

import cv2
import numpy as np
import pytest

from edge_ad.evaluation import charts


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.text += text

    def all(self, name):
        return [attributes for tag, attributes in self.tags if tag == name]


def test_the_report_stands_alone_shows_the_mistakes_and_keeps_names_as_text(
    run, model_path, write_image, new_frames, bad_frames
):
    name = "<img src=x onerror=alert(1)>&amp;\"'.png"
    write_image(f"<b>set/good/{name}", bad_frames["chip"])
    write_image(os.fsdecode(b"<b>set/good/\xe4.png"), new_frames[1])
    write_image("<b>set/bad/passed.png", new_frames[1])
    write_image("<b>set/<script>/caught.png", bad_frames["stain"])
    Path("<b>set/bad/<u>.png").touch()
    assert run("eval", model_path, "<b>set", "--report", "out/report.html")[0] == 2

    page = Page(Path("out/report.html").read_text(encoding="utf-8"))
    for words in (name, "passed.png", "<b>set", "<script> (1)", "<u>.png", "Missed defects: 1", "False rejects: 1"):
        assert words in page.text
    assert (len(page.all("svg")), len(page.all("img")), page.all("script"), page.all("link")) == (3, 2, [], [])
    for image in page.all("img"):
        encoded = base64.b64decode(image["src"].removeprefix("data:image/jpeg;base64,"))
        assert cv2.imdecode(np.frombuffer(encoded, np.uint8), cv2.IMREAD_COLOR).shape == (384, 384, 3)


def test_good_images_alone_make_a_report_and_no_input_is_replaced(run, model_path, write_image, new_frames):
    image = write_image("set/good/a.png", new_frames[1])
    before = image.read_bytes()
    assert [run("eval", model_path, "set", "--report", path)[0] for path in (image, model_path, "a.html")] == [2, 2, 0]
    assert image.read_bytes() == before
    assert "It needs both good and bad images" in Path("a.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("seed", range(5))
def test_the_histogram_puts_every_score_on_its_side_of_the_threshold(seed):
    random = np.random.default_rng(seed)
    threshold = random.uniform(0.5, 2)
    good = np.append(threshold * random.uniform(0, 1, 30), threshold)
    page = Page(charts.histogram(good, threshold * (1 + random.exponential(2, 30)), threshold))
    line = next(float(path["d"][1:].split()[0]) for path in page.all("path") if path["class"] == "threshold")
    assert all((float(bar["x"]) < line) == (bar["class"] == "good") for bar in page.all("rect"))
    assert {bar["class"] for bar in page.all("rect")} == {"good", "bad"}
