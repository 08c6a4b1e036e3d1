"""The one worker of an ordinary run, which is also what each Ray actor holds."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from interp.generation.local import LocalGenerator
from interp.model.loaded import Model
from interp.model.probe import Prober
from interp.model.requests import Request, Scores
from interp.settings import Settings
from interp.workers import Label


class LocalWorker(LocalGenerator):
    def __init__(self, model: Model, settings: Settings) -> None:
        super().__init__(model, settings.batch_size)
        self.card, self._prober = model, Prober(model, settings.divergence)

    def describe(self) -> dict[str, Any]:
        return self.card.describe()

    def probe(self, jobs: Iterable[tuple[Label, Sequence[Request]]]) -> Iterator[tuple[Label, int, dict[str, Scores]]]:
        for label, job in jobs:
            for index, scores in self._prober.run(job):
                yield label, index, scores
