"""From settings to the contexts of a run. Whatever is wrong with the data shows here, before a model loads."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import pandas as pd
import pyarrow as pa

from interp import progress
from interp.conditions import names
from interp.conditions.build import NO_SUBSTITUTE, ContextBuilder
from interp.conditions.context import Context, Skip
from interp.conditions.names import Condition
from interp.data.dataset import Dataset, load_dataset
from interp.data.records import Example
from interp.errors import InterpError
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

    def frames(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The `contexts` and `skipped` tables, as a run would store them."""
        contexts = pa.Table.from_pylist([context.row() for context in self.contexts], SCHEMAS["contexts"])
        skipped = pa.Table.from_pylist([skip.row() for skip in self.ineligible], SCHEMAS["skipped"])
        return contexts.to_pandas(), skipped.to_pandas()

    def require_work(self) -> None:
        """Refuse a run in which nothing could be compared."""
        compared = {condition.name for condition in self.conditions if condition.baseline}
        wanted = compared or {condition.name for condition in self.conditions}
        if any(context.condition in wanted and context.gold for context in self.contexts):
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


def make_plan(source: Any, settings: Settings, *, with_baselines: bool) -> Plan:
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
    sample = dataset.with_passages(dataset.shuffled(settings.seed)[: settings.limit])
    builder = ContextBuilder(dataset, settings)
    built = [row for example in sample for row in builder.build(example, conditions)]
    _mention_ignored(settings, dataset, sample, built)
    contexts = [row for row in built if isinstance(row, Context)]
    return Plan(settings, dataset, conditions, sample, contexts, [row for row in built if isinstance(row, Skip)])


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
