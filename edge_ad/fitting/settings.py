"""The options that a model was fitted with, as far as its file tells."""

from typing import Any

from edge_ad_runtime.model_file import ModelContents

from .calibration import DEFAULT_RATE
from .roi import stored_mask

KEPT = ("roi", "min_defect", "align", "false_reject_rate")  # The file holds all that it takes to give these again.
WORDS = {
    "roi": "a region of interest",
    "min_defect": "--min-defect {:g}",
    "align": "--align {}",
    "false_reject_rate": "--false-reject-rate {:g}",
    "defects": "{} known defects",
}


def given_settings(model: ModelContents) -> dict[str, Any]:
    """Those that were not left to their defaults, by the names that `fit` has for them."""
    summary = model.summary
    rate = summary.get("false_reject_rate")
    was_told = summary.get("preset") == "default" and not summary.get("align_trial")  # Only auto holds a trial.
    settings = {
        "roi": stored_mask(model),
        "min_defect": summary.get("min_defect"),
        "align": summary.get("align") if was_told else None,
        "false_reject_rate": None if rate == DEFAULT_RATE else rate,
        "defects": summary.get("known_defects") or None,
    }
    return {name: value for name, value in settings.items() if value is not None}


def describe_settings(settings: dict[str, Any]) -> str:
    return ", ".join(WORDS[name].format(value) for name, value in settings.items())
