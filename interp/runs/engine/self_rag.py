"""Running Self-RAG: decide whether to retrieve, answer once for each passage, and keep the best answer."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from interp.core import progress
from interp.data.conditions.context import Context
from interp.data.methods import self_rag
from interp.data.methods.bound import BoundStage
from interp.data.prompts.templates import PromptText
from interp.data.prompts.tokens import PromptEncoder
from interp.data.records import Passage
from interp.model.generation import Decoding
from interp.runs.engine.completing import Completer, Output
from interp.runs.engine.workspace import Workspace

_QUESTIONS_AT_A_TIME = 32


def reflect(
    workspace: Workspace, completer: Completer, stage: BoundStage, contexts: Sequence[Context]
) -> Iterator[tuple[int, Output]]:
    """Each context's index with its chosen answer. Every answer goes to `critiques`."""
    if not contexts:
        return
    reflector = _Reflector(workspace, completer, stage)
    size = workspace.settings.batch_size or _QUESTIONS_AT_A_TIME
    stored = workspace.folder.keys("critiques", ["example_id", "condition"])
    with progress.task(stage.method, len(contexts)) as advance:
        for first in range(0, len(contexts), size):
            batch = contexts[first : first + size]
            for index, rows in enumerate(reflector.critiques(batch), first):
                if isinstance(rows, str):
                    yield index, rows
                    continue
                if (contexts[index].example_id, contexts[index].condition) not in stored:
                    workspace.writer.hold("critiques", rows)
                yield index, next(row for row in rows if row["chosen"])
            workspace.writer.flush()
            advance(len(batch))


class _Reflector:
    def __init__(self, workspace: Workspace, completer: Completer, stage: BoundStage) -> None:
        self._workspace = workspace
        self._completer = completer
        metadata = workspace.metadata
        ids = self_rag.reflection_ids(metadata.id, metadata.tokenizer)
        self._names = dict(zip(ids, self_rag.TOKENS, strict=True))
        self._decoding = replace(completer.decoding(stage), watched=ids)
        # Only special tokens can be kept out of users' text, and a checkpoint need not have marked these so.
        self._tokenizer = copy.deepcopy(metadata.tokenizer)
        present = [token for token in self_rag.UNREAD_TOKENS if token in self._tokenizer.get_vocab()]
        self._tokenizer.add_tokens([*self_rag.TOKENS, *present], special_tokens=True)
        self._encoder = PromptEncoder(self._tokenizer, chat_template=False)

    def critiques(self, contexts: Sequence[Context]) -> Iterator[list[dict[str, Any]] | str]:
        """For each context, its rows of `critiques`, or why one of its prompts is too long."""
        retrieval = self._retrieval_probabilities([context.question for context in contexts])
        shown = [self._passages_read(context, retrieval.get(context.question)) for context in contexts]
        # A passage that no edit has touched is answered once for all conditions.
        pairs = dict.fromkeys(
            (context.question, passage)
            for context, passages in zip(contexts, shown, strict=True)
            for passage in passages.values()
        )
        texts = [self_rag.answer_prompt(question, passage) for question, passage in pairs]
        outputs = dict(zip(pairs, self._complete(texts, self._decoding), strict=True))
        for context, passages in zip(contexts, shown, strict=True):
            answers = {place: outputs[context.question, passage] for place, passage in passages.items()}
            too_long = next((answer for answer in answers.values() if isinstance(answer, str)), None)
            yield too_long or self._rows(context, retrieval.get(context.question), answers)

    def _retrieval_probabilities(self, questions: list[str]) -> dict[str, float]:
        """p([Retrieval]) against p([No Retrieval]) for each question. It is empty unless that decides."""
        if self._workspace.settings.retrieve != "adaptive":
            return {}
        unique = list(dict.fromkeys(questions))
        prompts = [self_rag.decision_prompt(question) for question in unique]
        outputs = self._complete(prompts, replace(self._decoding, max_new_tokens=1))
        return {
            question: self._steps(output)[0].worth(self_rag.RETRIEVAL)
            for question, output in zip(unique, outputs, strict=True)
            if not isinstance(output, str)
        }

    def _passages_read(self, context: Context, retrieval: float | None) -> dict[int | None, Passage | None]:
        """The passages by their index. Without retrieval there is one answer, to no passage."""
        settings = self._workspace.settings
        retrieves = settings.retrieve == "always" or (retrieval or 0) > settings.retrieve_threshold
        if context.passages and retrieves:
            return {place: replace(passage, role="") for place, passage in enumerate(context.passages)}
        return {None: None}

    def _rows(self, context: Context, retrieval: float | None, answers: dict[int | None, Any]) -> list[dict[str, Any]]:
        rows = [
            {
                "example_id": context.example_id,
                "condition": context.condition,
                "passage": place,
                "prompt_ids": answer["prompt_ids"],
                "text": self._text(answer["ids"]),
                "finish_reason": answer["finish_reason"],
                "retrieval": retrieval,
                **({} if place is None else self_rag.critique(self._steps(answer))),
            }
            for place, answer in answers.items()
        ]
        best = max(rows, key=lambda row: row.get("score", 0))
        return [row | {"chosen": row is best} for row in rows]

    def _complete(self, texts: list[PromptText], decoding: Decoding) -> list[Output]:
        outputs: dict[int, Output] = {}
        for arrived in self._completer.complete(texts, decoding, self._encoder):
            outputs |= arrived
        return [outputs[index] for index in range(len(texts))]

    def _steps(self, output: dict[str, Any]) -> list[self_rag.Step]:
        return [
            self_rag.Step(self._names.get(id_), dict(zip(self_rag.TOKENS, logits, strict=True)))
            for id_, logits in zip(output["ids"], output["watched_logits"], strict=True)
        ]

    def _text(self, ids: Sequence[int]) -> str:
        written = [id_ for id_ in ids if id_ not in self._decoding.end_ids]
        return self._tokenizer.decode(written, skip_special_tokens=True, clean_up_tokenization_spaces=False).strip()
