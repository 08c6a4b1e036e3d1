"""How well risks and verdicts agree with labels. Intervals come from resampling questions."""

import numpy as np
import pandas as pd

from interp.core import statistics
from interp.core.errors import unknown_name
from interp.core.statistics.paired import ESTIMATE
from interp.core.statistics.ranking import average_precisions, compared_aucs
from interp.detection.verdicts import REFUSAL, SUPPORTED, UNSUPPORTED

BASELINES = (
    "length",
    "logprob",
    "pks",
    "pks_minus_ecs",
    "novel_words",
    "entailment",
    "label_free_score",
    "writer_rate",
    "text_alone",
)
_AUC_COLUMNS = ["score", "n", "auc", "low", "high", "lead", "lead_low", "lead_high", "interval_note"]
_PRECISION_COLUMNS = ["average_precision", "average_precision_low", "average_precision_high", "hallucinated"]
_RISK_EDGES = (0, 0.1, 0.3, 0.5, 0.7, 1)


def _labelled(responses: pd.DataFrame) -> pd.DataFrame:
    """Without those that have no passages, whose risk follows from a rule and has no baseline."""
    return responses.dropna(subset=["label", "logprob"])


def response_aucs(responses: pd.DataFrame, by: str | None = None) -> pd.DataFrame:
    scores = ["risk", *(name for name in BASELINES if name in responses)]
    labelled = _labelled(responses)
    if by is None:
        return _aucs(labelled, scores)
    if by not in responses:
        raise unknown_name("column", by, responses.columns)
    # Within one writer, the writer's rate is a constant but for its folds.
    scores = [name for name in scores if name != "writer_rate"]
    tables = [_aucs(rows, scores).assign(**{by: value}) for value, rows in labelled.groupby(by, dropna=False)]
    table = pd.concat([one for one in tables if len(one)] or [_aucs(labelled.iloc[:0], scores).assign(**{by: None})])
    return table[[by, *table.columns.drop(by)]].reset_index(drop=True)


def sentence_aucs(responses: pd.DataFrame, sentences: pd.DataFrame) -> pd.DataFrame:
    """Empty unless every labelled response says which of its sentences are hallucinated."""
    labelled = _labelled(responses)
    rows = sentences.merge(labelled[["example_id", "question_key"]])
    rows = rows.assign(length=rows["end"] - rows["start"])
    return _aucs(rows if rows["label"].notna().all() else rows.iloc[:0], ["risk", "length"])


def _aucs(rows: pd.DataFrame, scores: list[str]) -> pd.DataFrame:
    names = [name for name in scores if rows[name].notna().all()]
    arguments = rows[names].to_numpy(float), rows["label"].to_numpy(bool), rows["question_key"]
    table = []
    if names:
        found = zip(names, compared_aucs(*arguments), average_precisions(*arguments), strict=False)
        for name, (own, lead), precision in found:
            shown_lead = lead if "risk" in names else statistics.Estimate(own.n)
            table.append(
                [
                    *("detector" if name == "risk" else name, own.n, own.mean, own.low, own.high),
                    *(shown_lead.mean, shown_lead.low, shown_lead.high, own.interval_note or shown_lead.interval_note),
                    *(precision.mean, precision.low, precision.high, int(rows["label"].sum())),
                ]
            )
    return pd.DataFrame(table, columns=[*_AUC_COLUMNS, *_PRECISION_COLUMNS])


def calibration(responses: pd.DataFrame) -> pd.DataFrame:
    labelled = _labelled(responses).dropna(subset="risk")
    rows = []
    bands = np.digitize(labelled["risk"], _RISK_EDGES[1:-1])
    for band, own in labelled.groupby(bands):
        edges = {"from": _RISK_EDGES[int(str(band))], "to": _RISK_EDGES[int(str(band)) + 1]}
        rows.append(edges | {"risk": own["risk"].mean()} | vars(_share(own, own["label"])))
    return pd.DataFrame(rows, columns=["from", "to", "risk", *ESTIMATE])


def verdict_quality(responses: pd.DataFrame) -> pd.DataFrame:
    labelled = responses.reindex(columns=["question_key", "label", "verdict"]).dropna()
    rows = []
    if len(labelled) and len(labelled) == responses["label"].notna().sum():
        flagged = labelled[labelled["verdict"] == UNSUPPORTED]
        hallucinated = labelled[labelled["label"].astype(bool)]
        rows.append({"measure": "precision"} | vars(_share(flagged, flagged["label"])))
        rows.append({"measure": "recall"} | vars(_share(hallucinated, hallucinated["verdict"] == UNSUPPORTED)))
    return pd.DataFrame(rows, columns=["measure", *ESTIMATE])


def verdict_outcomes(responses: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, "pd.Series[bool]"]]:
    """The responses that have a verdict; and which of them have each verdict, and each reason for being unsupported."""
    judged = responses.reindex(columns=["question_key", "verdict", "reason"]).dropna(subset="verdict")
    outcomes = {verdict: judged["verdict"] == verdict for verdict in (SUPPORTED, REFUSAL, UNSUPPORTED)}
    reasons = sorted(judged["reason"].dropna().unique())
    outcomes |= {f"{UNSUPPORTED}: {reason}": judged["reason"] == reason for reason in reasons}
    return judged, outcomes


def verdict_rates(responses: pd.DataFrame) -> pd.DataFrame:
    """The share of responses with each verdict, and with each reason for being unsupported."""
    judged, outcomes = verdict_outcomes(responses)
    rows = [{"verdict": name, "count": own.sum()} | vars(_share(judged, own)) for name, own in outcomes.items()]
    return pd.DataFrame(rows if len(judged) else [], columns=["verdict", "count", *ESTIMATE])


def _share(rows: pd.DataFrame, outcomes: "pd.Series[bool]") -> statistics.Estimate:
    """The responses to one question are not independent."""
    by_question = outcomes.astype(float).groupby(rows["question_key"]).agg(["sum", "size"]).to_numpy()
    if not len(by_question):
        return statistics.Estimate(0)
    (found,) = statistics.bootstrap(len(by_question), lambda drawn: [np.divide(*by_question[drawn].sum(0))])
    return statistics.Estimate(len(rows), found.mean, found.low, found.high, found.interval_note)
