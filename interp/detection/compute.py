"""Fitting a detector, and scoring responses with one."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from interp.citations.evidence.pieces import pieces_of
from interp.citations.evidence_analysis import checker_on
from interp.citations.settings import CitationOptions
from interp.core import progress
from interp.core.errors import DataWarning, InterpError, InterpWarning, warn
from interp.core.fitted import RUN, Fitted, question_key, require_own_folder
from interp.core.locking import locked
from interp.data.conditions.names import CLOSED_BOOK
from interp.data.notes import listed
from interp.data.prompts.templates import Templates
from interp.data.records import Example
from interp.detection.analysis import Signals
from interp.detection.classifier import Classifier
from interp.detection.folds import fold_count
from interp.detection.response_plan import METHOD, response_plan
from interp.detection.results import RISK_FILES, Detection, read_risks, write_risks
from interp.detection.schemas import SIGNALS
from interp.detection.scoring import Scored, risk_tables
from interp.detection.settings import BaselineOptions, DetectorFitSettings, VerdictOptions
from interp.detection.signals import FEATURES, Response
from interp.detection.stored import BUNDLED_DETECTOR, DETECTOR, DETECTOR_FOLDER, Detector, write_detector
from interp.detection.stored_responses import stored_examples, stored_responses
from interp.detection.verdicts import USUAL_PRECISION, threshold_for
from interp.model.default_model import is_the_default_model
from interp.model.names import model_id
from interp.runs.engine.effects import Work, require_effect
from interp.runs.engine.finished_fits import require_same_fit
from interp.runs.engine.loop import fill
from interp.runs.engine.manifest import RUNS, default_folder
from interp.runs.engine.overlap import trained_on
from interp.runs.engine.plan import Plan
from interp.runs.engine.workspace import Inputs, Workspace
from interp.runs.folder import RunFolder
from interp.runs.settings import RunSettings

_DETECTING = Work(targets=("response",), has_trained_questions=True)


def run_fit(settings: RunSettings, out: Path, inputs: Inputs) -> Detection:
    """Fit a detector and store it in `out`, unless that holds this very fit. Returns the out-of-fold risks."""
    require_own_folder(out, DETECTOR_FOLDER, (DETECTOR, *RISK_FILES))
    folder = RunFolder(out / RUN)
    # By plain attention, so that a fit resumes whatever weights a release brings.
    settings = settings.with_group(CitationOptions(cite_by="attention"))
    plan = response_plan(settings, inputs, Templates(settings.templates), labelled_only=True)
    require_effect(plan, _DETECTING, folder.manifest())
    _require_both_labels([example for example in plan.sample if example.response and example.passages])
    with locked(out):
        fitted = Fitted(out, DETECTOR_FOLDER)
        if fitted.manifest:
            require_same_fit(fitted, plan, inputs, DetectorFitSettings)
            with suppress(InterpError):  # what is damaged is fitted again
                return _finished_fit(Detector(out), plan, folder)
        return _fit(plan, out, folder, inputs)


def _finished_fit(detector: Detector, plan: Plan, folder: RunFolder) -> Detection:
    responses, sentences = read_risks(detector.path)
    if responses.empty:
        raise InterpError(f"{detector.path} has lost its risks.")
    return Detection(detector.path, responses, sentences, _skipped(plan, folder, responses), True, folder.path)


def _fit(plan: Plan, out: Path, folder: RunFolder, inputs: Inputs) -> Detection:
    from interp.detection import fitting  # scikit-learn takes a second to import

    settings = plan.settings
    examples = {example.id: example for example in plan.sample}
    with folder.writing() as writer:
        _read_responses(Workspace(plan, writer, inputs), Signals(settings))
    signals = {read.example.id: read for read in stored_responses(folder, examples, FEATURES)}
    responses = [signals[id_] for id_ in examples if id_ in signals]
    count = _require_both_labels([response.example for response in responses])
    by_id: dict[str, Classifier] = {}
    with progress.task("Fitting", count + 1) as advance:
        for indices, classifier in fitting.cross_validated(responses, settings.seed):
            by_id |= {responses[index].example.id: classifier for index in indices}
            advance(1)
        final = fitting.fit(responses, settings.seed)
    precision = _precision(settings, final, is_required=False)
    risks = risk_tables(_scored(examples, responses, by_id.__getitem__), precision, list(examples))
    detection = Detection(out, *risks, _skipped(plan, folder, risks[0]), True, folder.path)
    write_risks(out, *risks)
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
    detector: Detector | None, settings: RunSettings, out: Path | None, inputs: Inputs
) -> tuple[Detection, Path]:
    """Score responses. Without a detector, the bundled one does that, with its heads only on the default model.

    Returns their risks, and the run folder that holds those with their signals and citations.
    """
    plan = _scoring_plan(detector, settings, inputs)
    stamps = {"detector": detector.manifest["training"]["sha256"] if detector else "none"}
    if settings.example:  # so that one response is looked at without scoring its whole log again
        stamps["example"] = "\n".join(settings.example)
    folder = RunFolder(out or default_folder(plan, model_id(settings.model), RUNS, **stamps))
    if (stored := folder.manifest()) and folder.has_rows(SIGNALS):  # a log may gain labels of both kinds as it grows
        plan = replace(plan, settings=_with_baseline(plan.settings, stored["settings"]["baseline_tokens"]))
    require_effect(plan, _DETECTING, folder.manifest())
    analysis = Signals(plan.settings)
    with folder.writing() as writer:
        workspace = Workspace(plan, writer, inputs, detector)
        _read_responses(workspace, analysis)
        has_its_model = detector is not None or is_the_default_model(workspace.manifest.stored["model"])
        detector = detector or _bundled_detector(plan)
        classifier = detector.classifier if has_its_model else detector.classifier.of_the_text
        assert classifier
        precision = _precision(settings, classifier, is_required=True)
        described = _described(detector, classifier, precision)
        _require_same_verdicts(plan, folder, described)
        examples = _all_in_the_folder(plan, folder)
        scored = _scored(examples, stored_responses(folder, examples, detector.features), lambda _: classifier)
        risks = risk_tables(scored, precision, list(examples))
        asked = plan.selection()["example_id"]
        responses, sentences = (table[table["example_id"].isin(asked)].reset_index(drop=True) for table in risks)
        if responses.empty:
            raise InterpError(
                "Every response is too long with its passages, for the model's context window or in sentences. "
                "Use another model, or --source-unit passage."
            )
        write_risks(folder.path, *risks)
        workspace.manifest.record(detection=described)
    detection = Detection(detector.path, responses, sentences, _skipped(plan, folder, responses), False, folder.path)
    for warning, count in Counter(detection.responses["warning"].dropna()).items():
        ids = detection.responses.loc[detection.responses["warning"] == warning, "example_id"].tolist()
        warn(f"Trust the risk less for {count:,} of the responses ({listed(ids)}): {warning}.", DataWarning)
    return detection, folder.path


def _scoring_plan(detector: Detector | None, settings: RunSettings, inputs: Inputs) -> Plan:
    if detector is None:
        return response_plan(_with_baseline(settings, 0), inputs, Templates(), labelled_only=False)
    if settings.group(VerdictOptions).precision:
        _precision(settings, detector.classifier, is_required=True)  # now, and not after the work
    fitted = detector.manifest["settings"]
    settings = settings.replaced(chat_template=fitted["chat_template"], quantize=fitted["quantize"])
    settings = _with_baseline(settings, fitted["baseline_tokens"])
    plan = response_plan(settings, inputs, Templates().with_texts(detector.templates), labelled_only=False)
    trained_on(detector, settings, plan.sample)
    if len({example.label.hallucinated for example in plan.dataset.examples if example.label}) < 2:
        return replace(plan, settings=_with_baseline(plan.settings, 0))  # there will be no AUC
    return plan


def _with_baseline(settings: RunSettings, tokens: int) -> RunSettings:
    return settings.with_group(BaselineOptions.model_construct(baseline_tokens=tokens))


def _bundled_detector(plan: Plan) -> Detector:
    """A log may well ask what RAGTruth asks, so that is no reason to refuse it."""
    detector = Detector(BUNDLED_DETECTOR)
    asked = {question_key(example.asked) for example in plan.sample}
    if (seen := asked & detector.questions) and not plan.settings.allow_trained_questions:
        warn(
            f"The bundled detector was fitted on {len(seen):,} of these {len(asked):,} questions, so they are no fair "
            "test of it. `interp detect fit` gives cross-validated risks.",
            DataWarning,
        )
    return detector


def _precision(settings: RunSettings, classifier: Classifier, *, is_required: bool) -> float:
    """The precision that verdicts are to have. One that was asked for `is_required` to be within reach."""
    asked = settings.group(VerdictOptions).precision
    precision = asked or USUAL_PRECISION
    thresholds = classifier.thresholds
    if threshold_for(thresholds or (), precision):
        return precision
    problem = "This detector has no thresholds. Repeat `interp detect fit` on its labels, into a new folder."
    if thresholds:
        best = int(thresholds[-1].precision * 100) / 100
        problem = f"The detector never reached a precision of {precision:g}. Give --precision {best:g} or less."
    if asked and is_required:
        raise InterpError(problem)
    if thresholds:
        warn(f"Only refusals and contradictions get a verdict. {problem}", InterpWarning)
    return precision


def _described(detector: Detector, classifier: Classifier, precision: float) -> dict[str, Any]:
    """The manifest's entry, which says what made the folder's present risks."""
    threshold = threshold_for(classifier.thresholds or (), precision)
    return {
        "detector": "bundled" if detector.path == BUNDLED_DETECTOR.absolute() else str(detector.path),
        "sha256": detector.manifest["training"]["sha256"],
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


def _read_responses(workspace: Workspace, analysis: Signals) -> None:
    with workspace.working(needs_weights=True, fills=[SIGNALS]):
        fill(workspace, analysis)
    workspace.writer.flush()


def _require_same_verdicts(plan: Plan, folder: RunFolder, described: Mapping[str, Any]) -> None:
    """A look at some of a log's responses does not change the verdicts on the others."""
    before = (folder.manifest() or {}).get("detection", described)
    if all(before.get(key, value) == value for key, value in described.items() if key != "detector"):
        return
    left_out = {example.id for example in plan.dataset.examples} - {example.id for example in plan.sample}
    if others := left_out.intersection(read_risks(folder.path)[0]["example_id"]):
        raise InterpError(
            f"{folder.path} holds the risks of {len(others):,} other responses, from another detector or another "
            "--precision. Score the whole log to replace them all, or give another --out."
        )


