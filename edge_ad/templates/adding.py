"""Add a template to what a model holds, and keep the thresholds of all of them in step."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from edge_ad_export.graphs.verdict import REASONS
from edge_ad_export.template_probes import make_probe_match
from edge_ad_runtime.aliases import Array, Size
from edge_ad_runtime.errors import InputError
from edge_ad_runtime.model_file import ModelContents
from edge_ad_runtime.pixels import size_of
from edge_ad_runtime.templates.family import Template, least_tau
from edge_ad_runtime.templates.native import core

from ..fitting.calibration import DEFAULT_RATE, TEMPLATE_SHARE
from ..fitting.dataset import Images, Source, gather
from ..workers import Workers
from .boxing import Boxed, beside_cascade, in_view
from .example import cut_examples, with_surroundings
from .learning import Reading, calibrated, example_strengths, matches_elsewhere, self_calibrated
from .poses import Poses
from .thresholds import score, share_rate, with_fixed_thresholds
from .tiers import build_tier
from .variants import Example
from .views import Measures, borne_blur, usual_size, with_view, without_defect

DEFAULT_ALPHA = 0.7
# Shares of the example's contrast. Calibration lowers the thresholds as far as a high floor lowers faint matches.
FIXED_FLOOR, CALIBRATED_FLOOR = 0.5, 0.75
MOST_NAME = 64
MOST_NAMED_IMAGES = 5
ADVISED_IMAGES = 30


@dataclass(frozen=True)
class Scoring:
    channel: str
    alpha: float
    tau: float | None
    contrast_floor: float | None
    is_calibrated: bool

    @property
    def floor(self) -> float:
        usual = CALIBRATED_FLOOR if self.is_calibrated else FIXED_FLOOR
        return usual if self.contrast_floor is None else self.contrast_floor

    def __post_init__(self) -> None:
        if self.is_calibrated and self.tau is not None:
            raise InputError("give either good images or tau: each sets the threshold")
        if not 0.1 <= self.alpha <= 1:
            raise InputError(f"expected an alpha from 0.1 to 1, got {self.alpha}")
        least = round(least_tau(self.alpha), 6)
        if self.tau is not None and not least <= self.tau <= 0.99:
            raise InputError(f"expected a tau from {least:g} to 0.99 with this alpha, got {self.tau}")
        if self.contrast_floor is not None and not 0 <= self.contrast_floor <= 1:
            raise InputError(f"expected a contrast floor from 0 to 1, got {self.contrast_floor}")


def with_template(
    model: ModelContents,
    boxed: Boxed,
    name: str,
    good: Images | None,
    any_size: bool,
    poses: Poses,
    scoring: Scoring,
    workers: Workers,
    notes: list[str],
) -> tuple[tuple[Template, ...], int | None]:
    """The model's templates, with the new one last, and its `search_width`."""
    _check_name(name)
    sources = None if good is None else gather(good, notes)
    replaced = [each for each in model.templates if (each.name, each.digest) == (name, boxed.digest)]
    others = [each for each in model.templates if each not in replaced]
    view_wh = None
    if model.cascade:
        if any_size:
            raise InputError("beside a cascade, templates take the frames that it was fitted for; leave out --any-size")
        boxed = beside_cascade(boxed, model.framing, notes)
    else:
        held = next((each.view.size_wh for each in others if each.view.size_wh), None)
        view_wh = _view_size(boxed, held, bool(others), sources, any_size, workers, notes)
        if searched_wh := held or view_wh:
            boxed = in_view(boxed, searched_wh, notes)
    examples = cut_examples(boxed.picture, boxed.selected, scoring.channel, not boxed.is_masked)
    if examples[0].distances is None and (wider := with_surroundings(boxed.picture, boxed.selected)) is not None:
        boxed, examples = replace(boxed, selected=wider), cut_examples(boxed.picture, wider, scoring.channel, False)
        notes.append("The box or mask held little but the defect, so some of its surroundings were added.")
    template, step = _draw_template(boxed, examples, name, poses, scoring, workers), borne_blur(examples)
    own = example_strengths(template, boxed.picture, boxed.selected)
    readings: list[Reading] = []
    if sources is None:
        before = after = matches_elsewhere(template, boxed.picture, boxed.selected)
        if scoring.tau is None:
            is_defect_alone = boxed.is_masked or examples[0].distances is not None
            template = self_calibrated(template, own, boxed.picture, boxed.selected, before, is_defect_alone)
            after = matches_elsewhere(template, boxed.picture, boxed.selected)
        notes += _uncalibrated_advice(len(before), len(after), replaced)
    else:
        template, readings = calibrated(template, own, sources, boxed.framing, step, workers, notes)
    measured = [each.measures for each in readings] or [
        Measures.of(without_defect(boxed.picture, boxed.selected), step)
    ]
    template = with_view(template, view_wh, step, measured, any_size)
    templates = in_step([*others, replace(template, probe_frame=make_probe_match(template))], model)
    notes += _advice(templates[-1], own, readings)
    return templates, boxed.framing.width


