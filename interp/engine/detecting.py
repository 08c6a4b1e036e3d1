"""Fitting a detector, and scoring responses with one."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from interp import bundled, progress
from interp.conditions.names import CLEAN, CLOSED_BOOK
from interp.data.notes import listed
from interp.data.records import Example
from interp.detection.classifier import Classifier
from interp.detection.folds import fold_count
from interp.detection.results import RISK_FILES, Detection, write_risks
from interp.detection.scoring import Scored, risk_tables
from interp.detection.signals import FEATURES, Response
from interp.detection.stored import DETECTOR, Detector, write_detector
from interp.detection.verdicts import USUAL_PRECISION, threshold_for
from interp.engine.loop import fill
from interp.engine.manifest import RUNS, default_folder
from interp.engine.overlap import trained_on
from interp.engine.plan import Plan
from interp.engine.response_plan import METHOD, as_it_began, response_plan
from interp.engine.workspace import Inputs, Workspace
from interp.errors import DataWarning, InterpError, InterpWarning, warn
from interp.evidence.findings import Check
from interp.evidence.pieces import pieces_of
from interp.measures.evidence import checker_on
from interp.measures.signals import Signals
from interp.model.names import model_id
from interp.prompts.templates import Templates
from interp.runs.fitted import RUN, making_folder, question_key, require_own_folder
from interp.runs.folder import RunFolder
from interp.runs.schemas import EVIDENCE
from interp.settings import Settings
from interp.text import Span


def run_fit(settings: Settings, out: Path, inputs: Inputs) -> Detection:
    """Fit a detector and store it in `out`. Returns the out-of-fold risks."""
    from interp.detection import fitting  # scikit-learn takes a second to import

    require_own_folder(out, "detector", (DETECTOR, *RISK_FILES))
    folder = RunFolder(out / RUN)
    settings = replace(settings, cite_by="attention")  # so that a fit resumes whatever weights a release brings
    plan = response_plan(settings, inputs, Templates(settings.templates), labelled_only=True)
    plan = as_it_began(plan, folder, inputs, labelled_only=True)
    _require_both_labels([example for example in plan.sample if example.response and example.passages])
    with making_folder(out), folder.writing() as writer:
        _read_responses(Workspace(plan, writer, inputs))
    signals = _stored_signals(plan, folder, FEATURES)
    responses = list(signals.values())
    count = _require_both_labels([response.example for response in responses])
    by_id: dict[str, Classifier] = {}
    with progress.task("Fitting", count + 1) as advance:
        for indices, classifier in fitting.cross_validated(responses, settings.seed):
            by_id |= {responses[index].example.id: classifier for index in indices}
            advance(1)
        final = fitting.fit(responses, settings.seed)
    precision = _precision(settings, final, is_required=False)
    scored = _scored(plan, signals, by_id)
    detection = Detection(out, *risk_tables(scored, precision), _skipped(plan, folder, scored), True, folder.path)
    write_risks(out, detection)
    training = {
        "responses": len(responses),
        "folds": count,
        "auc": {row["score"]: row["auc"] for row in detection.auc().to_dict("records")},
        "questions": sorted({response.question for response in responses}),
    }
    run = folder.manifest() or {}
    run |= {
        "settings": plan.settings.as_json(),
        "packages": run["packages"] | {"scikit-learn": version("scikit-learn")},
    }
    templates = {name: plan.templates[name] for name in (METHOD, CLOSED_BOOK)}
    write_detector(out, final, templates, run, training)
    return detection


def run_score(
    detector: Detector | None, settings: Settings, out: Path | None, inputs: Inputs
) -> tuple[Detection, Path]:
    """Score responses. Without a detector, the bundled one does that, with its heads only on the default model.

    Returns their risks, and the run folder that holds those with their signals and citations.
    """
    plan = _scoring_plan(detector, settings, inputs)
    stamps = {"detector": detector.manifest["training"]["sha256"] if detector else "none"}
    if settings.example:  # or looking at one response would replace the risks and the page of its whole log
        stamps["example"] = "\n".join(settings.example)
    folder = RunFolder(out or default_folder(plan, model_id(settings.model), RUNS, **stamps))
    plan = as_it_began(plan, folder, inputs, labelled_only=False)
    with folder.writing() as writer:
        workspace = Workspace(plan, writer, inputs, detector)
        _read_responses(workspace)
        has_its_model = detector is not None or bundled.suits(workspace.manifest.stored["model"])
        detector = detector or _bundled_detector(plan)
        classifier = detector.classifier if has_its_model else detector.classifier.of_the_text
        assert classifier
        precision = _precision(settings, classifier, is_required=True)
        signals = _stored_signals(plan, folder, detector.features)
        scored = _scored(plan, signals, dict.fromkeys(signals, classifier))
        tables = risk_tables(scored, precision)
        detection = Detection(detector.path, *tables, _skipped(plan, folder, scored), False, folder.path)
        write_risks(folder.path, detection)
        workspace.manifest.record(detection=_described(detector, classifier, precision))
    for warning, count in Counter(detection.responses["warning"].dropna()).items():
        ids = detection.responses.loc[detection.responses["warning"] == warning, "example_id"].tolist()
        warn(f"Trust the risk less for {count:,} of the responses ({listed(ids)}): {warning}.", DataWarning)
    return detection, folder.path


def _scoring_plan(detector: Detector | None, settings: Settings, inputs: Inputs) -> Plan:
    if detector is None:
        return response_plan(replace(settings, baseline_tokens=0), inputs, Templates(), labelled_only=False)
    if settings.precision:
        _precision(settings, detector.classifier, is_required=True)  # now, and not after the work
    fitted = detector.manifest["settings"]
    settings = replace(settings, **{name: fitted[name] for name in ("chat_template", "baseline_tokens", "quantize")})
    plan = response_plan(settings, inputs, Templates().with_texts(detector.templates), labelled_only=False)
    trained_on(detector, settings, plan.sample)
    if len({example.label.hallucinated for example in plan.dataset.examples if example.label}) < 2:
        return replace(plan, settings=replace(plan.settings, baseline_tokens=0))  # there will be no AUC
    return plan


def _bundled_detector(plan: Plan) -> Detector:
    """A log may well ask what RAGTruth asks, so that is no reason to refuse it."""
    detector = Detector(bundled.DETECTOR)
    asked = {question_key(example.asked) for example in plan.sample}
    if (seen := asked & detector.questions) and not plan.settings.allow_trained_questions:
        warn(
            f"The bundled detector was fitted on {len(seen):,} of these {len(asked):,} questions, so they are no fair "
            "test of it. `interp detect fit` gives cross-validated risks.",
            DataWarning,
        )
    return detector


def _precision(settings: Settings, classifier: Classifier, *, is_required: bool) -> float:
    """The precision that verdicts are to have. One that was asked for `is_required` to be within reach."""
    precision = settings.precision or USUAL_PRECISION
    thresholds = classifier.thresholds
    if threshold_for(thresholds or (), precision):
        return precision
    problem = "This detector has no thresholds. Repeat `interp detect fit` on its labels, into a new folder."
    if thresholds:
        best = int(thresholds[-1].precision * 100) / 100
        problem = f"The detector never reached a precision of {precision:g}. Give --precision {best:g} or less."
    if settings.precision and is_required:
        raise InterpError(problem)
    if thresholds:
        warn(f"Only refusals and contradictions get a verdict. {problem}", InterpWarning)
    return precision


def _described(detector: Detector, classifier: Classifier, precision: float) -> dict[str, Any]:
    """The manifest's entry, which says what made the folder's present risks."""
    threshold = threshold_for(classifier.thresholds or (), precision)
    return {
        "detector": "bundled" if detector.path == bundled.DETECTOR.absolute() else str(detector.path),
        "threshold": threshold and threshold.risk,
        "precision": threshold and threshold.precision,
        "recall": threshold and threshold.recall,
    }


def _require_both_labels(examples: Sequence[Example]) -> int:
    """Returns the number of folds that the labels allow."""
    labels = [bool(example.label and example.label.hallucinated) for example in examples]
    if (count := fold_count([question_key(example.asked) for example in examples], labels)) < 2:
        raise InterpError(
            f"{sum(labels):,} of the {len(labels):,} usable responses are labelled hallucinated. Folds split by "
            "question, so each class must occur for at least two questions. Add such rows, or raise --limit."
        )
    return count


def _read_responses(workspace: Workspace) -> None:
    analysis = Signals(workspace.settings)
    with workspace.working(needs_weights=True):
        fill(workspace, analysis)
    workspace.writer.flush()


def _stored_signals(plan: Plan, folder: RunFolder, features: Sequence[str]) -> dict[str, Response]:
    """By id, in the order of the sample."""
    examples = {example.id: example for example in plan.sample}
    checks = _stored_checks(folder)
    by_id: dict[str, Response] = {}
    for batch in folder.read("signals").to_batches(64):  # all rows at once would be large as Python lists
        for row in batch.to_pylist():
            if (id_ := row["example_id"]) in examples:
                by_id[id_] = Response.of(examples[id_], row, _checks_at(row["sentence_spans"], checks[id_]), features)
    return {id_: by_id[id_] for id_ in examples if id_ in by_id}


def _stored_checks(folder: RunFolder) -> dict[str, dict[int, Check]]:
    """By each response's id, and then by where each statement ends."""
    checks: dict[str, dict[int, Check]] = defaultdict(dict)
    for batch in folder.read(EVIDENCE).to_batches(1024):
        for row in batch.to_pylist():
            if (row["method"], row["condition"]) == (METHOD, CLEAN):
                checks[row["example_id"]][row["statement_end"]] = Check.from_row(row)
    return checks


