"""The commands and their options. Each command's work is in the module of its name."""

import argparse
import re
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import NoReturn

from ..sources.addresses import scrubbed


def parse_arguments(arguments: Sequence[str]) -> argparse.Namespace:
    class Parser(argparse.ArgumentParser):
        def error(self, message: str) -> NoReturn:
            super().error(scrubbed(message, arguments))

    parser = Parser(prog="edge-ad", description="Visual inspection learned from good parts.")
    parser.add_argument("--version", action="version", version=f"edge-ad {version('edge-ad')}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str, takes_model: bool = True) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=purpose, description=purpose)
        if takes_model:
            added.add_argument("model", metavar="MODEL", help="a model file, such as part.ead")
        return added

    demo = command("demo", "draw sample parts, fit a model and inspect them", takes_model=False)
    demo.add_argument("folder", metavar="DIR", nargs="?", default="edge-ad-demo", help="default: %(default)s")

    fit = command("fit", "learn a model from images of good parts", takes_model=False)
    fit.add_argument("images", metavar="GOOD_DIR", nargs="+", help="folders or image files")
    fit.add_argument("-o", "--output", metavar="MODEL", required=True, help="the model file to write")
    fit.add_argument("--false-reject-rate", type=rate, metavar="RATE", help="default: 0.01, or 1%%")
    fit.add_argument("--defects", metavar="DIR", help="known bad parts, to place the threshold and tighten the exits")
    fit.add_argument("--align", choices=["auto", "off", "shift", "rotate"], help="default: auto")
    fit.add_argument(
        "--roi", type=box_or_mask, metavar="X,Y,W,H|MASK", help="what is inspected: a box, or a mask's white"
    )
    fit.add_argument("--min-defect", type=float, metavar="PX", help="the smallest defect that matters, in pixels")
    fit.add_argument("--fresh", action="store_true", help="do not keep the settings of the model that is replaced")
    fit.add_argument("--preset", choices=["default", "paper"], default="default")
    fit.add_argument("--seed", type=int, default=0, help="default: 0")

    inspect = command("inspect", "judge frames; exit 0 if all are good, 1 if any is defective, 2 on any error")
    inspect.add_argument(
        "sources", metavar="SOURCE", nargs="+", help="images, folders, videos, camera numbers, addresses or pipelines"
    )
    inspect.add_argument("--watch", action="store_true", help="go on judging the files that arrive in the folders")
    inspect.add_argument(
        "--timeout",
        type=positive,
        default=5.0,
        metavar="S",
        help="a source silent for so long has stalled (default: 5)",
    )
    inspect.add_argument("--no-reconnect", action="store_true", help="let a camera or stream end when it is lost")
    camera = inspect.add_argument_group("cameras")
    camera.add_argument("--size", type=size, metavar="WxH", help="default: the size that the model was fitted on")
    camera.add_argument("--fps", type=positive, metavar="N", help="frames a second (default: the camera's)")
    camera.add_argument("--pixel-format", metavar="NAME", help="such as MJPG, YUYV, GREY or Y16")
    inspect.add_argument("--csv", metavar="FILE", help="also add a row for each frame to this log")
    inspect.add_argument("--save", metavar="DIR", help="write an overlay for each frame")

    evaluate = command("eval", "measure a model on labelled images")
    evaluate.add_argument("dataset", metavar="DATASET_DIR", help="the MVTec layout, or good/ and bad/")
    evaluate.add_argument("--report", metavar="FILE.html", help="also write a page with charts and the worst mistakes")

    bench = command("bench", "time a model, from the decoded frame to the verdict")
    bench.add_argument("sources", metavar="SOURCE", nargs="*", help="real frames; without them early exit is estimated")
    bench.add_argument("--frames", type=count, default=200, metavar="N", help="frames to time (default: 200)")

    info = command("info", "show what a model holds")
    upgrade = command("upgrade", "rewrite an older model in the current format")
    upgrade.add_argument("-o", "--output", metavar="NEW", help="write a new file, and leave the old one as it is")

    template = command("template", "search for known defects: add, list or remove their examples", takes_model=False)
    add, listing = _template_actions(template)

    export = command("export", "write plain ONNX graphs, or build TensorRT engines for this GPU")
    export.add_argument("--format", choices=["onnx", "tensorrt"], default="onnx", help="default: onnx")
    export.add_argument("--precision", choices=["fp32", "fp16"], default="fp32", help="default: fp32")
    export.add_argument("-o", "--output", metavar="DIR", help="for another host; Inspectors find engines without it")

    verify = command("verify", "run a model's probe frames on every backend here, and show the differences")
    doctor = command("doctor", "show what is installed, which backends work, and how to mend them", takes_model=False)

    for each in (demo, fit):
        each.add_argument("--weights", metavar="FILE", help="MobileNetV2 weights, instead of downloading them")
    for each in (inspect, evaluate):
        each.add_argument("--all-stages", action="store_true", help="turn early exit off")
        each.add_argument("--threshold", type=float, default=1.0, help="reject above this score (default: 1)")
        each.add_argument("--exhaustive", action="store_true", help="try every template variant at every pixel")
    for each in (inspect, evaluate, bench, verify):
        each.add_argument("--backend", default="auto", help="auto (the default), tensorrt, cuda or cpu")
    for each in (fit, add, inspect, evaluate, bench, verify):
        each.add_argument("--threads", type=count, metavar="N", help="default: one a core, up to 4")
    for each in (inspect, evaluate, bench, info, listing, verify, doctor):
        each.add_argument("--json", action="store_true", help="print JSON and nothing else on standard output")
    if arguments and arguments[0] in commands.choices and arguments[0] != "template":
        # Only a command's own parser can take options among the sources.
        chosen: argparse.ArgumentParser = commands.choices[arguments[0]]
        return chosen.parse_intermixed_args(arguments[1:], argparse.Namespace(command=arguments[0]))
    return parser.parse_args(arguments)


def _template_actions(template: argparse.ArgumentParser) -> tuple[argparse.ArgumentParser, argparse.ArgumentParser]:
    actions = template.add_subparsers(dest="action", required=True, metavar="ACTION")
    purposes = {
        "add": "add one boxed defect; creates the model if there is none",
        "list": "show a model's templates",
        "remove": "remove every example of a name",
    }
    add, listing, remove = (actions.add_parser(name, help=text, description=text) for name, text in purposes.items())
    for each in (add, listing, remove):
        each.add_argument("model", metavar="MODEL", help="a model file, such as part.ead")
    remove.add_argument("name", metavar="NAME", nargs="?")
    remove.add_argument("--name", dest="named", metavar="NAME", help="the same")
    add.add_argument("image", metavar="IMAGE", help="a frame that shows the defect")
    add.add_argument("--box", type=box, required=True, metavar="X,Y,W,H", help="the defect and a little around it")
    add.add_argument("--name", required=True, help="what its matches are called")
    add.add_argument("--good", metavar="DIR", nargs="+", help="good parts, to calibrate the thresholds")
    add.add_argument("--false-reject-rate", type=rate, metavar="RATE", help="for all templates (default: 0.01, or 1%%)")
    add.add_argument("--mask", metavar="MASK", help="white where the template counts; the box's or the image's size")
    add.add_argument("--any-size", action="store_true", help="search any frame in its own pixels, and not one view")
    family = add.add_argument_group("the family")
    family.add_argument("--scales", type=float, nargs=2, metavar=("MIN", "MAX"), help="default: 0.35 2")
    family.add_argument("--scale-step", type=float, metavar="RATIO", help="default: 1.41, or 1.19 for fine shapes")
    family.add_argument("--angles", type=float, nargs=2, metavar=("MIN", "MAX"), help="degrees (default: a full turn)")
    family.add_argument("--angle-step", type=float, metavar="DEGREES", help="default: 7.5 to 45, by the shape")
    family.add_argument("--tilt", type=float, metavar="DEGREES", help="of the perspective variants (default: 35)")
    scores = add.add_argument_group("scoring")
    scores.add_argument("--channel", help="auto (the default), grey, saturation, red-green or blue-yellow")
    scores.add_argument("--alpha", type=float, help="the weight of NCC against the density score (default: 0.7)")
    scores.add_argument("--tau", type=float, help="one fixed threshold of the fused score, instead of --good")
    scores.add_argument("--contrast-floor", type=float, metavar="SHARE", help="default: 0.5, or 0.75 with --good")
    return add, listing


def box(text: str) -> tuple[int, ...]:
    numbers = text.replace(",", " ").split()
    if len(numbers) != 4 or not all(number.removeprefix("-").isdecimal() for number in numbers):
        raise argparse.ArgumentTypeError(f"expected four whole numbers X,Y,WIDTH,HEIGHT, got {text!r}")
    return tuple(map(int, numbers))


def box_or_mask(text: str) -> tuple[int, ...] | str:
    return box(text) if re.fullmatch(r"[-\d.,\s]+", text) and not Path(text).exists() else text


def rate(text: str) -> float:
    return float(text[:-1]) / 100 if text.endswith("%") else float(text)


def size(text: str) -> tuple[int, int]:
    if not (sides := re.fullmatch(r"\s*([1-9]\d{0,4})\s*[xX,]\s*([1-9]\d{0,4})\s*", text)):
        raise argparse.ArgumentTypeError(f"expected WIDTHxHEIGHT, such as 1280x1024, got {text!r}")
    return int(sides[1]), int(sides[2])


def positive(text: str) -> float:
    if not 0 < float(text) <= 1_000_000:
        raise argparse.ArgumentTypeError(f"expected above 0 and up to 1000000, got {text}")
    return float(text)


def count(text: str) -> int:
    if not 1 <= int(text) <= 1_000_000:
        raise argparse.ArgumentTypeError(f"expected 1 to 1000000, got {text}")
    return int(text)
