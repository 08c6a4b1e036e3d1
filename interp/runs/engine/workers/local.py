"""The one worker of an ordinary run, which is also what each Ray actor holds."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any

from interp.data.prompts.tokens import Prompt
from interp.model.adapter import Adapter
from interp.model.adapting import adapted
from interp.model.generation import Completion, Decoding
from interp.model.generation.local import LocalGenerator
from interp.model.loaded import Model
from interp.runs.engine.analysis import Analysis, Row
from interp.runs.settings import RunSettings


class LocalWorker:
    """Holds the model under the run's interventions, until it is closed."""

    def __init__(self, model: Model, settings: RunSettings, adapter: Adapter | None) -> None:
        self.metadata = model
        self.local_model = model
        self.answering_model = model  # it writes each method's last stage, and is the one that is probed
        self._entry = model.describe()
        if adapter:
            adapter.require_base(model.id, self._entry)
            self.answering_model = adapted(model, adapter)
        self._hooks = ExitStack()
        if interventions := settings.interventions:
            for backend in {model.backend, self.answering_model.backend}:
                self._hooks.enter_context(backend.intervening(interventions))
        self._plain = LocalGenerator(model, settings.batch_size)
        self._adapted = LocalGenerator(self.answering_model, settings.batch_size)

    def describe(self) -> dict[str, Any]:
        return self._entry

    def generate(self, prompts: Sequence[Prompt], decoding: Decoding) -> Iterator[dict[int, Completion]]:
        return self._generator(decoding).generate(prompts, decoding)

    def complete(self, batch: Sequence[Prompt], decoding: Decoding) -> list[Completion]:
        return self._generator(decoding).complete(batch, decoding)

    def run(self, analysis: Analysis, jobs: Iterable[Any]) -> Iterator[Row]:
        return analysis.start(self.answering_model)(jobs)

    def close(self) -> None:
        self._hooks.close()

    def _generator(self, decoding: Decoding) -> LocalGenerator:
        return self._adapted if decoding.with_adapter else self._plain
