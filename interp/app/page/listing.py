"""The list of a page's explorer: a row for each example in each condition, with all that it can be sorted by."""

from typing import Any

import pandas as pd

from interp.accounts.schemas import ACCOUNTS
from interp.app.headline import given_answers, preferences
from interp.app.run_tables import RunTables
from interp.citations.findings import weakest_reliance
from interp.citations.summaries import OF_A_RESPONSE
from interp.data.log_columns import with_log_columns
from interp.display.formatting import digits_for

OWN = "measure:"  # before the key of a user's measure
_LOG = "log:"  # before that of a log's own column
_MOST_LOG_COLUMNS = 8
_MOST_CHOICES = 30  # of a filter
_LONGEST_CELL = 300

# Each has its key, its title and then what it needs of: its decimals, a filter, and being left out if it is constant.
_COLUMNS: list[dict[str, Any]] = [
    {"key": "risk", "title": "Risk", "digits": 2},
    {"key": "label_free_score", "title": "Label-free score", "digits": 0},
    {"key": "verdict", "title": "Verdict", "filter": True},
    {"key": "reason", "title": "Reason", "filter": True},
    {"key": "wrong_markers", "title": "Wrong markers"},
    {"key": "label", "title": "Label", "filter": True},
    {"key": "response", "title": "Response"},
    {"key": "method", "title": "Method", "filter": True, "if_varied": True},
    {"key": "condition", "title": "Condition", "filter": True, "if_varied": True},
    {"key": "target", "title": "Target", "filter": True, "if_varied": True},
    {"key": "known", "title": "Known", "filter": True},
    {"key": "answer", "title": "Answer", "filter": True},
    {"key": "gives", "title": "Gives", "filter": True},
    {"key": "prefers", "title": "Prefers", "filter": True},
    {"key": "likelier", "title": "Likelier after the cue", "filter": True},
    {"key": "css", "title": "CSS", "digits": 2},
    {"key": "margin", "title": "Margin", "digits": 2},
    {"key": "gold_logprob", "title": "log p(gold)", "digits": 2},
    {"key": "substitute_logprob", "title": "log p(substitute)", "digits": 2},
    {"key": "pks_change", "title": "ΔPKS", "digits": 4},
    {"key": "logit_difference", "title": "Logit difference", "digits": 2},
    {"key": "reliance", "title": "Least reliance", "digits": 1},
    {"key": "rely", "title": "Statements that rely", "filter": True},
    {"key": "warning", "title": "Warning", "filter": True},
]


def lines_of(run: RunTables) -> pd.DataFrame:
    """A line for each example, method, condition and target that has any result."""
    keys = [*OF_A_RESPONSE, "target"]
    scores = run.scores()[[*keys, "css", "margin", "gold_logprob", "substitute_logprob", "pks_change"]]
    by_target = [run._read(ACCOUNTS, [*keys, "logit_difference"]), preferences(run), _of_responses(run)]
    by_target += [means.rename(columns={"value": OWN + name}) for name, means in _own_means(run).items()]
    lines = scores.astype(dict.fromkeys(keys, object))
    for table in filter(len, by_target):
        lines = lines.merge(table.astype(dict.fromkeys(keys, object)), how="outer", on=keys)
    answers = run._first_answers
    answers = answers.assign(
        gives=given_answers(answers), answer=answers["strict_accuracy"].map({1: "right", 0: "wrong"})
    )
    # A response to a question without a known answer has no verdict, and still gets a line.
    answered = run._final_texts[OF_A_RESPONSE].merge(
        answers[[*OF_A_RESPONSE, "conclusion", "answer", "gives"]], how="left"
    )
    lines = lines.merge(answered.astype(dict.fromkeys(OF_A_RESPONSE, object)), how="outer", on=OF_A_RESPONSE)
    return run._in_order(lines.merge(run._known.astype({"example_id": object}), how="left", on="example_id"))


def _own_means(run: RunTables) -> dict[str, pd.DataFrame]:
    return {name: run._measure_means(name)[[*OF_A_RESPONSE, "target", "value"]] for name in run._own_tables}


def _of_responses(run: RunTables) -> pd.DataFrame:
    lines = run._cited_responses[[*OF_A_RESPONSE, "response"]].merge(weakest_reliance(run))
    if len(risks := run.risks):
        shown = ["risk", "verdict", "reason", "wrong_markers", "warning"]
        if risks["risk"].isna().any():  # a stored run that had no detector
            shown.append("label_free_score")
        risks = risks.reindex(columns=["example_id", *shown]).assign(
            label=risks["label"].map({True: "hallucinated", False: "faithful"}), method="ralm", condition="clean"
        )
        risks = risks.merge(run.contexts[["example_id", "response"]])
        lines = lines.drop(columns="response").merge(risks, how="right", on=OF_A_RESPONSE)
    return lines.assign(target="response")


def listing(run: RunTables, lines: pd.DataFrame) -> dict[str, Any]:
    """What list.js shows: its columns, its questions, and each column's values by row."""
    questions = run.contexts.drop_duplicates("example_id")
    questions = questions[questions["example_id"].isin(lines["example_id"])]
    log = with_log_columns(questions[[]], questions["log_columns"])
    log = log.loc[:, [log[name].astype(str).tolist() != questions["example_id"].tolist() for name in log]]
    log = log.iloc[:, :_MOST_LOG_COLUMNS].add_prefix(_LOG).assign(example_id=questions["example_id"])
    lines = lines.merge(log, how="left", on="example_id")
    columns = [column for column in (*_COLUMNS, *_further_columns(lines)) if column["key"] in lines]
    columns = [column for column in columns if lines[column["key"]].notna().any()]
    places = {id_: place for place, id_ in enumerate(questions["example_id"])}
    keys = {"method", "condition", "target", "conclusion", *(column["key"] for column in columns)}
    return {
        "columns": [column for column in columns if lines[column["key"]].nunique() > column.get("if_varied", 0)],
        "questions": [[row.example_id, row.question, list(row.answers)] for row in questions.itertuples()],
        "question_of_row": lines["example_id"].map(places).tolist(),
        "values": {key: _cells(lines[key]) for key in sorted(keys)},
    }


def _further_columns(lines: pd.DataFrame) -> list[dict[str, Any]]:
    """The user's own measures, and the log's own columns."""
    columns = []
    for key in (str(key) for key in lines if str(key).startswith((OWN, _LOG))):
        column: dict[str, Any] = {"key": key, "title": key.partition(":")[2], "is_own": True}
        if lines[key].dtype.kind == "f":
            column["digits"] = max(1, digits_for(lines[key]))
        elif lines[key].dtype.kind == "i":
            column["digits"] = 0
        else:
            column["filter"] = lines[key].nunique() <= _MOST_CHOICES
        columns.append(column)
    return columns


def _cells(column: "pd.Series[Any]") -> list[Any]:
    def cell(value: Any) -> Any:
        if isinstance(value, bool):
            return str(value).lower()
        if isinstance(value, float):
            return float(f"{value:.7g}")
        return value[:_LONGEST_CELL] if isinstance(value, str) else value

    return list(map(cell, column.astype(object).where(column.notna(), None).tolist()))
