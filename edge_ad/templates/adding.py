"""Add a template to what a model holds, and keep the thresholds of all of them in step."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from edge_ad_runtime.aliases import Array, PathLike
from edge_ad_runtime.errors import FrameError, InputError
from edge_ad_runtime.images import check_frame, read_image
from edge_ad_runtime.model_file import ModelContents
from edge_ad_runtime.pixels import size_of
from edge_ad_runtime.result import REASONS
from edge_ad_runtime.templates.detector import Detector
from edge_ad_runtime.templates.family import LEAST_NCC, Template
from edge_ad_runtime.templates.framing import Framing, neutral_share

from ..calibration import DEFAULT_RATE, TEMPLATE_SHARE
from ..training_images import Images, gather
from ..workers import Workers
from .example import LEAST_AREA, check_box, cut_examples, selection, with_surroundings
from .learning import Reading, calibrated, example_strengths
from .poses import Poses
from .thresholds import score, share_rate, with_fixed_thresholds
from .tiers import build_tier

DEFAULT_ALPHA = 0.7
# Shares of the example's contrast. Calibration lowers the thresholds as far as a high floor lowers faint matches.
FIXED_FLOOR, CALIBRATED_FLOOR = 0.5, 0.75
MOST_NAME = 64
MOST_NAMED_IMAGES = 5
ADVISED_IMAGES = 30


@dataclass(frozen=True)
class Scoring:
    channel: str = "auto"
    alpha: float = DEFAULT_ALPHA
    tau: float | None = None
    contrast_floor: float | None = None

    def __post_init__(self) -> None:
        if not 0.1 <= self.alpha <= 1:
            raise InputError(f"expected an alpha from 0.1 to 1, got {self.alpha}")
        least_tau = round(1 - self.alpha * (1 - LEAST_NCC), 6)
        if self.tau is not None and not least_tau <= self.tau <= 0.99:
            raise InputError(f"expected a tau from {least_tau:g} to 0.99 with this alpha, got {self.tau}")
        if self.contrast_floor is not None and not 0 <= self.contrast_floor <= 1:
            raise InputError(f"expected a contrast floor from 0 to 1, got {self.contrast_floor}")


def with_template(
    model: ModelContents,
    image: PathLike | Array,
    box: Sequence[int],
    name: str,
    mask: PathLike | Array | None,
    good: Images | None,
    poses: Poses,
    scoring: Scoring,
    workers: Workers,
    notes: list[str],
) -> tuple[tuple[Template, ...], int | None]:
    """Return the model's templates with the new one last, and the width at which frames are searched."""
    _check_name(name)
    if good is not None and scoring.tau is not None:
        raise InputError("give either good images or tau: each sets the threshold")
    frame = _read_example(image)
    box = check_box(box, size_of(frame))
    selected = selection(box, mask, size_of(frame))
    sources = None if good is None else gather(good, notes)
    framing, picture, selected = _frame_example(model, frame, selected, notes)

    floor = scoring.contrast_floor
    floor = (FIXED_FLOOR if good is None else CALIBRATED_FLOOR) if floor is None else floor
    examples = cut_examples(picture, selected, scoring.channel)
    if (wider := with_surroundings(picture, selected)) is not None:
        selected, examples = wider, cut_examples(picture, wider, scoring.channel)
        notes.append("The box or mask held little but the defect, so some of its surroundings were added.")
    jobs = [(example, scale) for example in examples for scale in poses.scales_of(example)]
    tiers = workers.map("Drawing variants", lambda job: build_tier(job[0], poses, job[1], floor), jobs)
    if not any(tiers):
        raise InputError("nothing of the template shows at those scales")
    digest = hashlib.sha256(picture[selected > 0].tobytes()).hexdigest()[:16]
    template = Template(
        name,
        size_of(picture),
        box[2:],
        digest,
        framing.bits,
        scoring.alpha,
        neutral_share(picture) < 0.5,
        tuple(filter(None, tiers)),
    )
    template = with_fixed_thresholds(template, scoring.tau)
    own = example_strengths(template, picture, selected)
    readings: list[Reading] = []
    if sources is not None:
        template, readings = calibrated(template, own, sources, framing, workers, notes)
    others = [each for each in model.templates if (each.name, each.digest) != (name, digest)]
    if sources is None and any(each.calibration for each in model.templates if each not in others):
        notes.append(f"This replaces the same example of {name}, which was calibrated; give good images to keep that.")
    templates = in_step([*others, template], model)
    notes += _advice(templates[-1], own, readings)
    if sources is None and (elsewhere := _matches_elsewhere(templates[-1], picture, selected)):
        notes.append(
            f"The template also matches elsewhere in its own image (places: {elsewhere}). "
            "Unless those are defects, add it again with good images."
        )
    return templates, framing.width


