"""A fitted model, as users hold it."""

from dataclasses import dataclass

from edge_ad_export.model_writer import write_model
from edge_ad_runtime.aliases import PathLike
from edge_ad_runtime.model_file import ModelContents, read_model


@dataclass(frozen=True, repr=False)
class Model(ModelContents):
    # Only a model fresh from `fit` has these. They name the user's files, so they stay out of the model file.
    outliers: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    def save(self, path: PathLike) -> None:
        """Write the model. Whatever happens, `path` holds either the old file or the new one, whole."""
        write_model(self, path)


def load(path: PathLike) -> Model:
    contents = read_model(path)
    return Model(contents.preparation, contents.exits, contents.graphs, contents.summary)
