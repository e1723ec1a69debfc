"""A model, as users hold it."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from edge_ad_export.model_writer import locked, write_model
from edge_ad_runtime.aliases import Array, PathLike
from edge_ad_runtime.backends.threads import choose_threads
from edge_ad_runtime.errors import InputError, ModelError
from edge_ad_runtime.model_file import ModelContents, read_model

from .exporting import Exported, export
from .fitting.calibration import check_rate
from .fitting.dataset import Images
from .fitting.settings import describe_settings, given_settings
from .progress import ProgressOption, reporting
from .templates.adding import DEFAULT_ALPHA, Scoring, in_step, with_template
from .templates.boxing import read_boxed
from .templates.poses import Poses
from .workers import start_workers

_log = logging.getLogger("edge_ad")


@dataclass(repr=False)
class Model(ModelContents):
    """A cascade from `fit`, templates, or both. `Model()` is empty, and ready for templates."""

    # These two name the user's files, so they stay out of the model file.
    outliers: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()  # from `fit` and `add_template`
    inherits_templates: bool = False  # from the file that it is saved over, as a model fresh from `fit` does
    _removed: set[str] = field(default_factory=set)
    _known_ids: dict[Path, str] = field(default_factory=dict)  # what each file held when it was loaded or saved

    def add_template(
        self,
        image: PathLike | Array,
        box: Sequence[int],
        name: str,
        *,
        good: Images | None = None,
        mask: PathLike | Array | None = None,
        any_size: bool = False,
        false_reject_rate: float | None = None,
        scales: tuple[float, float] | None = None,
        scale_step: float | None = None,
        angles: tuple[float, float] = Poses.angles,
        angle_step: float | None = None,
        tilt: float = Poses.tilt,
        channel: str = "auto",
        alpha: float = DEFAULT_ALPHA,
        tau: float | None = None,
        contrast_floor: float | None = None,
        threads: int | None = None,
        progress: ProgressOption = "stderr",
    ) -> "Model":
        """Look for defects like the one in `box` (x, y, width, height), and call them `name`.

        `good` images calibrate the thresholds. Without a cascade the template belongs to their view, or the example's,
        unless they vary in size or `any_size` is given. This changes the model and returns it; `save` writes it.
        """
        poses = Poses(scales, scale_step, angles, angle_step, tilt)
        scoring = Scoring(channel, alpha, tau, contrast_floor, is_calibrated=good is not None)
        summary = self.summary if false_reject_rate is None else self._summary_with(false_reject_rate, good is not None)
        notes: list[str] = []
        boxed = read_boxed(image, box, mask, self.framing.bits)
        with (
            reporting(progress, "Adding the template") as shown,
            start_workers(choose_threads(threads), shown) as workers,
        ):
            rated = replace(self, summary=summary)
            self.templates, self.search_width = with_template(
                rated, boxed, name, good, any_size, poses, scoring, workers, notes
            )
        self.summary, self.notes = summary, (*self.notes, *notes)
        for note in notes:
            _log.warning("%s", note)
        return self

    def remove_template(self, name: str) -> "Model":
        """Remove every example of this name. This changes the model and returns it."""
        names = list(dict.fromkeys(template.name for template in self.templates))
        if name not in names:
            raise InputError(f"the model has no template {name!r}; it has {', '.join(map(repr, names)) or 'none'}")
        self.templates = in_step([template for template in self.templates if template.name != name], self)
        self.search_width = self.search_width if self.templates else None
        self._removed.add(name)
        return self

    def save(self, path: PathLike) -> None:
        """Write the model. Whatever happens, `path` holds either the old file or the new one, whole.

        A model fresh from `fit` keeps, in the file, the templates of the one that it replaces. A loaded one that
        was changed is refused if its file was changed too, since that work would be lost.
        """
        with locked(path) as target:
            if self.inherits_templates and self.cascade:
                old = _replaced_model(target)
                self._warn_of_dropped_settings(old, path)
                write_model(self._with_templates_of(old, path), path)
                return
            known, own = self._known_ids.get(target), self.id
            if known and _id_in(target) not in (None, known, own):
                if known != own:
                    raise ModelError(f"{path} has changed since it was loaded; load it again and repeat the change")
                _log.warning("%s goes back to the model that was loaded from it. Later changes are undone.", path)
            write_model(self, path)
            if known:
                self._known_ids[target] = own

    def export(
        self,
        folder: PathLike | None = None,
        format: str = "onnx",
        precision: str = "fp32",
        progress: ProgressOption = "stderr",
    ) -> Exported:
        """Write the cascade's graphs to a folder or, with the format "tensorrt", build its engines for this GPU.

        Inspectors find engines by themselves, so these need a folder only for another host.
        """
        return export(self, folder, format, precision, progress)

    def _summary_with(self, false_reject_rate: float, has_good: bool) -> dict[str, object]:
        check_rate(false_reject_rate)
        if not has_good:
            raise InputError("a false-reject rate needs good images to be measured on")
        if self.cascade and false_reject_rate != self.summary.get("false_reject_rate"):
            raise InputError(
                "templates share the false-reject rate that the model was fitted for; fit again to change it"
            )
        return {**self.summary, "false_reject_rate": float(false_reject_rate)}

    def _warn_of_dropped_settings(self, old: ModelContents, path: PathLike) -> None:
        own = given_settings(self)
        if dropped := {name: value for name, value in given_settings(old).items() if name not in own}:
            _log.warning(
                "%s was fitted with %s, and the model that replaces it was not.", path, describe_settings(dropped)
            )

    def _with_templates_of(self, old: ModelContents, path: PathLike) -> "Model":
        assert self.cascade
        own = {(template.name, template.digest) for template in self.templates}
        kept = [
            each for each in old.templates if (each.name, each.digest) not in own and each.name not in self._removed
        ]
        if not kept:
            return self
        # Templates that stood alone keep their view's pixels if it has the line's shape, or else take the line's own.
        (least, most), fitted_wh = self.cascade.frames.aspect_range, self.cascade.frames.frame_wh
        views = [view for each in kept if (view := each.view.size_wh) and least <= view[0] / view[1] <= most]
        width = old.search_width or [*views, fitted_wh][0][0]
        if self.templates and self.search_width != width:
            raise InputError(
                f"the templates in {path} belong to frames {width} pixels wide and the new ones to "
                f"{self.search_width}; save under another name, or save first and add templates to the loaded file"
            )
        names = ", ".join(dict.fromkeys(template.name for template in kept))
        _log.warning("Kept the templates of %s: %s. Add them again if the camera or the part changed.", path, names)
        return replace(self, templates=in_step([*kept, *self.templates], self), search_width=width)


def load(path: PathLike) -> Model:
    contents = read_model(path)
    return Model(**vars(contents), _known_ids={Path(path).resolve(): contents.id})


def _replaced_model(target: Path) -> ModelContents:
    try:
        return read_model(target) if target.is_file() and target.stat().st_size else ModelContents()
    except ModelError as error:
        _log.warning("Any templates and settings in the file that is replaced are lost: %s.", error)
        return ModelContents()


def _id_in(target: Path) -> str | None:
    try:
        return read_model(target).id
    except ModelError:
        return None
