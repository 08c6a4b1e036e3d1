"""From the texts of prompts to their completions, on the workers or on a server."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from functools import cached_property
from typing import Any

from interp.core import progress
from interp.core.errors import InterpWarning, warn
from interp.core.files import digest
from interp.core.scoring import running_on
from interp.data.methods.bound import BoundStage
from interp.data.methods.built_in import UNAIDED
from interp.data.prompts.frames import NEXT_TURN
from interp.data.prompts.templates import PromptText
from interp.data.prompts.tokens import Prompt, PromptEncoder
from interp.model.generation import TOO_LONG_FOR_THE_SERVER, Completion, Decoding, Generator
from interp.model.generation.decoders import decoder_of
from interp.model.generation.served import ServedGenerator
from interp.model.generation.served_model import LLAMA_CPP, VLLM
from interp.model.generation.server_check import require_same_model
from interp.runs.engine.workspace import Workspace
from interp.runs.identity import generation_key, require_same_generator

Output = dict[str, Any] | str  # a row's fields, or why its prompt is too long

_PROMPTS_IN_MEMORY = 2000
_shared = ContextVar[dict[str, Completion] | None]("shared completions", default=None)


@contextmanager
def sharing_completions() -> Iterator[None]:
    """Within this, no run generates from a prompt that an earlier one has given to the same model."""
    token = _shared.set({})
    try:
        yield
    finally:
        _shared.reset(token)


class Completer:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.decoder = decoder_of(workspace.settings)

    def generate(
        self, label: str, stage: BoundStage, texts: Sequence[PromptText], *, with_decoder: bool = False, sample: int = 0
    ) -> Iterator[tuple[int, Output]]:
        """Each text's index with its output. The rows that the caller holds are stored every so often."""
        if not texts:
            return
        decoding = self.decoding(stage)
        if with_decoder:
            settings = self._workspace.settings
            decoding = replace(
                decoding,
                decoder=self.decoder,
                seed=settings.seed,
                sample=sample,
                temperature=settings.temperature,
                top_p=settings.top_p,
            )
        with progress.task(label, len(texts)) as advance:
            for arrived in self.complete(texts, decoding, self._workspace.encoder):
                yield from arrived.items()
                self._workspace.writer.flush_if_due()
                advance(len(arrived))
        self._workspace.writer.flush()

    def decoding(self, stage: BoundStage) -> Decoding:
        """Greedy decoding, to the stage's limit."""
        workspace = self._workspace
        return Decoding(
            max_new_tokens=workspace.new_tokens(stage),
            end_ids=tuple(sorted({*workspace.metadata.end_ids, *workspace.encoder.end_of_turn})),
            stop_strings=self._stop_strings(stage),
            repetition_penalty=workspace.settings.repetition_penalty,
            with_adapter=stage.uses_adapter,
            with_probabilities=stage is UNAIDED,  # for a gate
        )

    def _stop_strings(self, stage: BoundStage) -> tuple[str, ...]:
        if stage.bank:
            return (NEXT_TURN,)
        may_run_on = stage.is_short_answer and not self._workspace.encoder.uses_chat_template
        return running_on.STOP_STRINGS if may_run_on else ()

    def complete(
        self, texts: Sequence[PromptText], decoding: Decoding, encoder: PromptEncoder
    ) -> Iterator[dict[int, Output]]:
        """The outputs by the index of their text, a batch at a time."""
        window = self._workspace.metadata.context_window
        place = ""
        if isinstance(self._generator, ServedGenerator) and (self._generator.model.window or window) < window:
            window = self._generator.model.window or window
            place = " on the server"
        for first in range(0, len(texts), _PROMPTS_IN_MEMORY):
            prompts: dict[int, Prompt] = {}
            too_long: dict[int, Output] = {}
            for index, text in enumerate(texts[first : first + _PROMPTS_IN_MEMORY], first):
                prompt = encoder.encode(text, locate=False)
                if (needed := len(prompt.ids) + decoding.max_new_tokens) > window:
                    too_long[index] = f"{needed:,} tokens with the response, where {window:,} fit{place}"
                else:
                    prompts[index] = prompt
            if too_long:
                yield too_long
            for arrived in self._generated(prompts, decoding):
                yield {index: _output(prompts[index], done) for index, done in arrived.items()}

    def _generated(self, prompts: dict[int, Prompt], decoding: Decoding) -> Iterator[dict[int, Completion]]:
        generator = self._generator
        shared = _shared.get()
        keys = {} if shared is None else self._keys(prompts, decoding)
        if shared and (found := {index: shared[key] for index, key in keys.items() if key in shared}):
            yield found
            prompts = {index: prompt for index, prompt in prompts.items() if index not in found}
        indices = list(prompts)
        for arrived in generator.generate(list(prompts.values()), decoding):
            if shared is not None and not decoding.watched:
                shared.update({keys[indices[place]]: completion for place, completion in arrived.items()})
            yield {indices[place]: completion for place, completion in arrived.items()}

    def _keys(self, prompts: dict[int, Prompt], decoding: Decoding) -> dict[int, str]:
        described = vars(decoding) | {"decoder": decoding.decoder.name}
        setup = generation_key(self._workspace.manifest.stored, decoding.with_adapter, described)
        return {
            index: digest(
                [
                    setup,
                    prompt.ids,
                    prompt.blocked,
                    prompt.head_factors,
                    repr(prompt.placed),
                    prompt.closed_book and prompt.closed_book.ids,
                ]
            )
            for index, prompt in prompts.items()
        }

    @cached_property
    def _generator(self) -> Generator:
        workspace = self._workspace
        generator: Generator
        entry: dict[str, Any] = {"decoding": self.decoder.name, "served_model": None}
        if workspace.settings.server:
            generator = self._served_generator(workspace.settings.server)
            entry["served_model"] = generator.model.name
            if described := self._describe_server(generator):
                entry["server"] = described
        else:
            generator = workspace.workers
        if workspace.folder.has_rows("responses"):
            require_same_generator(workspace.folder.path, workspace.manifest.stored, entry)
        workspace.manifest.record(generation=entry)
        return generator

    def _served_generator(self, server: str) -> ServedGenerator:
        workspace = self._workspace
        settings = workspace.settings
        metadata = workspace.metadata
        expected = workspace.manifest.stored.get("generation", {}).get("served_model") or metadata.id
        special_tokens = workspace.encoder.special_tokens
        generator = ServedGenerator(
            server, expected, settings.server_model, settings.concurrency, settings.timeout, special_tokens
        )
        require_same_model(generator.connection, generator.model, metadata, is_chosen=bool(settings.server_model))
        return generator

    def _describe_server(self, generator: ServedGenerator) -> dict[str, Any]:
        """For the manifest: what the server tells, and what it does with a repetition penalty."""
        served = generator.model
        described: dict[str, Any] = {"kind": served.kind, "root": served.root, "window": served.window}
        if self._workspace.settings.repetition_penalty != 1:
            is_known = served.kind in (VLLM, LLAMA_CPP)
            described["penalises"] = "prompt and response" if is_known else "unknown"
            if not is_known:
                warn(
                    f"{generator.connection.url} is neither vLLM nor llama-server. It may ignore --repetition-penalty, "
                    "or apply it to other tokens than a local run does.",
                    InterpWarning,
                )
        return {key: value for key, value in described.items() if value}


def _output(prompt: Prompt, completion: Completion) -> Output:
    if completion.finish_reason == TOO_LONG_FOR_THE_SERVER:
        return completion.text
    return {"prompt_ids": prompt.ids, **vars(completion)}
