"""The plan of a run that reads supplied responses, as fitting a detector and scoring with one both do."""

from collections.abc import Sequence

from interp.core.errors import DataWarning, InterpError, warn
from interp.core.files import digest
from interp.core.fitted import question_key
from interp.data.conditions.built_in import resolved
from interp.data.conditions.context import Context, Skip
from interp.data.conditions.names import CLEAN
from interp.data.dataset import Dataset, load_responses
from interp.data.methods.built_in import last_stage
from interp.data.prompts.templates import Templates
from interp.data.records import Example
from interp.detection.results import RISK_FILES
from interp.runs.engine.definitions import Definitions
from interp.runs.engine.overlap import excluded_questions
from interp.runs.engine.plan import Plan, unusable_rows
from interp.runs.engine.workspace import Inputs
from interp.runs.settings import RunSettings

METHOD = "ralm"


def response_plan(settings: RunSettings, inputs: Inputs, templates: Templates, *, labelled_only: bool) -> Plan:
    dataset = load_responses(inputs.source_for(settings), settings)
    unusable = unusable_rows(dataset, settings)
    sample = _sample(dataset, settings, labelled_only)
    silent = [Skip(example.id, CLEAN, "the response is empty") for example in sample if not example.response]
    contexts = [_context(example) for example in sample if example.response]
    if not contexts:
        raise InterpError(f"No row of the sample has a response. Check {dataset.name}.")
    return Plan(
        settings=settings,
        dataset=dataset,
        conditions=[resolved(CLEAN)],
        sample=sample,
        contexts=contexts,
        ineligible=[*silent, *unusable],
        templates=templates,
        seeds=None,
        stages=[last_stage(METHOD)],
        adapter=None,
        only_for="interp detect",  # it reads every passage and no gold answer, so its contexts are not those of others
        files_of_rows=RISK_FILES,
        definitions=Definitions(settings.replaced(condition=(CLEAN,))),
    )


def _sample(dataset: Dataset, settings: RunSettings, labelled_only: bool) -> list[Example]:
    """--limit counts questions, each with all its responses."""
    examples = [example for example in dataset.examples if example.label or not labelled_only]
    if not examples:
        raise InterpError(
            dataset.why_no_labels
            or f"{dataset.name} has no labels. Add a column 'label', with 1 for a hallucinated response and 0 for a "
            "faithful one, or name yours with --field label=COLUMN."
        )
    if unlabelled := len(dataset.examples) - len(examples):
        warn(f"{unlabelled:,} responses have no label, and are left out.", DataWarning)
    if settings.example:
        examples = _named(examples, settings.example, dataset.name)
    keys = {question_key(example.asked) for example in examples} - excluded_questions(settings)
    if not keys:
        raise InterpError(f"--exclude leaves no question of {dataset.name}. Give another --dataset.")
    limit = None if settings.example else settings.limit
    chosen = set(sorted(keys, key=lambda key: digest([settings.seed, key]))[:limit])
    return [example for example in examples if question_key(example.asked) in chosen]


def _named(examples: Sequence[Example], ids: Sequence[str], name: str) -> list[Example]:
    for id_ in sorted(set(ids) - {example.id for example in examples}):
        raise InterpError(f"{name} has no example {id_!r}. Its ids are like {examples[0].id!r}.")
    return [example for example in examples if example.id in ids]


def _context(example: Example) -> Context:
    return Context(
        example_id=example.id,
        condition=CLEAN,
        baseline=None,
        question=example.question,
        answers=(),
        gold=None,
        substitute=None,
        supported=None,
        passages=example.passages,
        edits=(),
        flags=(),
        response=example.response,
        log_columns=example.log_columns,
        history=example.history,
    )
