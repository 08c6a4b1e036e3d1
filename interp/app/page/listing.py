"""The list of a page's explorer: a row for each example in each condition, with all that it can be sorted by."""

from typing import Any

import pandas as pd

from interp.accounts.schemas import ACCOUNTS
from interp.app.headline import given_answers, preferences
from interp.app.run_tables import RunTables
from interp.citations.findings import weakest_reliance
from interp.citations.summaries import OF_A_RESPONSE
from interp.data.conditions.context import false_aliases_of
from interp.data.log_columns import with_log_columns
from interp.display.formatting import digits_for
from interp.runs.results.pairs import BASELINE, with_baselines

OWN = "measure:"  # before the key of a user's measure
_LOG = "log:"  # before that of a log's own column
_LOG_COLUMNS_SHOWN = 8  # the others can be searched and saved
_MOST_CHOICES = 30  # of a filter
_LARGEST_EXACT = 2**53  # whole number of JavaScript's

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
    {"key": "moved", "title": "Moved by the edit", "digits": 2},
    {"key": "reliance", "title": "Least reliance", "digits": 1},
    {"key": "rely", "title": "Statements that rely", "filter": True},
    {"key": "warning", "title": "Warning", "filter": True},
]


def lines_of(run: RunTables) -> pd.DataFrame:
    """A line for each example, method, condition and target that has any result."""
    keys = [*OF_A_RESPONSE, "target"]
    scores = run.scores()[[*keys, "css", "margin", "gold_logprob", "substitute_logprob", "pks_change"]]
    by_target = [_of_accounts(run), preferences(run), _of_responses(run)]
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


def _of_accounts(run: RunTables) -> pd.DataFrame:
    """`moved` is how far the edit took the logit difference towards the false answer."""
    keys = [*OF_A_RESPONSE, "target"]
    rows = run._read(ACCOUNTS, [*keys, "logit_difference"])
    if rows.empty:
        return rows
    paired = with_baselines(rows.merge(run.contexts[["example_id", "condition", "baseline"]]), ["method", "target"])
    moved = paired[keys].assign(moved=paired["logit_difference" + BASELINE] - paired["logit_difference"])
    return rows.merge(moved, how="left")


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
    log = log.add_prefix(_LOG)
    ids = questions["example_id"].tolist()
    telling = [key for key in log if log[key].notna().any() and log[key].astype(str).tolist() != ids]
    hidden = set(log) - set(telling[:_LOG_COLUMNS_SHOWN])
    lines = lines.merge(log.assign(example_id=ids), how="left", on="example_id").merge(_false_answers(run), how="left")
    columns = [column for column in _COLUMNS if column["key"] in lines and lines[column["key"]].notna().any()]
    columns = [column for column in columns if lines[column["key"]].nunique() > column.get("if_varied", 0)]
    columns += [column | {"is_hidden": column["key"] in hidden} for column in _further_columns(lines)]
    places = {id_: place for place, id_ in enumerate(questions["example_id"])}
    keys = {"method", "condition", "target", "conclusion", "false_answers", *(column["key"] for column in columns)}
    return {
        "columns": columns,
        "questions": [[row.example_id, row.question, list(row.answers)] for row in questions.itertuples()],
        "question_of_row": lines["example_id"].map(places).tolist(),
        "values": {key: _cells(lines[key]) for key in sorted(keys)},
    }


def _false_answers(run: RunTables) -> pd.DataFrame:
    """Those that each context's passages state, for the search to find."""
    stating = run.contexts[run.contexts["condition"].isin(run._counterfactual)]
    names = ["\n".join(false_aliases_of(row)) for row in stating.to_dict("records")]
    keys = stating[["example_id", "condition"]].astype(object)
    return keys.assign(false_answers=pd.Series(names, keys.index, dtype=object))


def _further_columns(lines: pd.DataFrame) -> list[dict[str, Any]]:
    """The user's own measures, and the log's own columns."""
    columns = []
    for key in (str(key) for key in lines if str(key).startswith((OWN, _LOG))):
        column: dict[str, Any] = {"key": key, "title": key.partition(":")[2], "is_own": True}
        if lines[key].dtype.kind == "f":
            column["digits"] = max(1, digits_for(lines[key]))
        elif lines[key].dtype.kind == "i":
            column["digits"] = 0
        column["filter"] = (
            key.startswith(_LOG) and lines[key].dtype.kind != "f" and lines[key].nunique() <= _MOST_CHOICES
        )
        columns.append(column)
    return columns


def _cells(column: "pd.Series[Any]") -> list[Any]:
    def cell(value: Any) -> Any:
        if isinstance(value, bool):
            return str(value).lower()
        return str(value) if isinstance(value, int) and abs(value) > _LARGEST_EXACT else value

    return list(map(cell, column.astype(object).where(column.notna(), None).tolist()))
