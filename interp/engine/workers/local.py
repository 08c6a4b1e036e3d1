"""The one worker of an ordinary run, which is also what each Ray actor holds."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any

from interp.engine.workers import Label
from interp.generation import Completion, Decoding
from interp.generation.local import LocalGenerator
from interp.model.adapting import adapted
from interp.model.heads import HeadReader
from interp.model.loaded import Model
from interp.model.patching import Patcher
from interp.model.probe import Prober
from interp.model.requests import HeadRequest, HeadScores, Patched, Request, Scores
from interp.model.scaling import intervening
from interp.prompts.tokens import Prompt
from interp.runs.adapter import Adapter
from interp.settings import Settings


class LocalWorker:
    def __init__(self, model: Model, settings: Settings, adapter: Adapter | None) -> None:
        self.metadata = model
        self._entry = model.describe()
        last_stage = model
        if adapter:
            adapter.require_base(model.id, self._entry)
            last_stage = adapted(model, adapter)
        self._hooks = ExitStack()
        if interventions := settings.interventions:
            model.backend.require_transformers("An intervention")
            for network in {model.network, last_stage.network}:
                self._hooks.enter_context(intervening(network, interventions))
        self._last_stage = last_stage
        self._heads = HeadReader(last_stage, settings.divergence)
        self._plain = LocalGenerator(model, settings.batch_size)
        self._adapted = LocalGenerator(last_stage, settings.batch_size)
        self._prober = Prober(last_stage, settings.divergence)

    def describe(self) -> dict[str, Any]:
        return self._entry

    def generate(self, prompts: Sequence[Prompt], decoding: Decoding) -> Iterator[dict[int, Completion]]:
        return self._generator(decoding).generate(prompts, decoding)

    def complete(self, batch: Sequence[Prompt], decoding: Decoding) -> list[Completion]:
        return self._generator(decoding).complete(batch, decoding)

    def probe(self, jobs: Iterable[tuple[Label, Sequence[Request]]]) -> Iterator[tuple[Label, int, dict[str, Scores]]]:
        for label, job in jobs:
            for index, scores in self._prober.run(job):
                yield label, index, scores

    def each(self, work: str, jobs: Iterable[tuple[Label, Any]]) -> Iterator[tuple[Label, Any]]:
        return ((label, getattr(self, work)(job)) for label, job in jobs)

    def score(self, job: Sequence[Request]) -> list[dict[str, Scores]]:
        found = dict(self._prober.run(job))
        return [found[index] for index in range(len(job))]

    def read_heads(self, requests: Sequence[HeadRequest]) -> list[list[HeadScores]]:
        return [self._heads.read(request) for request in requests]

    def patch(self, pair: tuple[Request, Request]) -> Patched:
        source, edited = pair
        return Patcher(self._last_stage).each_site(source.prompt, edited.prompt, list(edited.targets.values()))

    def close(self) -> None:
        self._hooks.close()

    def _generator(self, decoding: Decoding) -> LocalGenerator:
        return self._adapted if decoding.with_adapter else self._plain
