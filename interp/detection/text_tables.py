"""How well a detector agrees with labels, as text for the terminal and the page."""

import pandas as pd

from interp.detection import quality
from interp.detection.scoring import writer_column
from interp.display.formatting import interval, number
from interp.display.text_table import TextTable, estimate, why_no_interval

_NAMES = {
    "logprob": "log-probability",
    "pks": "PKS alone",
    "pks_minus_ecs": "PKS minus ECS",
    "novel_words": "words that no passage has",
    "entailment": "entailment alone",
    "text_alone": "without the reading model",
    "label_free_score": "label-free score",
    "writer_rate": "the writer alone",
}
_RESAMPLED = "95% intervals, from resampling questions."
_MOST_WRITERS = 20
_percent = estimate(1, 100)


def all_tables(responses: pd.DataFrame, sentences: pd.DataFrame, *, cross_validated: bool = False) -> list[TextTable]:
    """None has rows unless the responses have labels of both kinds."""
    if responses["label"].nunique() < 2:
        return []
    suffix = ", out of fold" if cross_validated else ""
    return [
        _auc_table(quality.response_aucs(responses), f"AUC over responses{suffix}"),
        _writers_table(responses),
        _auc_table(quality.sentence_aucs(responses, sentences), f"AUC over sentences{suffix}"),
        _calibration_table(responses),
        _verdicts_table(responses),
    ]


def rates_table(responses: pd.DataFrame) -> TextTable:
    """It needs no labels."""
    table = quality.verdict_rates(responses)
    rows = [[row["verdict"], str(row["count"]), str(row["n"]), _percent(row)] for row in table.to_dict("records")]
    note = f"These are the detector's verdicts, and no labels. {_RESAMPLED}{why_no_interval(table)}"
    return TextTable("Responses by verdict", note, ["verdict", "responses", "of", "%"], rows)


def _auc_table(table: pd.DataFrame, title: str) -> TextTable:
    rows = [
        [
            _NAMES.get(row.score, row.score),
            str(row.n),
            interval(row.auc, row.low, row.high, 3),
            interval(row.lead, row.lead_low, row.lead_high, 3, signed=True),
            interval(row.average_precision, row.average_precision_low, row.average_precision_high, 3),
        ]
        for row in table.itertuples()
    ]
    chance = f" By chance, average precision is {table['hallucinated'][0] / table['n'][0]:.3f}." if rows else ""
    columns = ["score", "n", "AUC", "the detector's lead", "average precision"]
    return TextTable(title, _RESAMPLED + chance + why_no_interval(table), columns, rows)


def _writers_table(responses: pd.DataFrame) -> TextTable:
    writer = writer_column(responses.columns) if "writer_rate" in responses else None
    rows = []
    note = ""
    if writer and responses[writer].nunique() <= _MOST_WRITERS:
        score = "risk" if responses["risk"].notna().all() else "label_free_score"
        shown = responses[["question_key", "label", "logprob", "length", writer]].assign(risk=responses[score])
        table = quality.response_aucs(shown, writer)
        note = why_no_interval(table)
        for name, own in table.groupby(writer, sort=False, dropna=False):
            first, length = (own[own["score"] == one].iloc[0] for one in ("detector", "length"))
            aucs = (interval(row["auc"], row["low"], row["high"], 3) for row in (first, length))
            rows.append([str(name), str(first["n"]), str(first["hallucinated"]), *aucs])
    note = f"Here, knowing who wrote a response is of no help. A writer with one label is left out. {_RESAMPLED}{note}"
    return TextTable("AUC within each writer", note, ["writer", "n", "hallucinated", "AUC", "length's AUC"], rows)


def _calibration_table(responses: pd.DataFrame) -> TextTable:
    table = quality.calibration(responses)
    rows = [
        [f"{row['from']:g} to {row['to']:g}", str(row["n"]), number(row["risk"] * 100, 1), _percent(row)]
        for row in table.to_dict("records")
    ]
    note = f"If the risks are calibrated, the last two columns agree. {_RESAMPLED}{why_no_interval(table)}"
    return TextTable("Calibration (%)", note, ["risk", "n", "mean risk", "hallucinated"], rows)


def _verdicts_table(responses: pd.DataFrame) -> TextTable:
    table = quality.verdict_quality(responses)
    rows = [[row["measure"], str(row["n"]), _percent(row)] for row in table.to_dict("records")]
    note = f"Of the verdict unsupported. {_RESAMPLED}{why_no_interval(table)}"
    return TextTable("Verdicts (%)", note, ["measure", "n", "%"], rows)
