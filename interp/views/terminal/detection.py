"""Printing a detection."""

from collections import Counter
from pathlib import Path
from typing import Any

import pandas as pd

from interp.detection.results import BASELINES, Detection
from interp.views.formatting import counted, interval
from interp.views.tables.text_table import TextTable, why_no_interval
from interp.views.terminal.printing import (
    console,
    plain_table,
    print_json,
    print_lines,
    print_table,
    print_text_table,
    text,
)

_NAMES = {"logprob": "log-probability", "pks": "PKS alone", "pks_minus_ecs": "PKS minus ECS"}
_RISKIEST = 10


def print_detection(detection: Detection, folder: Path, as_json: bool) -> None:
    responses = detection.responses
    aucs = detection.auc()
    sentence_aucs = detection.sentence_auc()
    if as_json:
        print_json(_document(detection, folder, aucs, sentence_aucs))
        return
    out = console()
    labels = responses["label"].dropna()
    questions = responses["question_key"].nunique()
    counts = f"{len(responses):,}, to {counted(questions, 'question')}"
    if len(labels):
        counts += f"; {labels.sum():,} of {len(labels):,} labelled ones are hallucinated"
    skipped = [("Skipped", f"{count:,} ({why})") for why, count in Counter(detection.skipped["reason"]).items()]
    print_lines(out, [("Detector", str(detection.detector)), ("Responses", counts), *skipped])
    if len(labels) and aucs.empty:
        out.print(text("All labels are of one class, so there is no AUC.", "yellow"))
    for table, unit in ((aucs, "responses"), (sentence_aucs, "sentences")):
        print_text_table(out, _auc_table(table, unit, detection.cross_validated))
    if not detection.cross_validated:
        riskiest = plain_table()
        for heading in ("response", "risk", "its riskiest sentence"):
            riskiest.add_column(heading, overflow="fold")
        worst = detection.sentences.sort_values("risk", kind="stable").groupby("example_id")["text"].last()
        for row in responses.nlargest(_RISKIEST, "risk").itertuples():
            riskiest.add_row(text(row.example_id), f"{row.risk:.2f}", text(worst[row.example_id]))
        print_table(out, "The riskiest responses", "A risk is calibrated to the data of the fit.", riskiest)
    out.print(text(f"\nAll risks: {folder / 'risks.parquet'} and sentence_risks.parquet", "bold"), soft_wrap=True)


def _auc_table(table: pd.DataFrame, unit: str, cross_validated: bool) -> TextTable:
    rows = [
        [
            _NAMES.get(row.score, row.score),
            str(row.n),
            interval(row.auc, row.low, row.high, 3),
            interval(row.lead, row.lead_low, row.lead_high, 3, signed=True),
        ]
        for row in table.itertuples()
    ]
    title = f"AUC over {unit}, out of fold" if cross_validated else f"AUC over {unit}"
    note = "95% intervals, from resampling questions." + why_no_interval(table)
    return TextTable(title, note, ["", "n", "AUC", "the detector's lead"], rows)


def _document(detection: Detection, folder: Path, aucs: pd.DataFrame, sentence_aucs: pd.DataFrame) -> dict[str, Any]:
    def records(table: pd.DataFrame) -> list[dict[str, Any]]:
        return table.astype(object).where(table.notna(), None).to_dict("records")

    by_score = {row["score"]: row for row in records(aucs)}
    sentences: dict[str, list[dict[str, Any]]] = {}
    for row in records(detection.sentences):
        sentences.setdefault(row.pop("example_id"), []).append(row)
    return {
        "detector": str(detection.detector),
        "out": str(folder),
        "n": len(detection.responses),
        "cross_validated": detection.cross_validated,
        "auc": by_score.get("detector", {}).get("auc"),
        **{f"auc_{end}": by_score.get("detector", {}).get(end) for end in ("low", "high")},
        **{f"{name}_auc": by_score.get(name, {}).get("auc") for name in BASELINES},
        "aucs": aucs,
        "sentence_aucs": sentence_aucs,
        "responses": [row | {"sentences": sentences[row["example_id"]]} for row in records(detection.responses)],
        "skipped": records(detection.skipped),
    }
