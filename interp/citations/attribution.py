"""A response with its sources, and the ways of scoring them. Every analysis of citations builds on these."""

from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from jaxtyping import Float

from interp.citations import retrieval_heads, scores
from interp.citations.scores import ABLATION, LEARNED_ATTENTION, LEAVE_ONE_OUT, RETRIEVAL_HEADS, Logprobs, Masks, Scores
from interp.citations.settings import CitationOptions
from interp.citations.sources import Sources, Statements
from interp.citations.weights import BUNDLED_WEIGHTS, CitationWeights
from interp.core.errors import InterpError
from interp.core.settings import Settings
from interp.data.conditions.context import Context, Ineligible, Skip
from interp.data.prompts.templates import PromptText, Templates, fill
from interp.data.prompts.tokens import PromptEncoder
from interp.data.records import Passage
from interp.model.default_model import is_the_default_model
from interp.model.requests import HeadRequest
from interp.runs.engine.analysis import TOO_LONG, Analysis, Prompts, RowKey
from interp.runs.engine.plan import Plan
from interp.runs.settings import RunSettings

if TYPE_CHECKING:
    from interp.model.loaded import Model

TARGET = "response"
_MOST_SCORES = 200_000  # of one response. Each takes a number for every head, and then a row
_TOO_MANY = "it has too many sentences; --source-unit passage has fewer"


@dataclass(frozen=True)
class AttributionTask:
    """One response, with all that a worker needs to make its prompt from any of the sources."""

    key: RowKey
    statements: Statements
    sources: Sources
    prompt: PromptText
    closed_book: PromptText

    def prompt_with(self, mask: Sequence[bool]) -> PromptText:
        passages = self.sources.kept(mask)
        return self.prompt.showing(passages) if passages else self.closed_book

    def by_statement(self, logprobs: Float[np.ndarray, "... token"]) -> Float[np.ndarray, "... statement"]:
        starts = np.cumsum([0, *self.statements.tokens[:-1]])
        return np.add.reduceat(logprobs.astype(np.float64), starts, -1)


@dataclass(frozen=True)
class Citations:
    cite_by: str
    scores: Scores
    logprobs: Float[np.ndarray, " statement"]  # with all the sources

    def rows(self, task: AttributionTask, closed_book: Float[np.ndarray, " statement"]) -> list[dict[str, Any]]:
        """Those of the table `citations`. `closed_book` are the statements' log-probabilities without any source."""
        sources = [
            {"passage": part.passage, "source_start": part.start, "source_end": part.end}
            | {"source": task.sources.text_of(part)}
            for part in task.sources.parts
        ]
        rows = []
        for index, (start, end) in enumerate(task.statements.spans):
            statement = {
                "cited_by": self.cite_by,
                "statement_number": index + 1,
                "statement_start": start,
                "statement_end": end,
                "statement": task.statements.text[start:end],
                "logprob": self.logprobs[index],
                "reliance": self.logprobs[index] - closed_book[index],
            }
            scored = zip(sources, self.scores[index].tolist(), strict=True)
            rows += [statement | source | {"score": score} for source, score in scored]
        return rows


class CitingAnalysis(Analysis):
    """An analysis with one job for each response that has passages."""

    is_paired = False
    reads_logs = True
    option_group: type[Settings] = CitationOptions

    def __init__(self, settings: RunSettings) -> None:
        super().__init__(settings)
        self.targets = (TARGET,)
        self.options = settings.group(CitationOptions)
        # A worker is sent these alone, since a user's own values may not travel.
        self.settings = RunSettings(
            seed=settings.seed, chat_template=settings.chat_template, batch_size=settings.batch_size
        ).with_group(self.options)
        self.weights = CitationWeights(self.options.citation_weights) if self.options.citation_weights else None
        self._has_adapter = bool(settings.adapter)

    def applies(self, context: Context) -> bool:
        return bool(context.passages)

    def require_suitable(self, plan: Plan) -> None:
        if plan.settings.block_passage:
            raise InterpError("Citations remove sources themselves. Leave out --block-passage.")
        if not any(map(self.applies, plan.contexts)):
            raise InterpError("There are no passages to cite. Give a --condition with passages, such as clean.")

    def adapt_to(self, model: Mapping[str, Any]) -> None:
        if self.weights:
            self.weights.require_base(model["id"], model)
        elif is_the_default_model(model) and not self._has_adapter:
            self.weights = CitationWeights(BUNDLED_WEIGHTS)

    @property
    def weights_stamp(self) -> str | None:
        """What a folder pins of the weights."""
        return f"with the hash {self.weights.manifest['training']['sha256'][:12]}" if self.weights else None

    def jobs(self, prompts: Prompts, contexts: Sequence[Context], missing: Set[RowKey]) -> Iterator[Any]:
        for context in contexts:
            keys = [RowKey.of(table, context, prompts.method, TARGET) for table in self.tables]
            if not missing.isdisjoint(keys):
                yield self.job_for(prompts, context)

    def job_for(self, prompts: Prompts, context: Context) -> AttributionTask | Skip:
        def skipped(reason: str, detail: str | None = None) -> Skip:
            return Skip(context.example_id, context.condition, reason, prompts.method, TARGET, detail)

        prompt = prompts.text(context)
        closed_book = prompts.text(replace(context, passages=()))
        if prompt is None or closed_book is None:
            return skipped(TOO_LONG)
        if not (prompt.passage_spans and prompt.documents_span):
            return skipped("the method's last prompt holds no passages")
        try:
            response = prompts.response(context)
        except Ineligible as reason:
            return skipped(str(reason))
        lengths = (len(prompts.encoder.encode(text, locate=False).ids) for text in (prompt, closed_book))
        needed = max(lengths) + len(prompts.encoder.continuation(prompt.cue, response))
        if needed > prompts.context_window:
            return skipped(TOO_LONG, f"{needed:,} tokens, where {prompts.context_window:,} fit")
        statements = Statements.of(response, prompts.encoder, prompt.cue)
        sources = Sources.of(context.passages, self.options.source_unit)
        if len(sources) * len(statements.spans) > _MOST_SCORES:
            return skipped(_TOO_MANY, f"{len(statements.spans):,} statements and {len(sources):,} sources")
        key = RowKey.of(self.tables[0], context, prompts.method, TARGET)
        return AttributionTask(key, statements, sources, prompt, closed_book)


