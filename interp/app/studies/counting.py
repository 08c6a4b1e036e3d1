"""How much work a study is, without loading any weights."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import pandas as pd

from interp.app.studies.grid import Cell
from interp.core import progress
from interp.core.errors import InterpError
from interp.core.files import digest
from interp.data.conditions.context import Context
from interp.data.methods import self_rag
from interp.data.methods.bound import BoundStage
from interp.data.methods.built_in import BANKS, SELF_RAG, UNAIDED, last_stage
from interp.data.methods.prompting import AnsweredQuestion, answer_seen_prompt, demonstration, stage_prompt
from interp.data.methods.raw import RAW, raw_prompt
from interp.data.prompts.templates import PromptText
from interp.data.prompts.tokens import PromptEncoder
from interp.model.names import model_id
from interp.runs.engine.plan import Plan, make_plan
from interp.runs.engine.sorting import at_its_largest
from interp.runs.identity import planned_work_key
from interp.training.examples import plan_training
from interp.training.settings import TrainingOptions

COUNTS = ["prompts", "probes", "training_passes", "prompt_tokens", "new_tokens"]
_MEASURED = 50
_CHARACTERS_IN_A_TOKEN = 4


def count_work(cells: Sequence[Cell]) -> pd.DataFrame:
    """One row per cell, from an empty folder, without what an earlier cell has done. Generated text is at its limit."""
    seen: set[str] = set()
    tokenizer = cache(_tokenizer)
    rows = []
    with progress.task("Counting", len(cells)) as advance:
        for cell in cells:
            totals = Counter[str]()
            problem = None
            found = tokenizer(model_id(cell.settings.model))
            try:
                with progress.showing(False):
                    for plan, stage, contexts, kinds in _passes(cell):
                        totals.update(_count(plan, stage, contexts, kinds, found, seen, cell))
            except InterpError as error:
                problem = str(error)
            counts = {name: totals[name] for name in COUNTS}
            rows.append(cell.labels | counts | {"estimated": found is None, "problem": problem})
            advance(1)
    table = pd.DataFrame(rows)
    last = [*COUNTS, "estimated", "problem"]
    return table[[*table.columns.drop(last), *last]]


def _tokenizer(name: str) -> Any:
    from interp.model.checkpoint import load_metadata

    with suppress(InterpError):
        return load_metadata(name, None, None).tokenizer
    return None


def _passes(cell: Cell) -> Iterator[tuple[Plan, BoundStage, list[Context], str]]:
    def generated(plan: Plan, stage: BoundStage) -> Iterator[tuple[Plan, BoundStage, list[Context], str]]:
        return ((plan, part, plan.contexts, "prompts") for part in stage.chain())

    if cell.training:
        plan, _ = plan_training(cell.training.dataset, cell.training)
        if teacher := last_stage(cell.training.method[0]).answer_seen():
            yield from generated(plan, teacher)
        yield plan, plan.stages[0], plan.contexts, "training_passes"
    plan = make_plan(cell.settings.dataset, cell.settings, with_baselines=True, adapted=bool(cell.training))
    sorted_first = plan.contexts
    if plan.settings.per_cell:
        plan = at_its_largest(plan)
    for stage in plan.stages:
        yield from (part for part in generated(plan, stage) if "eval" in cell.work or part[1] is not stage)
        if {"probe", "account"} & set(cell.work) and stage in plan.probed_stages:
            yield plan, stage, plan.contexts, "probes"
            if "decision" in plan.settings.target and stage is not RAW:
                yield plan, stage, [context for context in plan.contexts if not context.baseline], "prompts"
    if ("eval" in cell.work or plan.settings.known) and not plan.dataset.is_raw:
        yield plan, UNAIDED, [context for context in sorted_first if context.gold], "prompts"


def _count(
    plan: Plan, stage: BoundStage, contexts: list[Context], kind: str, tokenizer: Any, seen: set[str], cell: Cell
) -> dict[str, int]:
    settings = plan.settings
    texts = []
    same = planned_work_key(settings, model_id(settings.model), is_probe=kind == "probes", is_decoded=stage.answers)
    same += [plan.new_tokens(stage), kind, stage.name]
    if cell.steering and stage.answers:
        same.append(cell.steering.name)
    if stage.uses_adapter:
        same += [str(cell), settings.adapter]
    for text in (text for context in contexts for text in _texts(plan, stage, context)):
        if (key := digest([same, text.message, [turn.message for turn in text.earlier_turns]])) not in seen:
            seen.add(key)
            texts.append(text)
    if not texts:
        return {}
    written = sum(map(plan.new_tokens, stage.reads))
    if stage.bank:
        written += len(texts[0].earlier_turns) * sum(
            map(plan.new_tokens, (BANKS[stage.bank], *BANKS[stage.bank].reads))
        )
    tokens = _tokens(texts, tokenizer and PromptEncoder(tokenizer, settings.chat_template)) + written * len(texts)
    repeats = settings.group(TrainingOptions).epochs if kind == "training_passes" else 1
    if kind == "prompts" and stage.answers and "eval" in cell.work:
        repeats = settings.samples
    new_tokens = plan.new_tokens(stage) * len(texts) * repeats if kind == "prompts" else 0
    return {kind: len(texts) * repeats, "prompt_tokens": tokens * repeats, "new_tokens": new_tokens}


def _texts(plan: Plan, stage: BoundStage, context: Context) -> list[PromptText]:
    """With nothing where generated text will stand."""
    if stage.method == SELF_RAG.method:
        return [self_rag.answer_prompt(context.question, passage) for passage in context.passages or [None]]
    if stage is RAW:
        return [raw_prompt(context.passages)]
    sources = [stage, BANKS[stage.bank]] if stage.bank else [stage]
    earlier = {read.name: "" for source in sources for read in source.reads}
    if stage.sees_answer:
        answered = AnsweredQuestion.of(context)
        return [answer_seen_prompt(plan.templates, stage, answered, earlier)]
    seeds = plan.seeds.questions if plan.seeds else []
    shown = [demonstration(plan.templates, BANKS[stage.bank], seed, earlier, "") for seed in seeds if stage.bank]
    return [stage_prompt(plan.templates, stage, context.question, context.passages, earlier, shown, context.history)]


def _tokens(texts: list[PromptText], encoder: PromptEncoder | None) -> int:
    """Of many texts, some are tokenized and the others scaled by their characters."""

    def characters(some: list[PromptText]) -> int:
        return sum(len(turn.message + turn.reply) for text in some for turn in (*text.earlier_turns, text))

    if not encoder:
        return characters(texts) // _CHARACTERS_IN_A_TOKEN
    measured = texts[:: -(-len(texts) // _MEASURED)]
    tokens = sum(len(encoder.encode(text, locate=False).ids) for text in measured)
    return round(tokens * characters(texts) / characters(measured))
