"""Where the weights are: in this process, or in each of several Ray actors. Neither writes to the run folder."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from interp.errors import InterpError, missing_extra
from interp.generation import Generator
from interp.model.requests import Request, Scores
from interp.runs.adapter import Adapter
from interp.settings import Settings

if TYPE_CHECKING:
    from interp.model.metadata import ModelMetadata

Label = TypeVar("Label")


class Workers(Generator, Protocol):
    @property
    def metadata(self) -> "ModelMetadata": ...

    def describe(self) -> dict[str, Any]:
        """The manifest's entry for the model."""

    def probe(self, jobs: Iterable[tuple[Label, Sequence[Request]]]) -> Iterator[tuple[Label, int, dict[str, Scores]]]:
        """Scores as they arrive, with their job's label and their request's index. Jobs are taken as needed."""

    def each(self, work: str, jobs: Iterable[tuple[Label, Any]]) -> Iterator[tuple[Label, Any]]:
        """What that method of `LocalWorker` returns for each job, as it arrives."""


@contextmanager
def started(
    model: Any, tokenizer: Any, settings: Settings, revision: str | None, adapter: Adapter | None
) -> Iterator[Workers]:
    from interp.model.loading import load_as_set, load_metadata

    if (settings.workers or 1) == 1 and not settings.ray_address:
        from interp.engine.workers.local import LocalWorker

        with closing(LocalWorker(load_as_set(model, tokenizer, settings, revision), settings, adapter)) as worker:
            yield worker
        return
    if not isinstance(model, str) or tokenizer is not None:
        raise InterpError("Each worker loads the model and its tokenizer itself. Pass their name or folder.")
    with missing_extra("ray", "--workers"):
        from interp.engine.workers.actors import RayWorkers
        from interp.engine.workers.cluster import connected

    metadata = load_metadata(model, None, revision)
    with connected(settings), closing(RayWorkers(metadata, settings, adapter)) as workers:
        yield workers
