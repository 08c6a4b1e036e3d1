"""The questions that a run left out, and why."""

from collections.abc import Iterator

from interp.display.sections import Section
from interp.display.text_table import TextTable
from interp.runs.results.stored import StoredRun

_MOST_LISTED = 300


def left_out_sections(run: StoredRun) -> Iterator[Section]:
    rows = run.skipped.drop_duplicates(["example_id", "condition", "reason"])
    if rows.empty:
        return
    counts = rows.groupby(["condition", "reason"], sort=False).size()
    by_reason = TextTable(
        "Why questions were left out",
        "A question counts once in each condition that lacks it.",
        ["condition", "reason", "questions"],
        [[condition, reason, str(count)] for (condition, reason), count in counts.items()],
    )
    questions = dict(zip(run.contexts["example_id"], run.contexts["question"], strict=True))
    listed = rows.head(_MOST_LISTED).fillna({"detail": ""}).to_dict("records")
    each = TextTable(
        "Each question that was left out",
        f"The first {_MOST_LISTED} at most. Run.skipped has them all.",
        ["id", "question", "condition", "reason"],
        [
            [
                row["example_id"],
                questions.get(row["example_id"], ""),
                row["condition"],
                f"{row['reason']} ({row['detail']})" if row["detail"] else row["reason"],
            ]
            for row in listed
        ],
    )
    about = (
        "A question is left out of a condition if that cannot be made of it, as when no sound edit exists. "
        "The results above speak only for the others."
    )
    yield Section("left-out", "Questions that were left out", about, [by_reason, each])
