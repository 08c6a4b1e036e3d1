"""The data of the page's explorer: a selection of a run's examples, each in full."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd

from interp.files import digest
from interp.results.run import RunTables
from interp.views.formatting import digits_for

MOST_EXAMPLES = 200
_MOST_CHARACTERS = 8_000_000
_KEYS = ["example_id", "method", "condition"]
_OWN = "measure:"  # before the key of a user's measure
Row = dict[str, Any]


def explorer(run: RunTables, asked: Sequence[str] = ()) -> dict[str, Any]:
    """The data that explorer.js shows. Its examples always include those that were `asked` for."""
    scores = run.scores()
    ids = list(dict.fromkeys(run.contexts["example_id"]))
    reasons = _by_priority(ids, scores, asked)
    candidates = list(reasons)[: max(MOST_EXAMPLES, len(asked))]
    cut = run.only(candidates) if len(candidates) < len(ids) else run
    responses = cut.responses.assign(is_final=run._stages.is_final(cut.responses))
    lines = scores.merge(run.answers()[[*_KEYS, "conclusion", "strict_accuracy", "known"]], how="outer", on=_KEYS)
    own = _own_measures(run)
    for column, means in own:
        lines = lines.merge(means.rename(columns={"value": column["key"]}), how="left", on=[*_KEYS, "target"])
    tables = [_by_example(table, candidates) for table in (cut.contexts, lines, cut.probes, responses)]
    examples = dict[str, Row]()
    room = _MOST_CHARACTERS
    for id_ in candidates:
        example = _example(*(table[id_] for table in tables))
        room -= len(json.dumps(example))
        if room < 0 and examples and id_ not in asked:
            break
        examples[id_] = example
    counts = Counter(reasons[id_] for id_ in examples)
    selection = f"All {len(ids):,} questions." if len(ids) > 1 else "The one question."
    if len(examples) < len(ids):
        kinds = ", ".join(f"{count:,} {reason}" for reason, count in counts.items())
        selection = (
            f"{len(examples):,} of {len(ids):,} questions: {kinds}. "
            "The summary and the figures use them all. To see another here, run: interp report FOLDER --example ID"
        )
    shown = [examples[id_] for id_ in dict.fromkeys([*asked, *ids]) if id_ in examples]
    methods = {result["method"] for example in shown for result in example["results"]}
    outlines = {method: run._stages.outlines[method] for method in sorted(methods)}
    return {
        "selection": selection,
        "unit": run.pks_unit,
        "methods": outlines,
        "measures": [column for column, _ in own],
        "examples": shown,
    }


def _own_measures(run: RunTables) -> list[tuple[Row, pd.DataFrame]]:
    """For each of the user's measures: its column of the list, and each probe's mean."""
    found = []
    for name in run._own_tables:
        if len(means := run._measure_means(name)):
            found.append(({"key": _OWN + name, "title": name, "digits": max(1, digits_for(means["value"]))}, means))
    return found


def _by_priority(ids: Sequence[str], scores: pd.DataFrame, asked: Sequence[str]) -> dict[str, str]:
    """Each id with the reason to show it. Every fourth place goes to a high CSS."""
    highest = scores.dropna(subset="css").sort_values("css", ascending=False, kind="stable")["example_id"].unique()
    drawn = sorted(ids, key=digest)
    reasons = dict.fromkeys(asked, "asked for")
    for extreme, *others in zip_longest(highest, drawn[::3], drawn[1::3], drawn[2::3]):
        for id_, reason in ((extreme, "with the highest CSS"), *((other, "drawn at random") for other in others)):
            if id_ is not None:
                reasons.setdefault(id_, reason)
    return reasons


def _by_example(table: pd.DataFrame, ids: Iterable[str]) -> dict[str, list[Row]]:
    grouped = defaultdict(list)
    for row in table[table["example_id"].isin(ids)].to_dict("records"):
        grouped[row["example_id"]].append(row)
    return grouped


def _example(contexts: list[Row], lines: list[Row], probes: list[Row], responses: list[Row]) -> Row:
    passages: dict[tuple[str, str], int] = {}  # most stand in several conditions
    conditions = {
        context["condition"]: {
            **_picked(context, "baseline", "substitute"),
            "flags": list(context["flags"]),
            "passages": [
                [passages.setdefault((passage["title"], passage["text"]), len(passages)), passage["role"]]
                for passage in context["passages"]
            ],
            "edits": _edits(context["edits"]),
        }
        for context in contexts
    }
    probed = {(probe["method"], probe["condition"], probe["target"]): probe for probe in probes}
    answered = {(row["method"], row["condition"]) for row in responses if row["is_final"]}
    results = [
        _picked(line, "method", "condition", "target", "css", "margin", "pks_change", "conclusion", "strict_accuracy")
        | _picked(line, "gold_logprob", "substitute_logprob")
        | _picked(line, *(key for key in line if key.startswith(_OWN)))
        | _probe(probed.get((line["method"], line["condition"], line["target"])))
        for line in lines
    ]
    # A response to a question without a known answer has no verdict, and so no line yet.
    unjudged = answered - {(line["method"], line["condition"]) for line in lines}
    results += [{"method": method, "condition": condition, "target": None} for method, condition in sorted(unjudged)]
    return {
        "id": contexts[0]["example_id"],
        "question": contexts[0]["question"],
        "answers": list(contexts[0]["answers"]),
        "known": next((line["known"] for line in lines if pd.notna(line["known"])), None),
        "passages": [list(passage) for passage in passages],
        "conditions": conditions,
        "results": sorted(results, key=lambda result: list(conditions).index(result["condition"])),
        "stages": [_picked(row, "method", "condition", "stage", "text", "finish_reason") for row in responses],
    }


def _picked(row: Mapping[str, Any], *names: str) -> Row:
    return {name: None if pd.isna(row[name]) else row[name] for name in names}


def _edits(edits: Iterable[Mapping[str, Any]]) -> list[Row]:
    """Each one's span of characters after the edit, and before it."""
    shifts = Counter[tuple[int, str]]()
    spans = []
    for edit in edits:
        place = (int(edit["passage"]), edit["field"])
        start = int(edit["start"])
        end = int(edit["end"])
        before = [start - shifts[place], start - shifts[place] + len(edit["original"])]
        spans.append({"passage": place[0], "field": place[1], "before": before, "after": [start, end]})
        shifts[place] += end - start - len(edit["original"])
    return spans


def _probe(probe: Row | None) -> Row:
    if probe is None:
        return {}
    return {
        "tokens": list(probe["target_tokens"]),
        "logprobs": _rounded(probe["logprobs"]),
        "pks": _rounded(np.stack(probe["pks"])),
        "attention": _rounded(np.stack(probe["attention"]).mean(0, dtype=np.float64)),
    }


def _rounded(values: Any) -> list[Any]:
    return np.asarray(values, dtype=np.float64).round(4).tolist()
