import json
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from edge_ad_export.model_writer import locked
from edge_ad_runtime.errors import InputError
from edge_ad_runtime.images import read_image
from edge_ad_runtime.inspector import Inspector
from edge_ad_runtime.model_file import ModelContents, read_model
from edge_ad_runtime.pixels import resize
from edge_ad_runtime.templates.family import Template, View

from ..sources.folders import has_image_name
from .info import describe_template, template_record

SLOW_MS = 200
NOT_SETTINGS = ("command", "action", "model")


def run(options: Namespace) -> int:
    {"add": _add, "list": _list, "remove": _remove}[options.action](options)
    return 0


def _add(options: Namespace) -> None:
    from ..model import Model, load

    if has_image_name(options.model):
        raise InputError(f"expected the model before the image, such as part.ead, got the image name {options.model}")
    settings = {name: value for name, value in vars(options).items() if name not in NOT_SETTINGS and value is not None}
    with locked(options.model) as target:
        model = load(options.model) if target.exists() else Model()
        model.add_template(**settings).save(options.model)
    print(describe_template(model.templates[-1]))
    print(f"Saved {options.model} ({Path(options.model).stat().st_size / 1e6:.1f} MB)")
    ms = _search_ms(model.templates[-1], options.image)
    advice = "; narrower --angles or --scales make it faster" if ms > SLOW_MS else ""
    print(f"Searching the example's image takes about {ms:.0f} ms on this CPU{advice}.")


def _search_ms(template: Template, image: str) -> float:
    with Inspector(ModelContents(templates=(replace(template, view=View()),)), "cpu") as inspector:
        frame = resize(read_image(image), template.frame_wh)
        return inspector.inspect(frame).ms


def _list(options: Namespace) -> None:
    templates = read_model(options.model).templates
    if options.json:
        print(json.dumps([template_record(template) for template in templates]))
    else:
        print("\n".join(map(describe_template, templates)) or "The model has no templates.")


def _remove(options: Namespace) -> None:
    from ..model import load

    if (options.name is None) == (options.named is None):
        raise InputError("expected the name of one template to remove")
    name = options.named if options.name is None else options.name
    with locked(options.model):
        model = load(options.model).remove_template(name)
        model.save(options.model)
    print(f"Removed {name}.{'' if model.cascade or model.templates else ' The model is now empty.'}")
