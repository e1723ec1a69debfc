"""The library's promises, under ASan and UBSan, through programs that were built against the installed package."""

import json
import os
import random
import subprocess

import numpy as np
import onnx
import pytest

import edge_ad
from cpp_fuzz import answers, damaged, zipped
from edge_ad_export.model_writer import model_entries

MODEL_ERROR, BACKEND_ERROR = 3, 4


@pytest.fixture
def exercise(built):
    return built / "build-sanitized/outside/exercise"


def test_misuse_from_plain_c_gives_errors_and_the_library_prints_nothing(built, paths):
    done = subprocess.run([built / "build-sanitized/outside/misuse", paths["everything"], "384"], capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")


def test_pixel_formats_strides_and_two_threads_give_the_same(exercise, paths, frames, tmp_path):
    np.array(frames[2:8]).tofile(tmp_path / "frames")
    output = subprocess.check_output([exercise, "384", tmp_path / "frames", paths["everything"]], text=True)
    assert output == "6 frames agree\n"


def test_it_exports_only_its_own_symbols_and_links_no_engine(built):
    library = built / "build/libedge_ad.so"
    symbols = subprocess.check_output(["nm", "-D", "--defined-only", "-j", library], text=True).split()
    header = (built / "runtime/cpp/include/edge_ad.h").read_text()
    assert len(symbols) == header.count("\nEDGE_AD_API") and all(f" {symbol}(" in header for symbol in symbols)
    needed = subprocess.check_output(["readelf", "-d", library], text=True)
    assert "imgproc" in needed and not any(name in needed for name in ("onnxruntime", "imgcodecs", "cuda", "python"))


def test_hostile_models_are_refused_with_the_cause(exercise, paths, frames):
    entries = model_entries(edge_ad.load(paths["everything"]))

    def changed(*keys, to):
        holder = manifest = json.loads(entries["manifest.json"])
        for key in keys[:-1]:
            holder = holder[key]
        holder.pop(keys[-1]) if to is ... else holder.update({keys[-1]: to})
        return zipped(entries | {"manifest.json": json.dumps(manifest)})

    graph = onnx.load_from_string(entries["stage1.onnx"])
    graph.graph.input[0].type.tensor_type.shape.dim[1].dim_value *= 2
    whole = zipped(entries)
    cases = {
        "upgrade edge-ad": changed("version", to=6),
        "cascade is missing": changed("cascade", to=...),
        "templates is missing": changed("templates", to=...),
        "tensors are too large": changed("cascade", "program", "tensors", "tile", to=[30000, 30000]),
        "the step view": changed("cascade", "limits", "gain_range", to=...),
        "exits/0/threshold": changed("cascade", "exits", 0, "threshold", to=-1),
        "pixels/0": changed("templates", 0, "tiers", 0, "probes", "pixels", to=[2**40, 7, 7]),
        "roi.bin": zipped(entries | {(roi := "cascade/frames/roi.bin"): entries[roi][:-1]}),
        "manifest.json is too large": zipped(entries | {"manifest.json": " " * 9_000_000}),
        "parse error": zipped(entries | {"manifest.json": "[" * 1_000_000}),
        "as a zip": whole[: len(whole) // 2],
        "checksum": whole[:500_000] + bytes([whole[500_000] ^ 1]) + whole[500_001:],
        "graphs do not load": zipped(entries | {"stage1.onnx": graph.SerializeToString()}),
        "is damaged": zipped(entries | {"stage2.onnx": entries["stage3.onnx"]}),
    }
    for expected, (status, cause) in zip(cases, answers(exercise, frames[0], cases.values()), strict=True):
        assert status == MODEL_ERROR and expected in cause


def test_the_self_check_notices_wrong_scores(exercise, paths, frames):
    entries = model_entries(edge_ad.load(paths["everything"]))
    files = [
        entries,
        entries | {"stage4.onnx": entries["stage4.onnx"].replace(b"Sqrt", b"Tanh")},
        entries | {(name := "templates/0/probe_frame/picture.bin"): entries[name][::-1]},
    ]
    sound, stage, template = answers(exercise, frames[0], map(zipped, files))
    assert (sound[0], stage[0], template[0]) == (0, BACKEND_ERROR, BACKEND_ERROR)
    assert "stage4" in stage[1] and "probe frame" in template[1]


def test_damaged_models_do_not_crash_it(exercise, paths, frames):
    entries, chance = model_entries(edge_ad.load(paths["everything"])), random.Random(0)
    statuses = [status for status, _ in answers(exercise, frames[0], (damaged(entries, chance) for _ in range(40)))]
    assert {0, MODEL_ERROR} <= set(statuses) <= {0, 2, MODEL_ERROR, BACKEND_ERROR}


def test_the_cuda_kernels_give_the_cpus_results(built, native, same_rows, emulated_driver, paths, frames, write_image):
    if "EDGE_AD_CUDA:BOOL=ON" not in (built / "build-sanitized/CMakeCache.txt").read_text():
        pytest.skip("there is no nvcc")
    names = [write_image(f"{number}.png", frames[number]) for number in (0, 6)]
    program = built / "build/edge-ad-inspect"  # The emulator's fibers confuse ASan.
    for name in ("templates", "everything"):
        command = [program, paths[name], *names, "--json"]
        done = subprocess.run(command, capture_output=True, text=True, env=os.environ | emulated_driver)
        assert done.stdout.count('"template_backend": "cuda"') == 2, done.stderr
        same_rows((done.returncode, done.stdout.replace('"cuda"', '"cpu"')), native(*command[1:], "--backend", "cpu"))


def test_only_a_whole_and_proven_set_of_engines_is_used(built, tmp_path):
    headers = [f"-I{built}/runtime/cpp/{folder}" for folder in ("src", "include")]
    subprocess.run(
        ["g++", "-std=c++17", *headers, built / "tests/cpp/engines.cpp", "-o", tmp_path / "engines"], check=True
    )
    assert subprocess.run([tmp_path / "engines"], env={"EDGE_AD_CACHE": tmp_path}).returncode == 0
