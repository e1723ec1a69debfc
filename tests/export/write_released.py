"""Make released.tar.xz: models that each released commit really wrote, with the results that it gave on frames.npy.

python tests/export/write_released.py

To keep the archive small, the input has 96 x 96 pixels, the rank is 6, and the weights are random and of three levels.
The parts are drawn.
"""

import json
import os
import subprocess
import sys
import tarfile
import tempfile
from dataclasses import asdict, replace
from pathlib import Path

import cv2
import numpy as np

SIDE = 200  # just over twice the input, where format 4 resizes in its own way
OVAL = cv2.ellipse(np.zeros((SIDE, SIDE), np.uint8), (100, 100), (92, 70), 0, 0, 360, 255, cv2.FILLED)
MODELS = {
    "75c321c": {"plain": {}},
    "32e3dc1": {"roi": {"align": "rotate", "roi": OVAL}, "fine": {"align": "off", "min_defect": 7}},
    "3a8dc76": {"both": {"align": "shift"}, "templates": None},
    "028a41c": {"shift": {"align": "shift", "false_reject_rate": 0.05}, "roi": {"align": "off", "roi": OVAL}},
}


def write_inputs(folder):
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file, save_file

    from edge_ad.sources.sample_parts import DEFECTS, draw_part
    from edge_ad_export.weights import HUB_REPOSITORY

    random = np.random.default_rng(0)

    def drawn(defect=None):
        return cv2.resize(draw_part(random, defect), (SIDE, SIDE), interpolation=cv2.INTER_AREA)

    def stand_in(name, values):
        if values.ndim < 4:
            return np.full_like(values, name.endswith(("weight", "running_var")))
        return (random.integers(-1, 2, values.shape) * 1.5 / np.sqrt(values[0].size)).astype(np.float32)

    real = load_file(hf_hub_download(HUB_REPOSITORY, "model.safetensors"))
    save_file({name: stand_in(name, values) for name, values in real.items()}, folder / "weights.safetensors")
    np.save(folder / "good.npy", [drawn() for _ in range(24)])
    good = drawn()
    odd = [0 * good, 0 * good + good[2, 2], np.roll(good, 40, axis=1), np.rot90(good), good[..., ::-1]]
    np.save(folder / "frames.npy", [good, drawn(), *map(drawn, DEFECTS), *odd])


def write_models(commit, folder):
    """This runs on the released commit's code."""
    import edge_ad
    from edge_ad import fitting, presets  # noqa: F401, for the modules that it loads

    for module in filter(None, map(sys.modules.get, ("edge_ad.presets", "edge_ad.framing"))):
        module.TILE_PIXELS = 96 * 96
    presets.PRESETS["default"] = replace(presets.PRESETS["default"], rank=lambda channels: 6)
    good, frames = list(np.load(folder / "good.npy")), np.load(folder / "frames.npy")
    for name, options in MODELS[commit].items():
        weights, path = folder / "weights.safetensors", folder / f"{commit}-{name}.ead"
        model = edge_ad.Model() if options is None else edge_ad.fit(good, weights=weights, progress=None, **options)
        if commit == "3a8dc76":
            x, y = cv2.minMaxLoc(cv2.blur(np.abs(frames[2] - np.mean(good, axis=0)).max(axis=2), (5, 5)))[3]
            family = {"scales": (1, 1), "angles": (-30, 30), "tilt": 0, "progress": None}
            model.add_template(frames[2], (x - 12, y - 12, 24, 24), "mark", good=good, **family)
        model.save(path)
        with edge_ad.Inspector(path) as inspector:
            results = [inspector.inspect(frame, all_stages=True) for frame in frames]
        rows = [
            {"reason": each.reason, "score": each.score, "boxes": [region.box for region in each.regions]}
            | {"pose": (pose := getattr(each, "pose", None)) and asdict(pose)}
            for each in results
        ]
        path.with_suffix(".json").write_text(json.dumps(rows))


def main():
    here = Path(__file__).resolve()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_inputs(folder)
        for commit in MODELS:
            source = subprocess.check_output(["git", "archive", commit], cwd=here.parents[2])
            subprocess.run(["tar", "-x", f"--one-top-level={commit}"], input=source, cwd=folder, check=True)
            path = os.pathsep.join(str(folder / commit / part) for part in (".", "export", "runtime"))
            subprocess.run([sys.executable, here, commit, folder], env=os.environ | {"PYTHONPATH": path}, check=True)
        with tarfile.open(here.with_name("released.tar.xz"), "w:xz", preset=9) as archive:
            for file in [*sorted(folder.glob("*-*.*")), folder / "frames.npy"]:
                archive.add(file, file.name)


if __name__ == "__main__":
    write_models(sys.argv[1], Path(sys.argv[2])) if sys.argv[1:] else main()
