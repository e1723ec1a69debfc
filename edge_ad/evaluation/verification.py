"""Run a model's probe frames on each backend, and measure how far it is off."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial

from edge_ad_runtime.backends import BACKENDS, TOLERANCES
from edge_ad_runtime.backends.choice import check_name, open_unchecked
from edge_ad_runtime.backends.engine_store import NoEnginesError
from edge_ad_runtime.backends.self_check import step_differences
from edge_ad_runtime.errors import BackendError, UnavailableError
from edge_ad_runtime.model_file import ModelContents
from edge_ad_runtime.program import Cascade
from edge_ad_runtime.templates.detector import ENGINES, open_searcher
from edge_ad_runtime.templates.family import Template
from edge_ad_runtime.templates.native import core


@dataclass(frozen=True)
class Check:
    detector: str  # "cascade" or "templates"
    backend: str
    status: str = "passed"  # or "failed", or "absent"
    cause: str | None = None  # why it did not run
    precision: str | None = None
    tolerance: float | None = None
    differences: list[float] = field(default_factory=list)  # for each checked step, or each template
    steps: list[str] = field(default_factory=list)


def verify(model: ModelContents, backend: str, threads: int) -> Iterator[Check]:
    """`auto` tries every backend. One that is asked for by name fails if it is absent."""
    check_name(backend)
    names = BACKENDS if backend == "auto" else (backend,)
    runs: list[tuple[Check, Callable[[Check], Check]]] = []
    if model.cascade:
        runs += [(Check("cascade", name), partial(_cascade, model.cascade, threads)) for name in names]
    if model.templates:
        runs += [(Check("templates", name), partial(_templates, model.templates)) for name in ENGINES[backend]]
    for check, run in runs:
        try:
            check = run(check)
            yield check if max(check.differences) <= (check.tolerance or 0) else replace(check, status="failed")
        except BackendError as error:
            is_absent = backend == "auto" and isinstance(error, UnavailableError | NoEnginesError)
            yield replace(check, status="absent" if is_absent else "failed", cause=str(error))


def _cascade(cascade: Cascade, threads: int, check: Check) -> Check:
    with closing(open_unchecked(check.backend, cascade.program, threads)) as backend:
        differences = step_differences(backend, cascade)
    check = replace(check, precision=backend.precision, tolerance=TOLERANCES[backend.precision])
    return replace(check, differences=list(differences.values()), steps=list(differences))


def _templates(templates: tuple[Template, ...], check: Check) -> Check:
    with closing(open_searcher(check.backend, templates)) as searcher:
        searcher.check_against_cpu()
        return replace(check, tolerance=core.PROBE_TOLERANCE, differences=searcher.probe_differences())