class Attributor:
    """Scores sources, where the model is."""

    def __init__(self, model: "Model", settings: RunSettings, weights: CitationWeights | None) -> None:
        from interp.citations.ablation_scorer import AblationScorer
        from interp.model.forward.intervening import active_on
        from interp.model.head_scorer import HeadScorer

        self.encoder = PromptEncoder(model.tokenizer, settings.chat_template, active_on(model.network).places)
        self.heads = HeadScorer(model)
        self._ablations = AblationScorer(model, settings.batch_size)
        self._settings = settings
        self._weights = weights

    def cite(self, task: AttributionTask, cite_by: str) -> Citations:
        everything = np.ones((1, len(task.sources)), dtype=bool)
        if cite_by == LEAVE_ONE_OUT:
            logprobs = self.logprobs(task, np.vstack([everything, ~np.eye(len(task.sources), dtype=bool)]))
            return Citations(cite_by, (logprobs[0] - logprobs[1:]).T, logprobs[0])
        if cite_by == ABLATION:
            masks = self.masks(task, self._settings.group(CitationOptions).ablations, "to fit on")
            logprobs = self.logprobs(task, np.vstack([everything, masks]))
            return Citations(cite_by, scores.lasso_scores(masks, logprobs[1:], task.statements.tokens), logprobs[0])
        return self.by_attention(cite_by, *self.attention(task))

    def by_attention(self, cite_by: str, attention: np.ndarray, logprobs: np.ndarray) -> Citations:
        weights = None
        if cite_by == LEARNED_ATTENTION:
            assert self._weights
            weights = self._weights._values
        elif cite_by == RETRIEVAL_HEADS:
            weights = self.retrieval_heads
        return Citations(cite_by, scores.attention_scores(attention, weights), logprobs)

    @cached_property
    def retrieval_heads(self) -> Float[np.ndarray, "layer head"]:
        """Their weights. They are found anew in each run, so they hold for an adapter or a hook too."""
        attention = []
        for trial in retrieval_heads.TRIALS:
            passages = [Passage("", text) for text in trial.passages]
            prompt = fill(Templates()["ralm"], passages, {"question": trial.question})
            statements = Statements.of(trial.response, self.encoder, prompt.cue)
            attention.append(self._attention(Sources.of(passages, "sentence").marked_in(prompt), statements)[0])
        return retrieval_heads.head_weights(attention)

    def attention(self, task: AttributionTask) -> tuple[Float[np.ndarray, "statement source layer head"], np.ndarray]:
        """Each head's attention on each source, and the statements' log-probabilities in that pass."""
        attention, logprobs = self._attention(task.sources.marked_in(task.prompt), task.statements)
        return attention, task.by_statement(logprobs)

    def _attention(self, prompt: PromptText, statements: Statements) -> tuple[np.ndarray, np.ndarray]:
        request = HeadRequest(self.encoder.encode(prompt), [statements.ids], 0, statement_tokens=[statements.tokens])
        (read,) = self.heads.read(request)
        assert read.source_attention is not None
        return read.source_attention, read.logprobs

    def masks(self, task: AttributionTask, count: int, purpose: str) -> Masks:
        generator = scores.generator_for(self._settings.seed, task.key.example_id, purpose)
        return scores.random_masks(count, len(task.sources), generator)

    def logprobs(self, task: AttributionTask, masks: Masks) -> Logprobs:
        """Of each statement, after the earlier ones, when the prompt really lacks the sources that a mask drops."""
        prompts = [self.encoder.encode(task.prompt_with(mask), locate=False) for mask in masks.tolist()]
        return task.by_statement(self._ablations.logprobs(prompts, task.statements.ids))

    def closed_book(self, task: AttributionTask) -> Float[np.ndarray, " statement"]:
        return self.logprobs(task, np.zeros((1, len(task.sources)), dtype=bool))[0]