def in_step(templates: Sequence[Template], model: ModelContents) -> tuple[Template, ...]:
    """The templates, with their thresholds at their share of the model's false-reject rate."""
    rate = model.summary.get("false_reject_rate", DEFAULT_RATE)
    if not (isinstance(rate, float) and 0 < rate < 0.5):
        raise InputError(f"the model's summary is damaged: its false-reject rate is {rate!r}")
    return share_rate(templates, rate * (TEMPLATE_SHARE if model.cascade else 1))


def _check_name(name: str) -> None:
    if not (isinstance(name, str) and 0 < len(name) <= MOST_NAME and name.isprintable() and name == name.strip()):
        raise InputError(f"expected a name of 1 to {MOST_NAME} printable characters, no space at an end, got {name!r}")
    if name in REASONS:
        raise InputError(f"the name {name!r} is taken: {', '.join(REASONS)} are edge-ad's own reasons")


def _read_example(image: PathLike | Array) -> Array:
    try:
        return check_frame(image) if isinstance(image, np.ndarray) else read_image(image)
    except FrameError as error:
        raise InputError(
            f"cannot use the example{'' if isinstance(image, np.ndarray) else f' {image}'}: {error}"
        ) from error


def _frame_example(
    model: ModelContents, frame: Array, selected: Array, notes: list[str]
) -> tuple[Framing, Array, Array]:
    """Return how frames are to be seen, and the example's image and selection seen in that way."""
    framing = model.framing
    if framing.preparation is None:
        picture, bits = framing.picture(frame)
        return Framing(bits), picture, selected
    fitted_wh, (width, height) = framing.preparation.frame_wh, size_of(frame)
    try:
        framing.preparation.check_shape((width, height))
    except FrameError:
        framing = replace(framing, width=framing.width or fitted_wh[0])
        notes.append(f"The example is not a whole frame, and is taken as cut from one {framing.width} pixels wide.")
        return framing, Framing(framing.bits).picture(frame)[0], selected
    framing = replace(framing, width=framing.width or width)
    if abs(width / fitted_wh[0] - 1) > 0.1:
        notes.append(
            "The example is {} x {}, and is taken to show the same view as the training frames' {} x {}. If it is a "
            "cut-out, remove it and give the whole frame.".format(width, height, *fitted_wh)
        )
    picture = framing.picture(frame)[0]
    selected = cv2.resize(selected, size_of(picture), interpolation=cv2.INTER_NEAREST_EXACT)
    if picture.shape[1] < 0.9 * width:
        shrunk = f"The model's first example set the search to {framing.width} pixels wide, so this one is shrunk"
        if selected.sum() < LEAST_AREA:
            raise InputError(f"{shrunk} to almost nothing; remove the templates and add the largest image first")
        notes.append(f"{shrunk} from {width}. To keep its detail, remove the templates and add this one first.")
    x, y, width, height = cv2.boundingRect(selected)
    if (counts_at := framing.counts_at(size_of(picture))) and not counts_at(
        np.array([x + width // 2, y + height // 2])
    ):
        notes.append("The example lies outside the region of interest, so its own image will not be rejected for it.")
    return framing, picture, selected


def _matches_elsewhere(template: Template, picture: Array, selected: Array) -> int:
    found = Detector([template], Framing(8), "cpu", 1).find(picture).candidates
    boxes = [each.box for each in found if each.score > 1]
    return sum(not selected[y : y + height, x : x + width].any() for x, y, width, height in boxes)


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
