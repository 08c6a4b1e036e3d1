"""From responses and their signals to the tables of risks and verdicts."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from interp.citations.evidence.findings import Check
from interp.core.fitted import question_key
from interp.core.text import Span
from interp.data.fields import column_key
from interp.data.log_columns import with_log_columns
from interp.data.records import Example
from interp.detection.classifier import Classifier
from interp.detection.folds import fold_count, folds
from interp.detection.results import RESPONSE_COLUMNS, SENTENCE_COLUMNS
from interp.detection.signals import Response
from interp.detection.verdicts import REFUSAL, response_verdict, statement_verdicts, threshold_for

_WRITERS = ("writer", "model", "model_name", "generator", "llm")  # a log's names for what wrote a response


@dataclass(frozen=True)
class Scored:
    example: Example
    spans: list[Span]  # of its statements
    checks: list[Check]
    signals: Response | None = None  # None if it has no passages, so that nothing was read
    classifier: Classifier | None = None


def risk_tables(scored: Iterable[Scored], precision: float, order: Sequence[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Of the responses, and of their sentences, in this `order` of ids. Only one response's signals are held."""
    by_id = {one.example.id: (*_rows(one, precision), one.example.log_columns) for one in scored}
    rows = [by_id[id_] for id_ in order if id_ in by_id]
    responses = pd.DataFrame([response for response, _, _ in rows])
    texts = ["verdict", "reason", "wrong_markers", "warning", "question", "response"]
    columns = dict.fromkeys(
        [*RESPONSE_COLUMNS, *responses.columns.drop(texts, errors="ignore"), "label_free_score", *texts]
    )
    responses = responses.reindex(columns=list(columns))
    types = {"label": "boolean", "risk": float} | dict.fromkeys(("verdict", "reason", "wrong_markers"), object)
    responses = responses.astype(types | {"warning": object})
    own_columns = list(responses)
    responses = with_log_columns(responses, [cells for _, _, cells in rows])
    if (writer := writer_column(responses.columns.drop(own_columns))) and "writer_rate" not in responses:
        responses = _with_writer_rates(responses, writer)
    sentences = pd.DataFrame([row for _, own, _ in rows for row in own], columns=SENTENCE_COLUMNS)
    return responses, sentences.astype(types | {"evidence": object})


def _rows(scored: Scored, precision: float) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    example = scored.example
    text = example.response or ""
    risk, risks, is_risky = _risks(scored, precision)
    verdicts = statement_verdicts(scored.checks, risks, is_risky)
    labels: Sequence[bool | None] = example.sentence_labels(scored.spans) or [None] * len(scored.spans)
    sentences = [
        {"example_id": example.id, "start": start, "end": end, "text": text[start:end], "label": label, "risk": own}
        | verdict._asdict()
        | {"evidence": check.evidence or None, "wrong_markers": " ".join(check.wrong_markers) or None}
        for (start, end), check, label, own, verdict in zip(
            scored.spans, scored.checks, labels, risks, verdicts, strict=True
        )
    ]
    row = {
        "example_id": example.id,
        "question_key": question_key(example.asked),
        "label": example.label.hallucinated if example.label else None,
        "risk": risk,
        "length": float(len(text)),
        **response_verdict(scored.checks, verdicts)._asdict(),
        "wrong_markers": " ".join(marker for check in scored.checks for marker in check.wrong_markers) or None,
        "warning": None,
        "question": example.question,
        "response": text,
    }
    if scored.signals and scored.classifier:
        row |= scored.signals.baselines | scored.classifier.baselines(scored.signals)
        if row["verdict"] == REFUSAL:
            row["label_free_score"] = 0.0
        elif scored.classifier.familiar:
            row["warning"] = scored.classifier.familiar.warning_for(example)
    return row, sentences


def _risks(scored: Scored, precision: float) -> tuple[float, list[float], bool | None]:
    """The response's risk, its statements', and whether the first reaches the threshold, if there is one."""
    if not (scored.signals and scored.classifier):  # nothing supports a claim that has no passages
        risks = [float(bool(check.claim)) for check in scored.checks]
        return max(risks), risks, True
    risk, risks = scored.classifier.risks(scored.signals)
    threshold = threshold_for(scored.classifier.thresholds or (), precision)
    return risk, risks, risk >= threshold.risk if threshold else None


def writer_column(columns: Any) -> str | None:
    by_key: Mapping[str, str] = {column_key(name): name for name in columns}
    return next((by_key[column_key(name)] for name in _WRITERS if column_key(name) in by_key), None)


def _with_writer_rates(responses: pd.DataFrame, writer: str) -> pd.DataFrame:
    """The baseline that knows only who wrote a response: that writer's share of hallucinations in the other folds."""
    labelled = responses.dropna(subset="label")
    writers = labelled[writer].astype(object).fillna("")
    questions = labelled["question_key"].tolist()
    labels = labelled["label"].astype(bool)
    if writers.nunique() < 2 or fold_count(questions, labels.tolist()) < 2:
        return responses
    fold = folds(questions, labels.tolist(), 0)
    rates = pd.Series(np.nan, labelled.index)
    for number in np.unique(fold):
        others = labels[fold != number]
        rates[fold == number] = writers[fold == number].map(others.groupby(writers).mean()).fillna(others.mean())
    return responses.assign(writer_rate=rates)
