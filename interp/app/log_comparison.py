"""What a comparison of scored logs shows: its finding, and its tables as text."""

from collections.abc import Iterator, Mapping
from typing import Any

from interp.app.comparison_tables import ComparisonTables
from interp.detection.verdicts import UNSUPPORTED
from interp.display.findings import Claim, in_percent
from interp.display.formatting import counted, interval
from interp.display.text_table import TextTable, estimate, why_no_interval

_CHANGES_SHOWN = 200
_LONGEST_TEXT = 300


def log_claims(comparison: ComparisonTables[Any]) -> Iterator[Claim]:
    table = comparison.verdicts()
    unsupported = table[table["verdict"] == UNSUPPORTED].to_dict("records")
    for row in unsupported[1:]:
        first = unsupported[0]
        if row["change_low"] > 0 or row["change_high"] < 0:
            lead = f"A {'larger' if row['change'] > 0 else 'smaller'} share of the responses looks unsupported in"
            lead += f" {row['run']} than in {first['run']}."
        else:
            lead = (
                f"The share of unsupported responses does not clearly differ between {first['run']} and {row['run']}."
            )
        sizes = [f"{in_percent(one)} of {counted(one['n'], 'response')} in {one['run']}" for one in (first, row)]
        evidence = f"It is {sizes[0]}, and {sizes[1]}: a change of {_points(row)} points."
        yield Claim(lead, [evidence, _what_changed(comparison, row["run"]), _of_the_detectors(comparison)])


def _what_changed(comparison: ComparisonTables[Any], name: str) -> str:
    pairs = comparison._paired_responses
    pairs = pairs[pairs["run"] == name]
    if pairs.empty:
        return " The logs share no question."
    was, now = (pairs[column] == UNSUPPORTED for column in ("versus_verdict", "verdict"))
    return (
        f" Of the {counted(len(pairs), 'response')} that both logs have to the same question, "
        f"{(now & ~was).sum():,} became unsupported and {(was & ~now).sum():,} stopped being so."
    )


def _of_the_detectors(comparison: ComparisonTables[Any]) -> str:
    ways = {(run.model_name, run._how_verdicts_were_given.get("threshold")) for run in comparison.runs.values()}
    return " They were judged by different detectors or thresholds, which alone can do that." if len(ways) > 1 else ""


def _points(row: Mapping[Any, Any]) -> str:
    return interval(100 * row["change"], 100 * row["change_low"], 100 * row["change_high"], 1, signed=True)


def verdicts_table(comparison: ComparisonTables[Any]) -> TextTable:
    table = comparison.verdicts()
    records = table.to_dict("records")
    rows = [
        [row["run"], row["verdict"], str(row["count"]), str(row["n"]), estimate(1, 100)(row), _points(row)]
        for row in records
    ]
    selections = [
        {"run": row["run"], **dict(zip(("verdict", "reason"), row["verdict"].split(": "), strict=False))}
        for row in records
    ]
    note = "Each log has all its responses. The 95% intervals come from resampling questions." + why_no_interval(table)
    return TextTable("Verdicts by log", note, ["log", "verdict", "responses", "of", "%", "change"], rows, selections)


def changes_table(comparison: ComparisonTables[Any]) -> TextTable:
    table = comparison.changed_verdicts()
    records = table.head(_CHANGES_SHOWN).fillna("").to_dict("records")
    keys = ("run", "example_id", "question", "versus_verdict", "verdict", "versus_response", "response")
    return TextTable(
        "Responses whose verdict changed",
        f"At most {_CHANGES_SHOWN} of them, with the starts of long texts. Comparison.changed_verdicts() has all.",
        ["log", "id", "question", "was", "is", "earlier response", "response"],
        [[_start_of(str(row[key])) for key in keys] for row in records],
        [{"run": row["run"], "id": row["example_id"]} for row in records],
    )


def _start_of(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"
