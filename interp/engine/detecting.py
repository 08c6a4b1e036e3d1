"""Fitting a hallucination detector, and scoring responses with one."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import pandas as pd

from interp import progress
from interp.conditions.built_in import resolved
from interp.conditions.context import Context, Skip
from interp.conditions.names import CLEAN, CLOSED_BOOK
from interp.data.dataset import load_responses
from interp.data.records import Example
from interp.detection.classifier import Classifier
from interp.detection.folds import fold_count
from interp.detection.results import Detection, risk_tables
from interp.detection.signals import Response
from interp.detection.stored import DETECTOR, Detector, write_detector
from interp.engine.definitions import Definitions
from interp.engine.loop import fill
from interp.engine.manifest import default_folder
from interp.engine.overlap import excluded_questions, trained_on
from interp.engine.plan import Plan
from interp.engine.workspace import Inputs, Workspace
from interp.errors import DataWarning, InterpError, missing_extra, warn
from interp.files import atomic, digest
from interp.measures.signals import Signals
from interp.methods.built_in import last_stage
from interp.model.names import model_id
from interp.prompts.templates import Templates
from interp.runs.fitted import RUN, question_key, require_own_folder
from interp.runs.folder import RunFolder
from interp.settings import Settings

_METHOD = "ralm"
_TABLES = ("risks.parquet", "sentence_risks.parquet")


def run_fit(settings: Settings, out: Path, inputs: Inputs) -> Detection:
    """Fit a detector and store it in `out`. Returns the out-of-fold risks."""
    with missing_extra("detect", "Fitting a detector"):
        from interp.detection import fitting

    require_own_folder(out, "detector", (DETECTOR, *_TABLES))
    plan = _plan(settings, inputs, Templates(settings.templates), labelled_only=True)
    _require_both_labels([example for example in plan.sample if example.response and example.passages])
    existed = out.exists()
    try:
        responses, skipped = _responses(plan, out / RUN, inputs, None)
    finally:
        if not existed:
            with suppress(OSError):  # a fit that never began leaves nothing behind
                out.rmdir()
    count = _require_both_labels([response.example for response in responses])
    by_index: dict[int, Classifier] = {}
    with progress.task("Fitting", count + 1) as advance:
        for indices, classifier in fitting.cross_validated(responses, settings.seed):
            by_index |= dict.fromkeys(indices, classifier)
            advance(1)
        final = fitting.fit(responses, settings.seed)
    tables = risk_tables([(response, by_index[index]) for index, response in enumerate(responses)])
    detection = Detection(out, *tables, skipped, cross_validated=True)
    _write_tables(out, detection)
    training = {
        "responses": len(responses),
        "folds": count,
        "auc": {row["score"]: row["auc"] for row in detection.auc().to_dict("records")},
        "questions": sorted({response.question for response in responses}),
    }
    run = RunFolder(out / RUN).manifest() or {}
    run |= {
        "settings": plan.settings.as_json(),
        "packages": run["packages"] | {"scikit-learn": version("scikit-learn")},
    }
    write_detector(out, final, {name: plan.templates[name] for name in (_METHOD, CLOSED_BOOK)}, run, training)
    return detection


def run_score(detector: Detector, settings: Settings, out: Path | None, inputs: Inputs) -> tuple[Detection, Path]:
    """Score responses with a detector. Returns their risks, and the run folder that holds their signals."""
    fitted = detector.manifest["settings"]
    settings = replace(settings, **{name: fitted[name] for name in ("chat_template", "baseline_tokens", "quantize")})
    plan = _plan(settings, inputs, Templates().with_texts(detector.templates), labelled_only=False)
    trained_on(detector, settings, plan.sample)
    if len({example.label.hallucinated for example in plan.dataset.examples if example.label}) < 2:
        plan = replace(plan, settings=replace(plan.settings, baseline_tokens=0))  # there will be no AUC
    out = out or default_folder(plan, model_id(settings.model), detector=detector.manifest["training"]["sha256"])
    responses, skipped = _responses(plan, out, inputs, detector)
    tables = risk_tables([(response, detector.classifier) for response in responses])
    detection = Detection(detector.path, *tables, skipped, cross_validated=False)
    _write_tables(out, detection)
    return detection, out


def _plan(settings: Settings, inputs: Inputs, templates: Templates, *, labelled_only: bool) -> Plan:
    """--limit counts questions, each with all its responses."""
    dataset = load_responses(inputs.source_for(settings), settings)
    examples = [example for example in dataset.examples if example.label or not labelled_only]
    if not examples:
        raise InterpError(
            f"{dataset.name} has no labels. Add a column 'label', with 1 for a hallucinated response and 0 for a "
            "faithful one, or name yours with --field label=COLUMN."
        )
    if unlabelled := len(dataset.examples) - len(examples):
        warn(f"{unlabelled:,} responses have no label, and are left out.", DataWarning)
    keys = {question_key(example.asked) for example in examples} - excluded_questions(settings)
    if not keys:
        raise InterpError(f"--exclude leaves no question of {dataset.name}. Give another --dataset.")
    chosen = set(sorted(keys, key=lambda key: digest([settings.seed, key]))[: settings.limit])
    sample = [example for example in examples if question_key(example.asked) in chosen]
    contexts = [_context(example) for example in sample if example.response and example.passages]
    ineligible = [
        Skip(example.id, CLEAN, "it has no passages" if example.response else "the response is empty")
        for example in sample
        if not (example.response and example.passages)
    ]
    if not contexts:
        raise InterpError(f"No row of the sample has both passages and a response. Check {dataset.name}.")
    return Plan(
        settings=settings,
        dataset=dataset,
        conditions=[resolved(CLEAN)],
        sample=sample,
        contexts=contexts,
        ineligible=ineligible,
        templates=templates,
        seeds=None,
        stages=[last_stage(_METHOD)],
        adapter=None,
        definitions=Definitions(replace(settings, condition=(CLEAN,))),
    )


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
    )


def _require_both_labels(examples: Sequence[Example]) -> int:
    """Returns the number of folds that the labels allow."""
    labels = [bool(example.label and example.label.hallucinated) for example in examples]
    if (count := fold_count([question_key(example.asked) for example in examples], labels)) < 2:
        raise InterpError(
            f"{sum(labels):,} of the {len(labels):,} usable responses are labelled hallucinated. Folds split by "
            "question, so each class must occur for at least two questions. Add such rows, or raise --limit."
        )
    return count


def _responses(
    plan: Plan, path: Path, inputs: Inputs, detector: Detector | None
) -> tuple[list[Response], pd.DataFrame]:
    with RunFolder(path).writing() as writer:
        workspace = Workspace(plan, writer, inputs, detector)
        with workspace.working(needs_weights=True):
            fill(workspace, Signals(plan.settings))
    examples = {example.id: example for example in plan.sample}
    folder = writer.folder
    by_id: dict[str, Response] = {}
    for batch in folder.read("signals").to_batches(64):  # all rows at once would be large as Python lists
        rows = (row for row in batch.to_pylist() if row["example_id"] in examples)
        by_id |= {row["example_id"]: Response.of(examples[row["example_id"]], row) for row in rows}
    skipped = folder.read("skipped", ["example_id", "reason", "detail"]).to_pandas()
    if not by_id:
        raise InterpError(
            "Every response is longer, with its passages, than the model's context window. Use another model."
        )
    return [by_id[id_] for id_ in examples if id_ in by_id], skipped[skipped["example_id"].isin(examples)]


def _write_tables(folder: Path, detection: Detection) -> None:
    for name, table in zip(_TABLES, (detection.responses, detection.sentences), strict=True):
        with atomic(folder / name) as draft:
            table.to_parquet(draft, index=False)
