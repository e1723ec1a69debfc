"""Time template search on a GPU, upload included, beside torch: 27 variants of a 64-pixel template on 1280 x 1024.

torch gets the same patterns on the same pyramid, keeps whatever does not depend on the frame, and brings back only each
scale's best score. Every formulation that agrees with ours is timed, and the fastest is the baseline.
torch is dense, like the exhaustive search; the default search also gains by its method.
"""

import argparse
import logging
import tempfile
from time import perf_counter

import numpy as np
import torch
from torch.nn import functional

import edge_ad
from c_api import NativeInspector
from edge_ad_runtime.templates.family import DARK_LEVEL
from planted import example, plant, shape, surface

AGREEMENT = 0.02
MOST_MS = 5000  # A slow contender sits out the later rounds.


class TorchSearch:
    def __init__(self, template, device, way):
        self.device, self.way, self.spectra = device, way, {}
        self.dtype = torch.float16 if way == "conv2d, fp16" else torch.float32
        binomial = torch.tensor([1, 4, 6, 4, 1], device=device) / 16
        self.binomial = torch.outer(binomial, binomial)[None, None]
        self.banks = []
        for bank in (tier.finest for tier in template.tiers):
            counts, sums, spreads = bank.moments[..., None, None]
            kernels = (bank.pixels - sums / counts) * bank.masks / np.sqrt(spreads)
            weights = torch.tensor(np.concatenate([kernels, bank.masks / counts]), dtype=self.dtype, device=device)
            self.banks.append((bank, weights[:, None]))

    def __call__(self, frame):
        planes = [self.smooth(torch.from_numpy(frame).to(self.device)[None, None].float(), 1)]
        peaks = []
        for bank, weights in self.banks:
            while len(planes) <= bank.level:
                planes.append(self.smooth(planes[-1], 2))
            count, (height, width) = len(bank.pixels), bank.pixels.shape[1:]
            plane = functional.pad(planes[bank.level] - 128, (width // 2,) * 2 + (height // 2,) * 2, "replicate")
            products, means = self.correlate(plane, weights, (bank, 0)).split(count, dim=1)
            variances = self.correlate(plane * plane, weights[count:], (bank, 1)) - means * means
            deviations = torch.maximum(variances.clamp_(min=0).sqrt_(), bank.floor * (means + 128 + DARK_LEVEL))
            peaks.append((products / deviations).max())
        return torch.stack(peaks).cpu().numpy()

    def smooth(self, plane, stride):
        return functional.conv2d(functional.pad(plane, (2,) * 4, "replicate"), self.binomial, stride=stride).round_()

    def correlate(self, plane, weights, key):
        if self.way != "fft":
            return functional.conv2d(plane.to(self.dtype), weights).float()
        size = [side + -side % 64 for side in plane.shape[2:]]
        if key not in self.spectra:
            self.spectra[key] = torch.fft.rfft2(weights[:, 0], size).conj().resolve_conj()
        height, width = (np.subtract(plane.shape[2:], weights.shape[2:]) + 1).tolist()
        return torch.fft.irfft2(torch.fft.rfft2(plane, size) * self.spectra[key], size)[..., :height, :width]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", choices=["cuda", "cpu"], default="cuda", help="cpu only tries this script")
    parser.add_argument("--rounds", type=int, default=50)
    parser.add_argument("--size", type=int, nargs=2, default=(1280, 1024), metavar=("WIDTH", "HEIGHT"))
    parser.add_argument("--cpp", metavar="BUILD", help="the folder of a libedge_ad.so with CUDA, to time that too")
    options = parser.parse_args()
    logging.disable()
    torch.backends.cudnn.benchmark = True
    random = np.random.default_rng(0)
    family = {"scales": (0.5, 1), "scale_step": 2**0.5, "angles": (-40, 40), "angle_step": 10, "tilt": 0}
    size_wh = tuple(options.size)
    model = edge_ad.Model().add_template(*example(random, "hook", 64, size_wh), "hook", progress=None, **family)
    template = model.templates[0]
    frames = [surface(random, size_wh) for _ in range(4)]
    frames[::2] = [plant(frame, shape("hook", 64), np.divide(size_wh, 3), 20) for frame in frames[::2]]

    with edge_ad.Inspector(model, options.backend) as inspector:
        contenders = {
            "default search": inspector.inspect,
            "exhaustive, with its map": lambda frame: inspector.inspect(frame, exhaustive=True),
        }
        contenders["default search, on the CPU"] = edge_ad.Inspector(model, "cpu").inspect
        if options.cpp:
            with tempfile.TemporaryDirectory() as folder:
                model.save(f"{folder}/hook.ead")
                native = NativeInspector(options.cpp, f"{folder}/hook.ead", backend=options.backend)
            assert all(abs(native.inspect(each).score - inspector.inspect(each).score) < 1e-3 for each in frames)
            contenders["default search, C++"] = native.inspect
        expected = inspector.inspect(frames[0], exhaustive=True).template_maps["hook"].max()
        for way in ("fft", "conv2d", "conv2d, fp16") if options.backend == "cuda" else ("fft", "conv2d"):
            search = TorchSearch(template, options.backend, way)
            if (error := abs(search(frames[0]).max() - expected)) <= AGREEMENT:
                contenders[f"torch {way}"] = search
            else:
                print(f"torch {way} is left out: its best score is off by {error:.3f}")
        times = {name: [] for name in contenders}
        for _ in range(options.rounds + 1):
            for name, run in contenders.items():
                if len(times[name]) > 2 and sum(times[name]) > MOST_MS:
                    continue
                start = perf_counter()
                for frame in frames:
                    run(frame)
                times[name].append((perf_counter() - start) * 1000 / len(frames))
    ms = {name: np.median(runs[1:]) for name, runs in times.items()}
    baseline = min((value for name, value in ms.items() if name.startswith("torch")), default=np.nan)
    hardware = torch.cuda.get_device_name() if options.backend == "cuda" else "the CPU"
    print("{} variants on {} x {}, on {}".format(template.variants, *size_wh, hardware))
    print("| Search | ms | Speed over the fastest torch |\n|---|---|---|")
    for name, value in ms.items():
        print(f"| {name} | {value:.2f} | {baseline / value:.2f} |")


if __name__ == "__main__":
    main()