def _view_size(
    boxed: Boxed,
    held: Size | None,
    has_others: bool,
    sources: list[Source] | None,
    any_size: bool,
    workers: Workers,
    notes: list[str],
) -> Size | None:
    """A model has one view: that of its other templates, or else of the good images, or else of the example."""
    own = None if any_size else size_of(boxed.picture) if sources is None else usual_size(sources, workers)
    if held and not own:
        notes.append("The model still takes only the {} x {} view of its other templates.".format(*held))
    elif own and has_others and not held:
        notes.append("The model now takes only a view of {} x {}. To keep any size, give --any-size.".format(*own))
    return own and (held or own)


def _draw_template(
    boxed: Boxed, examples: list[Example], name: str, poses: Poses, scoring: Scoring, workers: Workers
) -> Template:
    jobs = [(example, scale) for example in examples for scale in poses.scales_of(example)]
    tiers = workers.map("Drawing variants", lambda job: build_tier(job[0], poses, job[1], scoring.floor), jobs)
    if not any(tiers):
        raise InputError("nothing of the template shows at those scales")
    template = Template(
        name=name,
        frame_wh=size_of(boxed.picture),
        box_wh=boxed.box_wh,
        digest=boxed.digest,
        bits=boxed.framing.bits,
        alpha=scoring.alpha,
        has_tinted_scene=core.survey(boxed.picture)[2] < 0.5,
        tiers=tuple(filter(None, tiers)),
    )
    return with_fixed_thresholds(template, scoring.tau)


def in_step(templates: Sequence[Template], model: ModelContents) -> tuple[Template, ...]:
    """The templates, with their thresholds at their share of the model's false-reject rate."""
    rate = model.summary.get("false_reject_rate", DEFAULT_RATE)
    if not (isinstance(rate, float) and 0 < rate < 0.5):
        raise InputError(f"the model's summary is damaged: its false-reject rate is {rate!r}")
    return share_rate(templates, rate * (TEMPLATE_SHARE if model.cascade else 1))


def _check_name(name: str) -> None:
    if not (isinstance(name, str) and 0 < len(name) <= MOST_NAME and name.isprintable() and name == name.strip()):
        raise InputError(f"expected a name of 1 to {MOST_NAME} printable characters, no space at an end, got {name!r}")
    if name in (taken := (*REASONS, "template")):
        raise InputError(f"the name {name!r} is taken: {', '.join(taken)} are edge-ad's own reasons")


def _uncalibrated_advice(before: int, after: int, replaced: list[Template]) -> list[str]:
    """The counts are of matches elsewhere in the example's image, before and after that image set the thresholds."""
    notes = []
    if after:
        notes.append(
            f"The template also matches elsewhere in its own image (places: {after}). "
            "Unless those are defects, add it again with good images."
        )
    if before > after:
        notes.append(
            f"Look-alikes elsewhere in its own image (places: {before - after}) were taken for good, and "
            "raised the thresholds. If they are defects, add it again with good images."
        )
    if any(each.calibration for each in replaced):
        notes.append("This replaces the same example, which was calibrated; give good images to keep that.")
    return notes


def _advice(template: Template, own: list[Array], readings: list[Reading]) -> list[str]:
    notes = []
    if score(template, own) <= 1:
        notes.append(
            "The template does not find its own example, so it will miss such defects: good images hold something "
            "much like it, or the family leaves out its own pose. Try a wider box or another example."
        )
    if matched := sorted(each.name for each in readings if score(template, each.strengths) > 1):
        names = ", ".join(matched[:MOST_NAMED_IMAGES]) + (" and more" if len(matched) > MOST_NAMED_IMAGES else "")
        notes.append(f"The template matches {len(matched)} of the {len(readings)} good images: {names}.")
    if 0 < len(readings) < ADVISED_IMAGES:
        notes.append(
            f"{len(readings)} good images place the threshold only roughly; {ADVISED_IMAGES} or more are better."
        )
    return notes
