"""What evaluating a model returns."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Judgement:
    source: str
    label: str  # "good" or "bad"
    verdict: str
    reason: str | None
    score: float
    stages: int


@dataclass(frozen=True)
class Evaluation:
    """Rates run from 0 to 1, and are None where the data set cannot give them."""

    image_auroc: float | None
    pixel_auroc: float | None
    au_pro: float | None
    false_reject_rate: float | None
    recall: float | None
    good: int
    bad: int
    false_rejects: int
    missed: int
    bad_without_mask: int  # left out of the pixel figures
    exits: dict[str, list[int]]  # for "good" and "bad", how many images left at each stage
    folders: dict[str, dict[str, int]]  # for "good" and "bad", the folders taken as such and their image counts
    all_stages: bool
    threshold: float
    errors: list[str]  # images that could not be judged, which no figure counts, and masks that could not be used
    images: list[Judgement]
    backend: str
    model: str  # its id
    timestamp: str

    @property
    def has_stages(self) -> bool:
        return any(image.stages for image in self.images)
