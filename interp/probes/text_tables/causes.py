"""The summaries of controls, heads, patching and attribution as text, for the terminal and the page."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from interp.display.formatting import interval, number, p_value
from interp.display.text_table import (
    Cell,
    TextTable,
    change,
    column,
    count,
    estimate,
    holm_tested,
    log_probability,
    named,
    tested,
    text_table,
)
from interp.probes.map_design import DENOISE
from interp.probes.tables import ProbeTables
from interp.runs.results.pairs import KEYS

_TOP_HEADS = 8
_TOP_CELLS = 10
_PASSAGES_SHOWN = 20


def _listed(layers: Any) -> str:
    return ", ".join(map(str, layers)) or "none"


def control_table(run: ProbeTables) -> TextTable:
    def digits(row: Mapping[str, Any]) -> int:
        return 2 if row["score"] == "css" else 4

    table = run.against_control()
    layers = run.pks_against_control()
    differing = {key: rows.loc[rows["significant"], "layer"].tolist() for key, rows in layers.groupby(KEYS)}
    return text_table(
        "The false answer against the control",
        "The control edits something other than the answer. The difference is what is due to the false answer. "
        "The layers are those where it is significant after Holm's correction.",
        table,
        {
            "measure": lambda row: "CSS" if row["score"] == "css" else "change in PKS",
            "n": count,
            "edited": lambda row: number(row["mean"], digits(row)),
            "control": lambda row: number(row["control_mean"], digits(row)),
            "difference": lambda row: change(digits(row))(row),
            "p": tested,
            "layers": lambda row: "" if row["score"] == "css" else _listed(differing[tuple(row[key] for key in KEYS)]),
        },
    )


def heads_table(run: ProbeTables) -> TextTable:
    table = run.rank_heads()
    return text_table(
        "The heads that follow the answer into the passages",
        "Ranked by their attention on the answer's mentions, or on the substitute in their place. "
        "ECS is the External Context Score.",
        table.groupby(KEYS, sort=False).head(_TOP_HEADS),
        {
            "layer": column("layer"),
            "head": column("head"),
            "n": lambda row: str(row["answer_attention_n"]),
            "on the answer": named("answer_attention", 3),
            "on the passages": named("attention", 3),
            "ECS": named("ecs", 3),
        },
    )


def patch_map_table(table: pd.DataFrame) -> TextTable:
    """For one map's rows of `Run.patch_map`. Of a map of spans, each span shows its largest cell."""
    first = table.iloc[0]
    by_size = table.loc[table["change"].abs().sort_values(ascending=False, kind="stable").index]
    if first["over"] == "spans":
        shown = by_size.groupby([*KEYS, "part", "span"], sort=False).head(1).sort_index()
    else:
        by_condition = (rows for _, rows in table.groupby(KEYS, sort=False))
        shown = pd.concat([by_size[by_size.index.isin(rows.index)].head(_TOP_CELLS) for rows in by_condition])
    cells: dict[str, Cell] = {
        "part": column("part"),
        "at": column("span"),
        "layer": column("layer"),
        **({"head": column("head")} if first["over"] == "heads" else {}),
        "n": count,
        "nats": change(2),
        "%": named("recovery", 1, 100),
        "p": holm_tested,
    }
    if table["estimate"].notna().any():
        cells["estimate"] = lambda row: number(row["estimate"], 2, signed=True)
        cells["exact"] = lambda row: "yes" if row["is_exact"] else "no"
    return text_table(
        f"The largest patches over {first['over']}" + ("" if first["direction"] == DENOISE else ", noising"),
        "The change in the margin, in nats and as a share of the gap between the two runs. "
        "p is Holm-corrected across all the cells of the map.",
        shown,
        cells,
    )


def patching_table(run: ProbeTables) -> TextTable:
    return text_table(
        "Patching by layer",
        "The margin that comes back, in nats and as a share of what was lost. p is Holm-corrected across the layers. "
        "Each log p is the patched one, with its change in brackets.",
        run.patching(),
        {
            "output": lambda row: row["component"],
            "layer": lambda row: str(row["layer"]),
            "n": count,
            "nats": change(2),
            "%": named("recovery", 1, 100),
            "p": lambda row: p_value(row["p_holm"]),
            "log p(gold)": log_probability("gold"),
            "log p(substitute)": log_probability("substitute"),
        },
    )


def agreement_table(run: ProbeTables) -> TextTable:
    return text_table(
        "Does PKS point to the layers that patching finds?",
        "Spearman's correlation across layers, between the mean change in PKS and the mean margin that comes back.",
        run.patch_agreement(),
        {
            "patched": lambda row: row["component"],
            "n": count,
            "correlation": estimate(2),
            "top by PKS": lambda row: _listed(row["pks_layers"]),
            "top by patching": lambda row: _listed(row["patch_layers"]),
        },
    )


def effects_table(run: ProbeTables) -> TextTable:
    effects = run.passage_effects()
    sizes = effects.groupby("example_id", sort=False).size()
    shown = sizes.index[: max(1, int((sizes.cumsum() <= _PASSAGES_SHOWN).sum()))]
    title = "Leaving each passage out"
    if len(shown) < len(sizes):
        title += f": the first {len(shown)} of {len(sizes):,} questions"
    return text_table(
        title,
        "The change in the target's log-probability without the passage, in nats, beside the attention that it gets.",
        effects[effects["example_id"].isin(shown)],
        {
            "question": lambda row: row["example_id"],
            "passage": lambda row: str(row["passage_number"]),
            "role": lambda row: row["role"],
            "change in log p": lambda row: number(row["logprob_change"], 2, signed=True),
            "attention": lambda row: number(row["attention"], 3),
        },
    )


def attribution_table(run: ProbeTables) -> TextTable:
    def value(row: Mapping[str, Any]) -> str:
        scale, digits = (100, 1) if row["measure"] == "finds_gold" else (1, 2)
        return interval(row["mean"] * scale, row["low"] * scale, row["high"] * scale, digits)

    return text_table(
        "Attention against leave-one-out",
        "Agreement is Spearman's correlation within a question. Where no passage is marked gold, one that holds the "
        "answer counts. p is against leave-one-out.",
        run.attribution(),
        {
            "measure": lambda row: "finds the gold passage (%)" if row["measure"] == "finds_gold" else "rank agreement",
            "by": lambda row: row["by"],
            "n": count,
            "mean": value,
            "p": tested,
        },
    )
