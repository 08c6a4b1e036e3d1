"""The risks of a set of responses and, with labels, how well they rank."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from interp.detection.classifier import Classifier
from interp.detection.signals import Response
from interp.metrics.ranking import compared_aucs

BASELINES = ("length", "logprob", "pks", "pks_minus_ecs")


@dataclass(frozen=True)
class Detection:
    """From `fit_detector`, whose risks are out of fold, or from `detect`. It can stand for its detector's path."""

    detector: Path
    responses: pd.DataFrame  # example_id, question_key, label, risk and the baselines' scores
    sentences: pd.DataFrame  # example_id, start, end, text, label, risk
    skipped: pd.DataFrame
    cross_validated: bool

    def __fspath__(self) -> str:
        return str(self.detector)

    def __repr__(self) -> str:
        return f"Detection({str(self.detector)!r}: {len(self.responses):,} responses)"

    def auc(self) -> pd.DataFrame:
        """Give the AUC, from 0 to 1: the chance that a hallucinated response outranks a faithful one.

        Returns:
            One row for the detector and one for each baseline, with the detector's lead over it.
            It is empty unless both labels occur.
        """
        return _aucs(self.responses, ["risk", *(name for name in BASELINES if name in self.responses)])

    def sentence_auc(self) -> pd.DataFrame:
        """Give the AUC over sentences, from 0 to 1.

        Returns:
            The rows of `auc`. It is empty unless the labels have spans.
        """
        rows = self.sentences.merge(self.responses[["example_id", "question_key"]])
        placed = self.responses["label"].isna() | self.responses["example_id"].isin(
            rows.dropna(subset="label")["example_id"]
        )
        return _aucs(
            rows.assign(length=rows["end"] - rows["start"]).iloc[: None if placed.all() else 0], ["risk", "length"]
        )


def _aucs(rows: pd.DataFrame, scores: list[str]) -> pd.DataFrame:
    labelled = rows.dropna(subset="label")
    names = [name for name in scores if labelled[name].notna().all()]
    found = compared_aucs(labelled[names].to_numpy(float), labelled["label"].to_numpy(bool), labelled["question_key"])
    table = [
        {
            "score": name.replace("risk", "detector"),
            **{"n": own.n, "auc": own.mean, "low": own.low, "high": own.high},
            **{"lead": lead.mean, "lead_low": lead.low, "lead_high": lead.high},
            "interval_note": own.interval_note or lead.interval_note,
        }
        for name, (own, lead) in zip(names, found, strict=False)
    ]
    return pd.DataFrame(
        table, columns=["score", "n", "auc", "low", "high", "lead", "lead_low", "lead_high", "interval_note"]
    )


def risk_tables(scored: Sequence[tuple[Response, Classifier]]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Of the responses, and of their sentences."""
    responses, sentences = [], []
    for response, classifier in scored:
        (risk, risks), example = classifier.risks(response), response.example
        own = {"example_id": example.id, "question_key": response.question, "label": response.label, "risk": risk}
        responses.append(own | classifier.baselines(response))
        labels: Sequence[bool | None] = response.sentence_labels or [None] * len(risks)
        sentences += [
            [example.id, start, end, (example.response or "")[start:end], label, value]
            for (start, end), label, value in zip(response.spans, labels, risks, strict=True)
        ]
    columns = ["example_id", "start", "end", "text", "label", "risk"]
    tables = pd.DataFrame(responses), pd.DataFrame(sentences, columns=columns)
    return tables[0].astype({"label": "boolean"}), tables[1].astype({"label": "boolean"})
