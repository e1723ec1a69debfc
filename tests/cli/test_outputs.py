"""Logs and overlays lose nothing, and say which model judged and when."""

import csv
import json
import os
import re
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest

import edge_ad
from edge_ad.cli.csv_log import COLUMNS


@pytest.fixture
def inspect(run, model_path, write_image, new_frames):
    write_image("parts/good/a.png", new_frames[1])
    return lambda *options: run("inspect", model_path, "parts/good/a.png", *options)


def logged():
    with Path("log.csv").open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_a_log_outlives_restarts_and_mistyped_sources(inspect, run, model_path):
    Path("log.csv").touch()
    assert inspect("--csv", "log.csv")[0] == 0
    first = Path("log.csv").read_bytes()
    assert run("inspect", model_path, "typo", "--watch", "--csv", "log.csv")[0] == 2
    assert run("inspect", model_path, "typo.png", "--csv", "log.csv")[0] == 2
    assert inspect("--csv", "log.csv")[0] == 0
    assert Path("log.csv").read_bytes().startswith(first)
    assert [row["verdict"] for row in logged()] == ["good", "error", "good"]


@pytest.mark.parametrize(
    "content",
    [
        b"notes\n",
        b"source,verdict\r\na,b\r\n",
        b'\0\xff"',
        ";".join(COLUMNS).encode(),
        ",".join([*COLUMNS, "mine"]).encode(),
    ],
)
def test_any_other_file_is_refused_and_left_alone(inspect, content):
    Path("log.csv").write_bytes(content)
    status, output, errors = inspect("--csv", "log.csv")
    assert (status, output, Path("log.csv").read_bytes()) == (2, "", content) and "not an edge-ad log" in errors


@pytest.mark.parametrize("count", [9, 14, 15])
@pytest.mark.parametrize(("start", "end"), [("", "\r\n"), ("\ufeff", "\n")])
def test_an_earlier_releases_log_gains_the_new_columns(inspect, count, start, end):
    row = '"a,""b""\n部品.png",good,,0.5,1,cpu,4.2,,' + "," * (count - 9)
    Path("log.csv").write_bytes((start + ",".join(COLUMNS[:count]) + end + row + end).encode())
    assert inspect("--csv", "log.csv")[0] == 0
    old, new = logged()
    assert (old["source"], old["score"], old["model"], list(old)) == ('a,"b"\n部品.png', "0.5", "", COLUMNS)
    assert new["model"]


@pytest.mark.parametrize("torn", [b"b.png,go", b'"b,', b"\0\0"])
def test_a_row_torn_by_a_power_cut_does_not_swallow_the_next(inspect, torn):
    inspect("--csv", "log.csv")
    Path("log.csv").write_bytes(Path("log.csv").read_bytes() + torn)
    inspect("--csv", "log.csv")
    Path("log.csv").write_bytes(Path("log.csv").read_bytes().replace(b"\0", b"?"))
    assert [row["source"] for row in logged()][::2] == ["parts/good/a.png"] * 2


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_an_overlay_is_whole_or_absent(inspect, monkeypatch, failure):
    def fail(descriptor):
        assert not list(Path("out").glob("*.png"))
        raise failure

    monkeypatch.setattr(os, "fsync", fail)
    assert inspect("--save", "out")[0] == 2
    assert not list(Path("out").iterdir())


def test_overlays_keep_their_names_apart_on_a_disk_without_links(inspect, monkeypatch):
    monkeypatch.setattr(os, "link", lambda *_: os.rmdir("there is none"))  # noqa: PTH106
    assert [inspect("--save", "out")[0] for _ in range(2)] == [0, 0]
    assert sorted(path.name for path in Path("out").iterdir()) == ["a-2.overlay.png", "a.overlay.png"]


def test_everything_names_the_model_and_the_time(inspect, run, model, model_path, inspector, new_frames):
    records = [*map(json.loads, inspect("missing.png", "--json", "--csv", "log.csv")[1].splitlines()), *logged()]
    for command in (["eval", "parts", "--report", "report.html"], ["bench", "--frames", 1], ["verify"]):
        records.append(json.loads(run(command[0], model_path, *command[1:], "--json")[1]))
    for record in [*records, vars(inspector.inspect(new_frames[0]))]:
        assert record["model"] == model.id
        assert abs(datetime.fromisoformat(record["timestamp"]) - datetime.now(timezone.utc)) < timedelta(minutes=5)
    assert re.fullmatch("[0-9a-f]{16}", model.id)
    assert model.id in run("info", model_path)[1] and json.loads(run("info", model_path, "--json")[1])["id"] == model.id
    assert f"Model {model.id}, evaluated at {records[4]['timestamp']}" in Path("report.html").read_text()


def test_the_id_follows_all_that_decides_and_nothing_else(model, with_graph, bad_frames, tmp_path):
    cascade = model.cascade
    others = [
        replace(cascade, exits=(replace(cascade.exits[0], threshold=9), *cascade.exits[1:])),
        with_graph(model, "stage4", lambda graph: graph.replace(b"Sqrt", b"Tanh")).cascade,
        replace(cascade, limits=cascade.limits | {"colour_tolerance": (2.0,)}),
        replace(cascade, frames=replace(cascade.frames, bits=12)),
    ]
    models = [model, *(replace(model, cascade=other) for other in others)]
    models.append(replace(model).add_template(bad_frames["chip"], (150, 150, 40, 40), "chip", scales=(1, 1), tilt=0))
    assert len({each.id for each in models}) == len(models)
    for number, each in enumerate(models):
        each.save(tmp_path / f"{number}.ead")
        assert edge_ad.load(tmp_path / f"{number}.ead").id == each.id
    assert replace(model, summary={}, cascade=replace(cascade, probe_frames=())).id == model.id
