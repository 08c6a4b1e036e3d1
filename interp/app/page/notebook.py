"""Citations for a notebook, which may run no script. Its style sheet alone lights a statement's sources."""

import uuid
from typing import Any

import pandas as pd

from interp.app.run_tables import RunTables
from interp.citations.statement_notes import StatementNote, notes_on
from interp.citations.summaries import OF_A_RESPONSE

_RESPONSES_SHOWN = 3


def lit_responses(run: RunTables) -> list[dict[str, Any]]:
    """The first few responses, or the riskiest. Each source has its share of the best score, for each statement."""
    responses = run._cited_responses
    if len(run.risks) and len(responses):
        score = "label_free_score" if run.risks["risk"].isna().any() else "risk"
        riskiest = run.risks.sort_values(score, ascending=False, kind="stable")
        responses = riskiest[["example_id"]].merge(responses)
    return [_lit(run, response) for response in responses.head(_RESPONSES_SHOWN).to_dict("records")]


def _lit(run: RunTables, response: dict[Any, Any]) -> dict[str, Any]:
    keys = pd.DataFrame([{key: response[key] for key in OF_A_RESPONSE}])
    rows = run.only([response["example_id"]])._carrying.merge(keys)
    rows = rows.assign(score=rows["score"].where(rows["carries"], 0))
    risks = run.sentence_risks[run.sentence_risks["example_id"] == response["example_id"]]
    notes = notes_on(run.evidence.merge(keys).to_dict("records"), risks.to_dict("records"))
    statements = rows.drop_duplicates("statement_number")
    remarks = [notes.get(start, StatementNote()).remarks for start in statements["statement_start"]]
    best = rows.groupby("statement_number")["score"].transform("max")
    rows = rows.assign(share=(rows["score"] / best).where((rows["score"] > 0), 0).round(2))
    passages = run.contexts.merge(rows[["example_id", "condition"]].head(1))["passages"].iloc[0]
    sources: list[list[dict[str, Any]]] = [[] for _ in passages]
    for _, own in rows.groupby(["passage", "source_start"]):
        sources[own["passage"].iloc[0]].append({"text": own["source"].iloc[0], "shares": own["share"].tolist()})
    return {
        "name": f"interp-{uuid.uuid4().hex}",  # a notebook may show one response twice
        "title": f"{response['example_id']}: {response['question']}",
        "statements": statements[["statement", "reliance"]].assign(remarks=remarks).to_dict("records"),
        "passages": [
            {"title": passage["title"], "sources": own} for passage, own in zip(passages, sources, strict=True)
        ],
    }
