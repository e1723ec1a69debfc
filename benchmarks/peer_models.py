"""Fit one of anomalib's models and export it to ONNX. peers.py runs this in anomalib's own environment.

python benchmarks/peer_models.py padim TILES.npy OUT.onnx
"""

import sys
import tempfile

import numpy as np
import onnx
import torch
from anomalib.models import EfficientAd, Padim, Patchcore

BARE = {"post_processor": False, "evaluator": False, "visualizer": False}
MAKERS = {
    "padim": lambda: Padim(backbone="resnet18", **BARE),
    "patchcore": lambda: Patchcore(backbone="wide_resnet50_2", coreset_sampling_ratio=0.01, **BARE),
    "efficientad": lambda: EfficientAd(model_size="small", **BARE),
}


def main(name, tiles_path, target):
    torch.manual_seed(0)
    module, tiles = MAKERS[name](), torch.from_numpy(np.load(tiles_path))
    if name != "efficientad":  # Its training takes 70,000 steps, and does not change its speed.
        module.train()
        with torch.no_grad():
            for batch in tiles.split(8):
                module.model(module.pre_processor(batch))
            module.fit()
    with tempfile.TemporaryDirectory() as folder:
        exported = onnx.load(module.to_onnx(folder, input_size=tuple(tiles.shape[2:]), opset_version=18))
    # A verdict needs no full-size heatmap, and ours draws none, so what only that needs is cut away.
    onnx.save(onnx.utils.Extractor(exported).extract_model(["input"], ["pred_score"]), target)


if __name__ == "__main__":
    main(*sys.argv[1:])
