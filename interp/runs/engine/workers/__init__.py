"""Where the weights are: in this process, or in each of several Ray actors. Neither writes to the run folder."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any, Protocol

from interp.core.errors import InterpError, missing_extra
from interp.model.adapter import Adapter
from interp.model.families import given_family
from interp.model.generation import Generator
from interp.runs.engine.analysis import Analysis, Row
from interp.runs.settings import RunSettings

if TYPE_CHECKING:
    from interp.model.loaded import Model
    from interp.model.metadata import ModelMetadata


class Workers(Generator, Protocol):
    @property
    def metadata(self) -> "ModelMetadata": ...

    @property
    def local_model(self) -> "Model | None":
        """The model without any adapter, if it is in this process."""

    def describe(self) -> dict[str, Any]:
        """The manifest's entry for the model."""

    def run(self, analysis: Analysis, jobs: Iterable[Any]) -> Iterator[Row]:
        """The jobs' rows as they arrive. Jobs are taken only as they are needed."""


@contextmanager
def started(
    model: Any, tokenizer: Any, settings: RunSettings, revision: str | None, adapter: Adapter | None
) -> Iterator[Workers]:
    from interp.model.checkpoint import load_metadata
    from interp.model.loaded import Model
    from interp.model.loading import load_as_set

    if (settings.workers or 1) == 1 and not settings.ray_address:
        from interp.runs.engine.workers.local import LocalWorker

        with closing(LocalWorker(load_as_set(model, tokenizer, settings, revision), settings, adapter)) as worker:
            yield worker
        return
    expected = None
    if isinstance(model, Model):  # the workers load it again, and must arrive at the same weights
        settings = _as_it_was_loaded(model, settings)
        expected = model.describe()["fingerprint"]
        revision = model.revision
        model = model.id
    if not isinstance(model, str) or tokenizer is not None:
        raise _not_for_workers()
    with missing_extra("ray", "--workers"):
        from interp.runs.engine.workers.actors import RayWorkers
        from interp.runs.engine.workers.cluster import connected

    metadata = load_metadata(model, None, revision, given_family(settings.family))
    with connected(settings), closing(RayWorkers(metadata, settings, adapter)) as workers:
        if expected and workers.describe()["fingerprint"] != expected:
            raise _not_for_workers()
        yield workers


def _as_it_was_loaded(model: "Model", settings: RunSettings) -> RunSettings:
    if model.backend.changes() or model.backend.is_the_users or not model.network.config.name_or_path:
        raise _not_for_workers()
    backend = model.backend.name if settings.backend == "auto" else settings.backend
    return settings.replaced(dtype=model.dtype, quantize=model.quantization, family=model.given_family, backend=backend)


def _not_for_workers() -> InterpError:
    return InterpError(
        "Each worker loads the model and its tokenizer itself. Pass their name or folder, or what load_model made of "
        "that, with its weights unchanged and without hooks of your own."
    )
