"""How risks are shown: their sections of the page, and a detection in a terminal."""

import textwrap
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
from rich.console import Console

from interp.citations.evidence.findings import CONTRADICTED
from interp.citations.text_tables import sources_table
from interp.citations.views import print_citations
from interp.data.notes import listed
from interp.detection.findings import risk_claims
from interp.detection.quality import BASELINES
from interp.detection.results import Detection
from interp.detection.stored import BUNDLED_DETECTOR
from interp.detection.tables import RiskTables
from interp.detection.text_tables import all_tables, rates_table
from interp.display.findings import Claim
from interp.display.formatting import counted, interval
from interp.display.sections import Section
from interp.display.terminal import (
    console,
    plain_table,
    print_claims,
    print_json,
    print_lines,
    print_short_table,
    print_table,
    print_text_table,
    text,
)
from interp.display.text_table import TextTable

_RISKIEST = 10
_RISKIEST_ON_A_SCREEN = 3
_LONGEST_EVIDENCE = 200  # characters


def print_detection(
    detection: Detection,
    folder: Path,
    as_json: bool,
    run: Any = None,
    *,
    with_citations: bool = False,
    with_details: bool = False,
) -> None:
    """`run` is the `Run` of what `detect score` gives, whose page is then written too."""
    out = console(stderr=as_json)
    if as_json:
        print_json(_document(detection, folder) | ({"citations": run.citations} if run and with_citations else {}))
    else:
        _print_header(out, detection)
        tables = all_tables(detection.responses, detection.sentences, cross_validated=detection.cross_validated)
        if with_details:
            for table in tables:
                print_text_table(out, table)
        elif not run:
            _print_quality(out, detection, tables)
        if run:
            _print_riskiest(out, detection, run, _RISKIEST if with_details else _RISKIEST_ON_A_SCREEN)
        if run and with_citations:
            print_citations(out, run)
        out.print(text(f"\nAll risks: {folder / 'risks.parquet'} and sentence_risks.parquet", "bold"), soft_wrap=True)
    if run:
        out.print(text(f"Page: {run.write_report()}", "bold"), soft_wrap=True)


def _print_header(out: Console, detection: Detection) -> None:
    responses = detection.responses
    labels = responses["label"].dropna()
    counts = f"{len(responses):,}, to {counted(responses['question_key'].nunique(), 'question')}"
    if len(labels):
        counts += f"; {labels.sum():,} of {len(labels):,} labelled ones are hallucinated"
    detector = str(detection.detector)
    if detection.detector == BUNDLED_DETECTOR.absolute():
        detector = "the bundled one, fitted on English responses that RAGTruth's annotators labelled"
    skipped = [("Skipped", f"{count:,} ({why})") for why, count in Counter(detection.skipped["reason"]).items()]
    print_lines(out, [("Detector", detector), ("Responses", counts), *skipped])
    if labels.nunique() == 1:
        out.print(text("All labels are of one class, so there is no AUC.", "yellow"))


def _print_quality(out: Console, detection: Detection, tables: list[TextTable]) -> None:
    """Of a fit, whose labels are of both kinds."""
    own = detection.auc().set_index("score").loc["detector"]
    chance = interval(own["auc"], own["low"], own["high"], 3)
    lead = f"On questions that it has not seen, the detector has an AUC of {chance}."
    print_claims(out, [Claim(lead, ["That is the chance that it ranks a hallucinated response above a faithful one."])])
    print_short_table(out, tables[0])


def _print_riskiest(out: Console, detection: Detection, run: RiskTables, count: int) -> None:
    print_claims(out, risk_claims(run))
    sentences = detection.sentences
    ranked = sentences.assign(is_flagged=sentences["reason"].notna(), is_worse=sentences["reason"] == CONTRADICTED)
    ranked = ranked.sort_values(["is_worse", "is_flagged", "risk"], kind="stable")
    worst = ranked.drop_duplicates("example_id", keep="last").set_index("example_id")
    table = plain_table()
    for heading in ("id", "risk", "verdict", "its riskiest sentence", "evidence"):
        table.add_column(heading, overflow="fold")
    for row in detection.responses.nlargest(count, "risk").to_dict("records"):
        sentence = worst.loc[row["example_id"]]
        verdict = ", ".join(row[name] for name in ("verdict", "reason") if pd.notna(row[name]))
        evidence = sentence["evidence"] if sentence["is_flagged"] and pd.notna(sentence["evidence"]) else ""
        shown = text(textwrap.shorten(evidence, _LONGEST_EVIDENCE), "dim")
        table.add_row(text(row["example_id"]), f"{row['risk']:.2f}", verdict, text(sentence["text"]), shown)
    print_table(out, "The riskiest responses", "A risk is calibrated to the data of the fit.", table)
    marked = detection.responses.dropna(subset="wrong_markers")
    if len(marked):
        places = listed([f"{row.wrong_markers} in {row.example_id}" for row in marked.itertuples()])
        out.print(text(f"These citation markers point at no passage that carries their statement: {places}.", "yellow"))


def _document(detection: Detection, folder: Path) -> dict[str, Any]:
    def records(table: pd.DataFrame) -> list[dict[str, Any]]:
        return table.astype(object).where(table.notna(), None).to_dict("records")

    aucs = detection.auc()
    by_score = {row["score"]: row for row in records(aucs)}
    sentences: dict[str, list[dict[str, Any]]] = {}
    for row in records(detection.sentences):
        sentences.setdefault(row.pop("example_id"), []).append(row)
    responses = detection.responses.rename(columns={"sentences": "log_sentences"})
    return {
        "detector": str(detection.detector),
        "out": str(folder),
        "n": len(responses),
        "cross_validated": detection.cross_validated,
        "auc": by_score.get("detector", {}).get("auc"),
        **{f"auc_{end}": by_score.get("detector", {}).get(end) for end in ("low", "high")},
        "average_precision": by_score.get("detector", {}).get("average_precision"),
        **{f"{name}_auc": by_score.get(name, {}).get("auc") for name in BASELINES},
        "aucs": aucs,
        "sentence_aucs": detection.sentence_auc(),
        "calibration": detection.calibration(),
        "verdict_quality": detection.verdict_quality(),
        "responses": [row | {"sentences": sentences[row["example_id"]]} for row in records(responses)],
        "skipped": records(detection.skipped),
    }


def response_sections(run: RiskTables) -> Iterator[Section]:
    if tables := [table for table in (rates_table(run.risks), sources_table(run)) if table.rows]:
        yield Section("responses", "The responses in all", "Each statement was checked against its passages.", tables)
    if tables := all_tables(run.risks, run.sentence_risks):
        about = "The data labels some responses as hallucinated, so the risks can be set against those labels."
        yield Section("detection", "Risks against labels", about, tables)