def _checks_at(spans: Sequence[Span], by_end: dict[int, Check]) -> list[Check]:
    """That of the statement in which each span begins. Signals older than the citations may be cut otherwise."""
    ends = sorted(by_end)
    return [by_end[ends[min(bisect_right(ends, start), len(ends) - 1)]] for start, _ in spans]


def _scored(plan: Plan, signals: dict[str, Response], classifiers: dict[str, Classifier]) -> list[Scored]:
    usable = []
    for example in plan.sample:
        if read := signals.get(example.id):
            usable.append(Scored(example, read.spans, read.checks, read, classifiers[example.id]))
        elif example.response and not example.passages:
            spans = [(piece.start, piece.end) for piece in pieces_of(example.response)]
            usable.append(
                Scored(example, spans, checker_on("cpu").check(example.question, (), example.response, spans))
            )
    if not usable:
        raise InterpError(
            "Every response is too long with its passages, for the model's context window or in sentences. "
            "Use another model, or --source-unit passage."
        )
    return usable


def _skipped(plan: Plan, folder: RunFolder, scored: Sequence[Scored]) -> pd.DataFrame:
    rows = folder.read("skipped", ["example_id", "reason", "detail"]).to_pandas().drop_duplicates("example_id")
    missing = {example.id for example in plan.sample} - {one.example.id for one in scored}
    return rows[rows["example_id"].isin(missing)].reset_index(drop=True)
