"""From settings to the contexts of a run. Whatever is wrong with the data shows here, before a model loads."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import pandas as pd
import pyarrow as pa

from interp import progress
from interp.conditions import names
from interp.conditions.blocking import require_blocked_passages
from interp.conditions.build import NO_SUBSTITUTE, ContextBuilder
from interp.conditions.context import Context, Skip
from interp.conditions.names import Condition
from interp.data.dataset import Dataset, load_dataset
from interp.data.records import Example
from interp.engine.overlap import excluded_questions, suitable_adapter
from interp.engine.seed_questions import SeedQuestions, choose_seeds
from interp.errors import InterpError
from interp.methods.stages import SELF_RAG, Stage, last_stage
from interp.prompts.templates import Templates
from interp.runs.adapter import Adapter
from interp.runs.fitted import question_key
from interp.runs.schemas import SCHEMAS
from interp.settings import Settings


@dataclass(frozen=True)
class Plan:
    settings: Settings
    dataset: Dataset
    conditions: list[Condition]
    sample: list[Example]
    contexts: list[Context]
    ineligible: list[Skip]
    templates: Templates
    seeds: SeedQuestions | None  # None where no method has demonstrations
    stages: list[Stage]  # each method's last
    adapter: Adapter | None

    @cached_property
    def by_key(self) -> dict[tuple[str, str | None], Context]:
        return {(context.example_id, context.condition): context for context in self.contexts}

    @property
    def is_nq(self) -> bool:
        return _is_nq(self.dataset)

    @property
    def probed_stages(self) -> list[Stage]:
        return [stage for stage in self.stages if stage.method != SELF_RAG.method]

    def new_tokens(self, stage: Stage) -> int:
        return self.settings.max_new_tokens or (self.is_nq and stage.new_tokens_on_nq) or stage.new_tokens

    def selection(self) -> dict[str, Sequence[str]]:
        """Its rows, in a folder that may hold more."""
        return {
            "example_id": [example.id for example in self.sample],
            "condition": [condition.name for condition in self.conditions],
            "method": self.settings.method,
        }

    def frames(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The `contexts` and `skipped` tables, as a run would store them."""
        contexts = pa.Table.from_pylist([context.row() for context in self.contexts], SCHEMAS["contexts"])
        skipped = pa.Table.from_pylist([skip.row() for skip in self.ineligible], SCHEMAS["skipped"])
        return contexts.to_pandas(), skipped.to_pandas()

    def require_work(self, *, pairs: bool) -> None:
        """Refuse a run with nothing to score; or, if `pairs` are its purpose, with nothing to compare."""
        compared = {condition.name for condition in self.conditions if condition.baseline and pairs}
        wanted = compared or {condition.name for condition in self.conditions}
        needs_no_answer = "response" in self.settings.target
        if any(context.condition in wanted and (context.gold or needs_no_answer) for context in self.contexts):
            return
        reasons = Counter(skip.reason for skip in self.ineligible if skip.condition in wanted) or {
            "it has no answer": 1
        }
        remedy = "Check that the passages spell out an answer, or raise --limit or --top-k"
        if NO_SUBSTITUTE in reasons:
            remedy = "Give a wrong answer of the right kind as the question's 'substitute'"
        raise InterpError(
            f"None of the {len(self.sample):,} questions is eligible for {' or '.join(sorted(wanted))}: "
            f"{'; '.join(reasons)}. {remedy}. `interp contexts` shows each question."
        )


def make_plan(source: Any, settings: Settings, *, with_baselines: bool, adapted: bool = False) -> Plan:
    """`adapted` asks for the prompts of an adapter that is yet to be trained."""
    stages = [last_stage(method) for method in settings.method]
    adapter = suitable_adapter(settings)
    if adapter or adapted:
        stages = [stage.adapted() for stage in stages]
    asked = [Condition.named(name) for name in settings.condition]
    baselines = [Condition(condition.baseline) for condition in asked if condition.baseline and with_baselines]
    conditions = sorted({*asked, *baselines}, key=lambda condition: condition.place)
    around_gold = [c.count if c.kind == names.DISTRACTING else 0 for c in conditions if c.needs_a_gold_passage]
    dataset = load_dataset(source, settings, distractors=max(around_gold, default=None))
    has_passages = dataset.retriever or any(example.passages for example in dataset.examples)
    if not has_passages and any(condition.kind != names.CLOSED_BOOK for condition in conditions):
        raise InterpError(
            f"The questions in {dataset.name} come without passages. Retrieve some with --corpus FILE, "
            "or name their column with --field passages=COLUMN."
        )
    templates = Templates(settings.templates, limit_length=_is_nq(dataset))
    seeds = (
        choose_seeds(dataset, settings)
        if any(part.bank for stage in stages for part in (stage, *stage.reads))
        else None
    )
    sample = dataset.with_passages(_sample(dataset, settings, seeds))
    builder = ContextBuilder(dataset, settings)
    built = [row for example in sample for row in builder.build(example, conditions)]
    _mention_ignored(settings, dataset, sample, built)
    contexts = [row for row in built if isinstance(row, Context)]
    require_blocked_passages(settings.block_passage, contexts)
    return Plan(
        settings,
        dataset,
        conditions,
        sample,
        contexts,
        [row for row in built if isinstance(row, Skip)],
        templates,
        seeds,
        stages,
        adapter,
    )


def _is_nq(dataset: Dataset) -> bool:
    """The published limit of five tokens on an extracted answer is for Natural Questions alone."""
    return re.match(r"nq\b|nq_", dataset.name.lower()) is not None


def _sample(dataset: Dataset, settings: Settings, seeds: SeedQuestions | None) -> list[Example]:
    available = (example for example in dataset.shuffled(settings.seed) if not (seeds and seeds.holds(example)))
    if excluded := excluded_questions(settings):
        if all(question_key(example.question) in excluded for example in dataset.examples):
            raise InterpError(f"--exclude leaves no question of {dataset.name}. Give another --dataset.")
        available = (example for example in available if question_key(example.question) not in excluded)
    if not settings.example:
        if sample := list(islice(available, settings.limit)):
            return sample
        raise InterpError("Every question is held out for demonstrations. Give a --seed-dataset, or other --banks.")
    chosen = [example for example in available if example.id in settings.example]
    for id_ in sorted(set(settings.example) - {example.id for example in chosen}):
        if any(example.id == id_ and question_key(example.question) in excluded for example in dataset.examples):
            raise InterpError(f"Example {id_} is a training question. Leave out --exclude, or that --example.")
        if any(example.id == id_ for example in dataset.examples):
            raise InterpError(
                f"Example {id_} is held out for demonstrations. Give a --seed-dataset, or another --seed."
            )
        raise InterpError(f"{dataset.name} has no example {id_!r}. Its ids are like {dataset.examples[0].id!r}.")
    return chosen


def _mention_ignored(settings: Settings, dataset: Dataset, sample: list[Example], built: list[Context | Skip]) -> None:
    used = {row.example_id: row.substitute for row in built if isinstance(row, Context)}
    if refused := [e.id for e in sample if e.substitute and used.get(e.id, e.substitute) != e.substitute]:
        progress.say(
            f"{len(refused):,} of the file's substitutes are not used, since they hold or resemble an answer "
            f"(the first is in example {refused[0]})."
        )
    if settings.corpus and not dataset.retriever:
        progress.say(
            "The questions keep their own passages; --corpus gives only random ones. --retriever bm25 replaces them."
        )