def _all_in_the_folder(plan: Plan, folder: RunFolder) -> dict[str, Example]:
    """Its risks are those of every response that it holds, whichever were asked for this time."""
    stored = {id_ for (id_,) in folder.keys("contexts", ["example_id"])}
    examples = {example.id: example for example in plan.dataset.examples if example.id in stored}
    earlier = stored_examples(folder, stored - examples.keys()) if len(examples) < len(stored) else []
    return {example.id: example for example in earlier} | examples


def _scored(
    examples: Mapping[str, Example], responses: Iterable[Response], classifier_of: Callable[[str], Classifier]
) -> Iterator[Scored]:
    for read in responses:
        yield Scored(read.example, read.spans, read.checks, read, classifier_of(read.example.id))
    for example in examples.values():
        if example.response and not example.passages:
            spans = [(piece.start, piece.end) for piece in pieces_of(example.response)]
            yield Scored(example, spans, checker_on("cpu").check(example.question, (), example.response, spans))


def _skipped(plan: Plan, folder: RunFolder, responses: pd.DataFrame) -> pd.DataFrame:
    missing = set(plan.selection()["example_id"]).difference(responses["example_id"])
    rows = folder.read("skipped", ["example_id", "reason", "detail"], missing).to_pandas()
    return rows.drop_duplicates("example_id").reset_index(drop=True)
