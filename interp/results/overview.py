"""What was run on what: the header of the terminal's output and of the page."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from interp.conditions.names import CLEAN
from interp.interventions import Interventions
from interp.metrics import statistics


def eligibility(contexts: pd.DataFrame, skipped: pd.DataFrame, conditions: Sequence[str]) -> pd.DataFrame:
    """Per condition: how many examples are eligible, why the others are not, and the flags on them."""
    rows = []
    for condition in conditions:
        built = contexts[contexts["condition"] == condition]
        left_out = skipped[skipped["condition"] == condition]
        failed = left_out[left_out["method"].notna()].drop_duplicates(["example_id", "reason"])
        rows.append(
            {
                "condition": condition,
                "eligible": len(built),
                "ineligible": dict(Counter(left_out.loc[left_out["method"].isna(), "reason"]).most_common()),
                "skipped": dict(Counter(failed["reason"]).most_common()),
                "flags": dict(Counter(flag for flags in built["flags"] for flag in flags).most_common()),
            }
        )
    return pd.DataFrame(rows, columns=["condition", "eligible", "ineligible", "skipped", "flags"])


def unfinished(
    contexts: pd.DataFrame, skipped: pd.DataFrame, by_table: Mapping[str, pd.DataFrame], responses: pd.DataFrame
) -> int:
    """A begun method and target is owed for every context that a table is about; a response, for its condition's."""
    answered = pd.concat([responses, skipped[skipped["target"].isna()]])[["method", "condition"]].dropna()
    per_condition = Counter(contexts["condition"])
    owed = sum(per_condition[condition] for condition in answered.drop_duplicates()["condition"])
    done = len(answered)
    for table, rows in by_table.items():
        left_out = skipped[skipped["analysis"].fillna("probes") == table]
        begun = pd.concat([rows, left_out])[["method", "target", "condition"]].dropna()
        about = {"probes": contexts, "patches": contexts.dropna(subset="baseline")}.get(table)
        about = contexts[contexts["passages"].map(len) > 0] if about is None else about
        owed += len(about) * len(begun.drop_duplicates(["method", "target"]))
        done += len(begun)
    return owed - done if done else len(contexts)


def recall(contexts: pd.DataFrame, skipped: pd.DataFrame) -> statistics.Estimate:
    """recall@k: the share of questions with a supporting passage. One without any passage is a miss."""
    clean = contexts[(contexts["condition"] == CLEAN) & (contexts["answers"].map(len) > 0)]
    without_passages = ((skipped["condition"] == CLEAN) & skipped["method"].isna()).sum()
    return statistics.share([*clean["supported"], *[False] * without_passages])


def header(
    manifest: Mapping[str, Any], contexts: pd.DataFrame, skipped: pd.DataFrame, conditions: Sequence[str]
) -> list[tuple[str, str]]:
    """Labelled lines of plain text."""
    data = manifest["data"]
    settings = manifest["settings"]
    lines = _model_lines(manifest, contexts) if "model" in manifest else []
    lines.append(("Data", data["name"] + f", from {data['source']}" * (data["source"] != data["name"])))
    if renamed := [f"{field}={column}" for field, column in data["columns"].items() if column not in (field, "ctxs")]:
        lines.append(("Fields", ", ".join(renamed)))
    sampled = len({*contexts["example_id"], *skipped["example_id"]})
    sample = f"all {sampled:,}"
    if (
        manifest.get("seeds", {}).get("source") == "held out"
        and sampled + len(manifest["seeds"]["ids"]) == data["questions"]
    ):
        sample += " besides the seeds"
    elif sampled < data["questions"]:
        sample = f"a sample of {sampled:,} out of {data['questions']:,} (seed {settings['seed']}; --limit changes it)"
    lines.append(("Questions", sample))
    passages = f"top {data['top_k']} " + (
        f"by {settings['retriever'] or data['retriever']}" if data["retriever"] else "of the file's own"
    )
    if (found := recall(contexts, skipped)).n:
        passages += f"; recall@{data['top_k']} {found.mean:.1%} [{found.low:.1%}, {found.high:.1%}]"
    lines.append(("Passages", passages))
    if seeds := manifest.get("seeds"):
        lines.append(("Seeds", f"{', '.join(seeds['ids'])} ({seeds['source']})"))
    for row in eligibility(contexts, skipped, conditions).itertuples():
        parts = [f"{row.eligible:,} eligible"]
        for title, counts in (("not eligible", row.ineligible), ("skipped", row.skipped), ("flagged", row.flags)):
            if counts:
                parts.append(f"{title}: " + ", ".join(f"{count:,} ({reason})" for reason, count in counts.items()))
        lines.append((row.condition, "; ".join(parts)))
    return lines


def _model_lines(manifest: Mapping[str, Any], contexts: pd.DataFrame) -> list[tuple[str, str]]:
    model = manifest["model"]
    served = manifest.get("generation", {}).get("served_model")
    revision = f" at {model['revision'][:8]}" if model["revision"] else ""
    precision = f"{model['quantization']} weights and " * bool(model["quantization"])
    place = f", {precision}{model['dtype']} on {model['device']}" if model["dtype"] else ""
    lines = [
        ("Model", f"{model['id']}{revision}, {model['layers']} layers{place}" + f"; served as {served}" * bool(served))
    ]
    if model["hooks"]:
        lines.append(("Hooks", ", ".join(model["hooks"][:5]) + ", ..." * (len(model["hooks"]) > 5)))
    if adapter := manifest.get("adapter"):
        seen = len(set(adapter["trained_on"] or ()) & set(contexts["example_id"]))
        lines.append(("Adapter", adapter["path"] + f"; it was trained on {seen:,} of these questions" * bool(seen)))
    if interventions := Interventions.of(manifest["settings"]):
        lines.append(("Interventions", str(interventions)))
    return lines
