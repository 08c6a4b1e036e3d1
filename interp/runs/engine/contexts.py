"""Storing a plan's contexts, which must agree with those that the folder already holds."""

from interp.runs.engine.plan import Plan
from interp.runs.folder import Row, RunFolder
from interp.runs.identity import another_run
from interp.runs.migrations import has_earlier_contexts

_COMPARED = ("question", "answers", "gold", "substitute", "passages")


def missing_context_rows(plan: Plan, folder: RunFolder) -> dict[str, list[Row]]:
    """The rows to add, by table. Another version of interp may choose other edits from the same settings."""
    table = folder.read("contexts", ["example_id", "condition", "log_columns", "history", "response", *_COMPARED])
    stored = {(row["example_id"], row["condition"]): row for row in table.to_pylist()}
    skipped = folder.keys("skipped", ["example_id", "condition", "method"])
    ineligible = {(example_id, condition) for example_id, condition, method in skipped if method is None}
    missing: dict[str, list[Row]] = {"contexts": [], "skipped": []}
    for table_name, planned in (("contexts", plan.contexts), ("skipped", plan.ineligible)):
        for item in planned:
            key = (item.example_id, item.condition)
            row = item.row()
            if key not in stored and key not in ineligible:
                missing[table_name].append(row)
            elif any(stored.get(key, {}).get(column) != row.get(column) for column in _COMPARED):
                raise another_run(folder.path, _difference(folder, item.example_id))
            elif key in stored and (stored[key]["history"] or [], stored[key]["response"]) != (
                row["history"],
                row["response"],
            ):
                raise another_run(folder.path, f"other earlier turns or another response for example {item.example_id}")
            elif (kept := stored.get(key, {}).get("log_columns")) and row.get("log_columns") not in (None, kept):
                raise another_run(folder.path, f"other cells in the log's own columns for example {item.example_id}")
    return missing


def _difference(folder: RunFolder, example_id: str) -> str:
    difference = f"other passages or another substitute for example {example_id}"
    manifest = folder.manifest()
    if not (manifest and has_earlier_contexts(manifest)):
        return difference
    return f"{difference} (an earlier release read and edited the data)"
