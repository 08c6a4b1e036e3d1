"""The questions of a fit: which are for ranking heads and which for choosing, and the plain model's run on them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from interp.core.errors import InterpError
from interp.core.files import digest
from interp.core.fitted import question_key
from interp.core.text import words
from interp.data.conditions.context import Context
from interp.data.conditions.names import CLEAN, COUNTER_ALL
from interp.data.methods.bound import BoundStage
from interp.data.prompts.templates import PromptText
from interp.data.prompts.tokens import PromptEncoder
from interp.data.records import Example
from interp.model.generation import Decoding
from interp.runs.answers.cells import FOLLOWS
from interp.runs.answers.tables import AnswerTables
from interp.runs.engine.completing import Completer
from interp.runs.engine.plan import Plan, make_plan
from interp.runs.engine.responses import Responses, run_responses
from interp.runs.engine.sorting import sorted_into_cells
from interp.runs.engine.workspace import Inputs, Workspace
from interp.runs.folder import RunFolder
from interp.runs.settings import RunSettings

if TYPE_CHECKING:
    from interp.model.loaded import Model


@dataclass(frozen=True)
class Asked:
    """One prompt that counts in a cell, with the plain model's response."""

    cell: str
    stage: BoundStage
    context: Context
    text: PromptText
    response: str
    decoding: Decoding


@dataclass(frozen=True)
class PlainRun:
    """What the unsteered model does on one data set."""

    run: AnswerTables
    encoder: PromptEncoder
    for_ranking: list[Asked]
    for_choosing: list[Asked]
    relations: dict[str, list[str]]  # those of each half

    @property
    def confidences(self) -> "pd.Series[float]":
        return self.run.responses.dropna(subset="confidence").set_index("example_id")["confidence"]


def plans_for(sources: Sequence[tuple[str, Any]], settings: RunSettings) -> list[Plan]:
    """One for each name and its data. A question that an earlier data set has is left out of the later ones."""
    plans = []
    seen: set[str] = set()
    for name, source in sources:
        # With the gate on, a run stores the confidence of each closed-book answer.
        own = settings.replaced(dataset=name, condition=(CLEAN, COUNTER_ALL), gate=True)
        plan = make_plan(source, own, with_baselines=True)
        if plan.dataset.is_raw:
            raise InterpError(f"{plan.dataset.name} holds raw prompts, which have no closed-book form. Leave it out.")
        new = {key: example for example in reversed(plan.sample) if (key := question_key(example.asked)) not in seen}
        seen |= new.keys()
        plans.append(replace(plan, sample=list(new.values())[::-1]))
    return plans


def plain_run(plan: Plan, model: "Model", path: Path) -> PlainRun | None:
    """It is stored in `path`, so that an interrupted fit goes on from there. None if no question can be scored."""
    with RunFolder(path).writing() as writer:
        workspace = Workspace(replace(plan, contexts=[], ineligible=[]), writer, Inputs(model=model))
        with workspace.working(needs_weights=True):
            workspace.adopt(sorted_into_cells(workspace, plan))
            if not workspace.plan.sample:
                return None
            run_responses(workspace)
            run = AnswerTables(path, workspace.plan.selection())
            asked = list(_asked(workspace, run))
    ranking, choosing = halves(workspace.plan.sample, plan.settings.seed)
    ranking_ids = {example.id for example in ranking}
    return PlainRun(
        run=run,
        encoder=workspace.encoder,
        for_ranking=[one for one in asked if one.context.example_id in ranking_ids],
        for_choosing=[one for one in asked if one.context.example_id not in ranking_ids],
        relations={"ranking": _relations(ranking), "choosing": _relations(choosing)},
    )


def halves(examples: Sequence[Example], seed: int) -> tuple[list[Example], list[Example]]:
    """Two halves of about one size. Where there are several relations, each lies wholly in one of them."""
    has_relations = len({words(example.relation) for example in examples}) > 1
    groups = defaultdict(list)
    for example in examples:
        relation = " ".join(words(example.relation)) if has_relations else ""
        groups[relation or question_key(example.asked)].append(example)
    both: tuple[list[Example], list[Example]] = [], []
    for name in sorted(groups, key=lambda name: digest([seed, name])):
        min(both, key=len).extend(groups[name])
    return both


def _relations(examples: Sequence[Example]) -> list[str]:
    return sorted({example.relation for example in examples} - {""})


def _asked(workspace: Workspace, run: AnswerTables) -> Iterator[Asked]:
    responses = Responses(workspace)
    completer = Completer(workspace)
    stages = {stage.method: stage for stage in workspace.plan.stages}
    for row in run._outcomes[run._outcomes["cell"] != FOLLOWS].to_dict("records"):
        stage = stages[row["method"]]
        context = workspace.plan.by_key[row["example_id"], row["condition"]]
        text = responses.prompt(stage, context)
        assert text
        yield Asked(row["cell"], stage, context, text, responses.text(stage, context) or "", completer.decoding(stage))
