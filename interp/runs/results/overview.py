"""What was run on what: the header of the terminal's output and of the page."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from interp.core import statistics
from interp.data.conditions.names import CLEAN, CONTROL, COUNTERFACTUAL
from interp.model.interventions import Interventions
from interp.runs.migrations import edits_of

_HOOKS_SHOWN = 5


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
    contexts: pd.DataFrame,
    skipped: pd.DataFrame,
    by_table: Mapping[str, pd.DataFrame],
    about: Mapping[Any, int],
    responses: pd.DataFrame,
) -> int:
    """Count the rows that are owed and neither stored nor skipped.

    A method and a target that a table has begun are owed for every context that the table is about.
    That is each of them, unless `about` has their number for the table.
    A method that has begun to answer in a condition owes a response for each of that condition's contexts.
    """
    answered = pd.concat([responses, skipped[skipped["target"].isna()]])[["method", "condition"]].dropna()
    per_condition = Counter(contexts["condition"])
    owed = sum(per_condition[condition] for condition in answered.drop_duplicates()["condition"])
    done = len(answered)
    for table, rows in by_table.items():
        left_out = skipped[skipped["analysis"].fillna("probes") == table]
        begun = pd.concat([rows, left_out])[["method", "target", "condition"]].dropna()
        owed += int(about.get(table, len(contexts))) * len(begun.drop_duplicates(["method", "target"]))
        done += len(begun)
    return owed - done if done else len(contexts)


def recall(contexts: pd.DataFrame, skipped: pd.DataFrame) -> statistics.Estimate:
    """recall@k: the share of questions with a supporting passage. One without any passage is a miss.

    It is over the questions for which that can be told, and there may be none.
    """
    can_be_told = contexts["supported"].notna() & (contexts["answers"].map(len) > 0)
    clean = contexts[(contexts["condition"] == CLEAN) & can_be_told]
    if clean.empty:
        return statistics.Estimate(0)
    without_passages = ((skipped["condition"] == CLEAN) & skipped["method"].isna()).sum()
    return statistics.share([*clean["supported"], *[False] * without_passages])


def header(
    manifest: Mapping[str, Any], contexts: pd.DataFrame, skipped: pd.DataFrame, conditions: Sequence[str]
) -> list[tuple[str, str]]:
    """Labelled lines of plain text."""
    lines = list(_model_lines(manifest, contexts)) if "model" in manifest else []
    lines += _data_lines(manifest, contexts, skipped)
    lines += _edits_lines(manifest, contexts)
    for row in eligibility(contexts, skipped, conditions).itertuples():
        parts = [f"{row.eligible:,} eligible"]
        left_out = f"{sum(row.ineligible.values()):,} not eligible" if len(row.ineligible) > 1 else "not eligible"
        for title, counts in ((left_out, row.ineligible), ("skipped", row.skipped), ("flagged", row.flags)):
            if counts:
                parts.append(f"{title}: " + ", ".join(f"{count:,} ({reason})" for reason, count in counts.items()))
        lines.append((row.condition, "; ".join(parts)))
    return lines


def with_conditions_in_short(lines: list[tuple[str, str]], table: pd.DataFrame) -> list[tuple[str, str]]:
    """`table` is that of `eligibility`. What could not be scored keeps its reason, since a user can often mend it."""
    sizes = ", ".join(f"{row.condition} {row.eligible:,}" for row in table.itertuples())
    if any(table["ineligible"]):
        sizes += "; the page says why the others are left out"
    skipped = [
        ("Skipped", f"{count:,} in {row.condition} ({reason})")
        for row in table.itertuples()
        for reason, count in row.skipped.items()
    ]
    return [*lines, ("Eligible", sizes), *skipped]


def _edits_lines(manifest: Mapping[str, Any], contexts: pd.DataFrame) -> list[tuple[str, str]]:
    """Which way interp edited the passages. A conflict set's false passages are the file's own."""
    is_ours = contexts["condition"].isin([*COUNTERFACTUAL, CONTROL]) & contexts["false_answers"].isna()
    if not is_ours.any():
        return []
    ways = {
        "sound": "sound: the answer is replaced in all its forms, and a question that fails the checks is left out",
        "published": "published: the answer's spellings are replaced, with no check of what remains",
    }
    return [("Edits", ways[edits_of(manifest)])]


def lead_in_lines(rows: pd.DataFrame) -> list[tuple[str, str]]:
    """Where the target `decision` was read. `rows` are those of the tables that have that target."""
    counts = Counter(rows.drop_duplicates(["example_id", "method", "lead_in_source"])["lead_in_source"].dropna())
    places = {
        "baseline": "where the baseline's response gives the answer",
        "edited": "where the edited response gives one",
        "cue": "after the cue, since no response gives either answer",
    }
    found = [f"{counts[source]:,} read {place}" for source, place in places.items() if counts[source]]
    return [("Decision", "; ".join(found))] if found else []


def _data_lines(
    manifest: Mapping[str, Any], contexts: pd.DataFrame, skipped: pd.DataFrame
) -> Iterator[tuple[str, str]]:
    data = manifest["data"]
    yield "Data", data["name"] if data["source"] == data["name"] else f"{data['name']}, from {data['source']}"
    if renamed := [f"{field}={column}" for field, column in data["columns"].items() if column not in (field, "ctxs")]:
        yield "Fields", ", ".join(renamed)
    if unused := data.get("unused_columns"):
        yield "Not used", ", ".join(unused)
    yield "Questions", _sample(manifest, len({*contexts["example_id"], *skipped["example_id"]}))
    if "prompt" in data["columns"]:
        yield "Prompts", "raw: each is read as the file has it, with no template"
        return
    source = (
        f"by {manifest['settings']['retriever'] or data['retriever']}" if data["retriever"] else "of the file's own"
    )
    passages = f"top {data['top_k']} {source}"
    if "answers" not in data["columns"] and not data["retriever"]:  # a log
        passages = f"the file's own, up to {data['top_k']}"
    if (contexts["condition"] == CLEAN).any():
        passages += f"; recall@{data['top_k']} {_recall(contexts, skipped)}"
    yield "Passages", passages
    if seeds := manifest.get("seeds"):
        yield "Seeds", f"{', '.join(seeds['ids'])} ({seeds['source']})"


def _recall(contexts: pd.DataFrame, skipped: pd.DataFrame) -> str:
    found = recall(contexts, skipped)
    if not found.n:
        return "is unknown, since no answer can be looked for in them"
    ends = f"(no interval: {found.interval_note})" if found.interval_note else f"[{found.low:.1%}, {found.high:.1%}]"
    clean = contexts[contexts["condition"] == CLEAN]
    unknown = int((clean["supported"].isna() | (clean["answers"].map(len) == 0)).sum())
    return f"{found.mean:.1%} {ends}" + (f", and unknown for {unknown:,} more" if unknown else "")


def _sample(manifest: Mapping[str, Any], sampled: int) -> str:
    questions = manifest["data"]["questions"]
    seeds = manifest.get("seeds", {})
    if manifest["settings"].get("per_cell"):
        return (
            f"{sampled:,} out of {questions:,}, chosen by whether the model knows them. "
            "Only the three-cell score speaks for the others too"
        )
    if seeds.get("source") == "held out" and sampled + len(seeds["ids"]) == questions:
        return f"all {sampled:,} besides the seeds"
    if sampled < questions:
        return f"a sample of {sampled:,} out of {questions:,} (seed {manifest['settings']['seed']}; --limit changes it)"
    return f"all {sampled:,}"


def _model_lines(manifest: Mapping[str, Any], contexts: pd.DataFrame) -> Iterator[tuple[str, str]]:
    model = manifest["model"]
    yield "Model", _model(model, manifest.get("generation", {}).get("served_model"))
    if hooks := model["hooks"]:
        yield "Hooks", ", ".join(hooks if len(hooks) <= _HOOKS_SHOWN else [*hooks[:_HOOKS_SHOWN], "..."])
    if adapter := manifest.get("adapter"):
        seen = len(set(adapter["trained_on"] or ()) & set(contexts["example_id"]))
        yield "Adapter", adapter["path"] + (f"; it was trained on {seen:,} of these questions" if seen else "")
    if interventions := Interventions.of(manifest["settings"]):
        yield "Interventions", str(interventions)
    if steering := manifest.get("steering"):
        seen = len(set(steering["trained_on"]) & set(contexts["example_id"]))
        trained = f"; it was fitted on {seen:,} of these questions" if seen else ""
        yield "Steering", f"{steering['path']}: {steering_of(manifest)}{trained}"
    if decoder := decoder_of(manifest):
        yield "Decoder", decoder


def steering_of(manifest: Mapping[str, Any]) -> str | None:
    """What the run's steering does, or None if it has none."""
    if not (steering := manifest.get("steering")):
        return None
    count = len(steering["heads"])
    heads = "head" if count == 1 else "heads"
    seed = manifest["settings"].get("random_heads")
    scaled = f"{count} {heads} towards {steering['toward']}"
    if seed is not None:
        scaled = f"{count} random {heads} (seed {seed}) as a control"
    if steering["threshold"] is None:
        return scaled
    return f"{scaled}, where the closed-book confidence is at least {steering['threshold']:.2f}"


def decoder_of(manifest: Mapping[str, Any]) -> str | None:
    """The run's decoder and how it sampled, or None if it decoded greedily."""
    settings = manifest["settings"]
    parts = []
    if (tau := settings.get("contrast")) is not None:
        parts.append(f"contrast, tau {tau:g}")
    elif (decoder := settings.get("decoder", "greedy")) != "greedy":
        parts.append(str(decoder))
    if temperature := settings.get("temperature"):
        parts.append(f"sampled at temperature {temperature:g}")
    if settings.get("top_p", 1) < 1:
        parts.append(f"top-p {settings['top_p']:g}")
    return ", ".join(parts) or None


def _model(model: Mapping[str, Any], served_as: str | None) -> str:
    line = model["id"]
    if model["revision"]:
        line += f" at {model['revision'][:8]}"
    line += f", {model['layers']} layers"
    if model["dtype"]:
        weights = f"{model['quantization']} weights and " if model["quantization"] else ""
        line += f", {weights}{model['dtype']} on {model['device']}"
    if served_as:
        line += f"; served as {served_as}"
    return line
