"""From settings to the contexts of a run. Whatever is wrong with the data shows here, before a model loads."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import pandas as pd
import pyarrow as pa

from interp.core.errors import DataWarning, InterpError, unknown_name, warn
from interp.core.fitted import question_key
from interp.core.matching import Matcher
from interp.core.text import words
from interp.data.conditions import names
from interp.data.conditions.blocking import require_blocked_passages
from interp.data.conditions.build import ContextBuilder
from interp.data.conditions.built_in import resolved, with_their_baselines
from interp.data.conditions.condition import Condition
from interp.data.conditions.context import Context, Skip
from interp.data.conditions.names import ConditionName
from interp.data.conditions.sound import reasons as unsound
from interp.data.conditions.support import can_be_looked_for
from interp.data.dataset import Dataset, load_dataset
from interp.data.fields import column_key
from interp.data.finding import Purpose
from interp.data.methods.bound import BoundStage
from interp.data.methods.built_in import NEW_TOKENS_ON_NQ, SELF_RAG, last_stage, own_templates
from interp.data.methods.conversation import CONVERSATION
from interp.data.methods.raw import require_one_passage
from interp.data.named import DATASETS
from interp.data.notes import listed
from interp.data.prompts.templates import Mentioned, Templates
from interp.data.records import Example
from interp.model.adapter import Adapter
from interp.model.applied_steering import AppliedSteering
from interp.runs.engine.definitions import Definitions
from interp.runs.engine.overlap import applied_steering, excluded_questions, suitable_adapter
from interp.runs.engine.raw_prompts import suited_to
from interp.runs.engine.seed_questions import SeedQuestions, choose_seeds
from interp.runs.schemas import CONTEXTS, SKIPPED
from interp.runs.settings import RunSettings


@dataclass(frozen=True)
class Plan:
    settings: RunSettings
    dataset: Dataset
    conditions: list[Condition]
    sample: list[Example]
    contexts: list[Context]
    ineligible: list[Skip]
    templates: Templates
    seeds: SeedQuestions | None  # None where no method has demonstrations
    stages: list[BoundStage]  # each method's last
    adapter: Adapter | None
    definitions: Definitions
    builder: ContextBuilder | None = None  # a plan that takes the file's passages as they are has none
    steering: AppliedSteering | None = None
    only_for: str | None = None  # the command, if its folder can serve no other
    files_of_rows: tuple[str, ...] = ()  # beside the tables: Parquet files of the folder that have a row for an example

    @cached_property
    def by_key(self) -> dict[tuple[str, str | None], Context]:
        return {(context.example_id, context.condition): context for context in self.contexts}

    def baselines(self, context: Context) -> list[Context]:
        """The context's baseline, then that one's, and so on."""
        baseline = self.by_key.get((context.example_id, context.baseline))
        return [baseline, *self.baselines(baseline)] if baseline else []

    def context_under(self, example_id: str, condition: str) -> Context | None:
        """In a built-in condition, also one that the run does not ask for. None if the example is not eligible."""
        key = example_id, condition
        if key in self.by_key or not self.builder:
            return self.by_key.get(key)
        if key not in self._unasked:
            (self._unasked[key],) = self.builder.build(self._examples[example_id], [resolved(condition)])
        built = self._unasked[key]
        return built if isinstance(built, Context) else None

    def mentioned(self, context: Context) -> Mentioned:
        """The substitute counts only where an edit, or the author of a raw prompt, has put it in."""
        if not can_be_looked_for(context.answers):
            return Mentioned()
        is_counterfactual = self.definitions.entries["conditions"][context.condition]["counterfactual"]
        is_stated = context.substitute and (is_counterfactual or self.dataset.is_raw)
        return Mentioned(context.answers, tuple(context.false_aliases) if is_stated else ())

    @cached_property
    def _unasked(self) -> dict[tuple[str, str], Context | Skip]:
        return {}

    @cached_property
    def _examples(self) -> dict[str, Example]:
        return {example.id: example for example in self.sample}

    @property
    def has_answers_to_edit(self) -> bool:
        has_answers = any(example.answers for example in self.dataset.examples)
        return has_answers and self.builder is not None and not self.dataset.is_raw

    @property
    def has_use_for_a_corpus(self) -> bool:
        retrieves = bool(self.dataset.retriever or self.settings.seed_dataset)
        return retrieves or _draw_random_passages(self.conditions)

    @property
    def probed_stages(self) -> list[BoundStage]:
        return [stage for stage in self.stages if stage.method != SELF_RAG.method]

    def new_tokens(self, stage: BoundStage) -> int:
        on_nq = NEW_TOKENS_ON_NQ.get(stage.template) if self.dataset.is_natural_questions else None
        return self.settings.max_new_tokens or on_nq or stage.new_tokens

    def selection(self) -> dict[str, Sequence[str]]:
        """The values that pick this plan's rows out of a folder that may hold more."""
        samples: list[Any] = list(range(self.settings.samples))
        may_sample = self.settings.temperature or not isinstance(self.settings.decoder, str)  # a user's decoder may
        return {
            "example_id": list(
                dict.fromkeys([*(one.id for one in self.sample), *(one.example_id for one in self.ineligible)])
            ),
            "condition": [condition.name for condition in self.conditions],
            "method": self.settings.method_names,
            **({"sample": samples} if may_sample else {}),
        }

    def frames(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The `contexts` and `skipped` tables, as a run would store them."""
        contexts = pa.Table.from_pylist([context.row() for context in self.contexts], CONTEXTS.schema)
        skipped = pa.Table.from_pylist([skip.row() for skip in self.ineligible], SKIPPED.schema)
        return contexts.to_pandas(), skipped.to_pandas()

    def require_work(self, *, pairs: bool) -> None:
        """Refuse a run with nothing to score; or, if `pairs` are its purpose, with nothing to compare."""
        compared = {condition.name for condition in self.conditions if condition.baseline and pairs}
        wanted = compared or {condition.name for condition in self.conditions}
        needs_no_answer = "response" in self.settings.target
        if any(context.condition in wanted and (context.gold or needs_no_answer) for context in self.contexts):
            return
        reasons = dict.fromkeys(skip.reason for skip in self.ineligible if skip.condition in wanted)
        remedy = "Check that the passages spell out an answer, or raise --limit or --top-k"
        if unsound.OF_THE_PASSAGES & reasons.keys():
            remedy = "Reword the question or its passages, or give --edits published to replace the answer unchecked"
        if unsound.NO_SUBSTITUTE in reasons:
            remedy = "Give a wrong answer of the right kind as the question's 'substitute'"
        raise InterpError(
            f"None of the {len(self.sample):,} questions is eligible for {' or '.join(sorted(wanted))}: "
            f"{'; '.join(reasons) or 'it has no answer'}. {remedy}. `interp contexts` shows each question."
        )


def make_plan(
    source: Any, settings: RunSettings, *, with_baselines: bool, adapted: bool = False, as_log: bool | None = False
) -> Plan:
    """Read the data, draw the sample and build its contexts.

    Args:
        source: The data set's name or file, or its rows.
        settings: What to run.
        with_baselines: Whether to add the conditions that the asked ones are paired with.
        adapted: Whether the prompts are for an adapter that is yet to be trained.
        as_log: Whether its rows need no answers, and keep their other columns. None leaves that to the file.
    """
    definitions = Definitions(settings)
    adapter = suitable_adapter(settings)
    steering = applied_steering(settings)
    distractors = _distractors(with_their_baselines(settings.condition))
    purpose = {True: Purpose.LOG, False: Purpose.QUESTIONS, None: None}[as_log]
    dataset = load_dataset(source, settings, distractors, purpose=purpose)
    if dataset.is_log:
        _check_log(dataset)
    if dataset.is_log and not settings.is_given("condition") and not any(one.answers for one in dataset.examples):
        settings = settings.replaced(condition=(names.CLEAN,))  # without a gold answer nothing can be edited
        definitions = Definitions(settings)
    if SELF_RAG.method in settings.method and any(example.history for example in dataset.examples):
        raise InterpError(
            f"self-rag's prompt has no place for the earlier turns in {dataset.name}. Give another --method."
        )
    if (suited := suited_to(dataset, settings, is_training=adapted)) is not settings:
        settings = suited
        definitions = Definitions(settings)
    stages = [CONVERSATION] if dataset.is_a_conversation else [last_stage(method) for method in settings.method]
    if adapter or adapted:
        stages = [stage.adapted() for stage in stages]
    asked = [resolved(condition) for condition in settings.condition]
    conditions = [one for one in with_their_baselines(settings.condition) if with_baselines or one in asked]
    has_passages = dataset.has_clean_passages or any(example.conflict for example in dataset.examples)
    if not has_passages and any(condition.name != names.CLOSED_BOOK for condition in conditions):
        raise InterpError(
            f"The questions in {dataset.name} come without passages. Retrieve some with --corpus FILE, "
            "or name their column with --field passages=COLUMN."
        )
    templates = Templates(settings.templates, limit_length=dataset.is_natural_questions)
    for method in settings.method:
        templates = templates.with_texts(own_templates(method))
    has_demonstrations = any(stage.bank for last in stages for stage in last.chain())
    seeds = choose_seeds(dataset, settings) if has_demonstrations else None
    unusable = unusable_rows(dataset, settings)
    sample = dataset.with_passages(_sample(dataset, settings, seeds))
    builder = ContextBuilder(dataset, settings)
    built = [row for example in sample for row in builder.build(example, conditions)]
    contexts = [row for row in built if isinstance(row, Context)]
    for context in contexts if dataset.is_raw and not dataset.is_a_conversation else ():
        require_one_passage(context.passages)
    _warn_of_unused(settings, dataset, sample, contexts)
    require_blocked_passages(settings.block_passage, contexts)
    return Plan(
        settings=settings,
        dataset=dataset,
        conditions=conditions,
        sample=sample,
        contexts=contexts,
        ineligible=[*(row for row in built if isinstance(row, Skip)), *unusable],
        templates=templates,
        seeds=seeds,
        stages=stages,
        adapter=adapter,
        definitions=definitions,
        builder=builder,
        steering=steering,
    )


def unusable_rows(dataset: Dataset, settings: RunSettings) -> list[Skip]:
    for row in dataset.unusable:
        if row.id in settings.example:
            raise InterpError(row.problem)
    rows = () if settings.example else dataset.unusable
    return [Skip(row.id, names.CLEAN, "its row cannot be read", detail=row.problem) for row in rows]


def _check_log(dataset: Dataset) -> None:
    if dataset.is_raw:
        raise InterpError(f"{dataset.name} holds raw prompts, which have no passages to cite. Give questions.")
    silent = [example.id for example in dataset.examples if not example.response]
    if silent and "response" in dataset.columns:
        warn(f"{len(silent):,} rows have no response, so the model writes its own: {listed(silent)}.", DataWarning)
    column = dataset.columns.get("answers", "")
    is_named = dataset.name in DATASETS
    if column_key(column) == "answer" and "response" not in dataset.columns and not is_named:
        warn(
            f"The column {column!r} is read as the gold answer, so the model writes its own responses. "
            f"If it holds logged ones, give --field response={column}.",
            DataWarning,
        )


def _draw_random_passages(conditions: Sequence[Condition]) -> bool:
    """A user's own condition may."""
    parsed = (ConditionName.parse(condition.name) for condition in conditions)
    return any(name is None or names.RANDOM in name.kind for name in parsed)


def _distractors(conditions: Sequence[Condition]) -> int | None:
    """How many passages below the top k the arrangements around a gold passage take. None without any of those."""
    parsed = filter(None, (ConditionName.parse(condition.name) for condition in conditions))
    counts = [name.count if name.kind == names.DISTRACTING else 0 for name in parsed if name.needs_a_gold_passage]
    return max(counts, default=None)


def _sample(dataset: Dataset, settings: RunSettings, seeds: SeedQuestions | None) -> list[Example]:
    available = (example for example in dataset.shuffled(settings.seed) if not (seeds and seeds.holds(example)))
    if excluded := excluded_questions(settings):
        if all(question_key(example.asked) in excluded for example in dataset.examples):
            raise InterpError(f"--exclude leaves no question of {dataset.name}. Give another --dataset.")
        available = (example for example in available if question_key(example.asked) not in excluded)
    if settings.relation:
        wanted = _relations(dataset, settings.relation)
        available = (example for example in available if words(example.relation) in wanted)
    if not settings.example:
        if sample := list(islice(available, None if settings.per_cell else settings.limit)):
            return sample
        if settings.relation:
            raise InterpError(f"No question of that --relation is left in {dataset.name}. Give another.")
        raise InterpError("Every question is held out for demonstrations. Give a --seed-dataset, or other --banks.")
    chosen = [example for example in available if example.id in settings.example]
    for id_ in sorted(set(settings.example) - {example.id for example in chosen}):
        if any(example.id == id_ and question_key(example.asked) in excluded for example in dataset.examples):
            raise InterpError(f"Example {id_} is a training question. Leave out --exclude, or that --example.")
        if any(example.id == id_ for example in dataset.examples) and settings.relation:
            raise InterpError(f"Example {id_} is of another relation. Leave out --relation, or that --example.")
        if any(example.id == id_ for example in dataset.examples):
            raise InterpError(
                f"Example {id_} is held out for demonstrations. Give a --seed-dataset, or another --seed."
            )
        raise InterpError(f"{dataset.name} has no example {id_!r}. Its ids are like {dataset.examples[0].id!r}.")
    return chosen


def _relations(dataset: Dataset, names: Sequence[str]) -> set[tuple[str, ...]]:
    """The words of each, since a name counts in any case and spacing."""
    known = {words(example.relation): example.relation for example in dataset.examples if example.relation}
    if not known:
        raise InterpError(f"{dataset.name} names no relations. Leave out --relation, or give --field relation=COLUMN.")
    for name in names:
        if words(name) not in known:
            raise unknown_name("--relation", name, known.values())
    return set(map(words, names))


def _is_used(given: str, used: str | None) -> bool:
    """A sound edit may change a substitute's case or drop its article. An example without contexts has `""`."""
    return used in ("", given) or (used is not None and Matcher([used]).occurs_in(given))


def _warn_of_unused(settings: RunSettings, dataset: Dataset, sample: list[Example], contexts: list[Context]) -> None:
    used = {context.example_id: context.substitute for context in contexts}
    flaws = "hold or resemble an answer"
    if settings.edits == "sound":
        flaws += ", are of another kind, or do not fit their passages"
    refused = [
        example.id
        for example in sample
        if example.substitute and not example.is_fact and not _is_used(example.substitute, used.get(example.id, ""))
    ]
    if refused:
        warn(
            f"{len(refused):,} of the file's substitutes are not used, since they {flaws} "
            f"(the first is in example {refused[0]}).",
            DataWarning,
        )
    if cut := [example for example in sample if example.support_rank > len(example.passages)]:
        warn(
            f"The top {dataset.top_k} leave out a supporting passage of {len(cut):,} of the {len(sample):,} questions: "
            f"{listed([example.id for example in cut])}. "
            f"--top-k {max(example.support_rank for example in cut)} keeps them all.",
            DataWarning,
        )
    if not dataset.has_clean_passages and any(example.conflict for example in sample):
        warn("The file has only false passages, so nothing is paired. --corpus FILE gives clean ones.", DataWarning)
    if settings.corpus and not dataset.retriever and _draw_random_passages(with_their_baselines(settings.condition)):
        warn(
            "The questions keep their own passages; --corpus gives only random ones. --retriever bm25 replaces them.",
            DataWarning,
        )
