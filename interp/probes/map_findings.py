"""A patching map in plain sentences: where the false answer is read, and where it arrives."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from interp.data.conditions.names import CONTROL
from interp.data.prompts.places import ANSWER
from interp.display.findings import Sentences, questions
from interp.display.formatting import interval
from interp.display.text_table import named
from interp.probes.map_design import BY_LAYER, DENOISE
from interp.probes.pairing import EDITS
from interp.probes.tables import ProbeTables
from interp.runs.results.pairs import KEYS

_HEADS_NAMED = 3
_PARTS = {"residual": "the residual stream", "attention": "attention", "ffn": "the FFN"}
_PLACES = {ANSWER: "the answer's position", "last": "the last token", "all": "all positions"}

Row = Mapping[Any, Any]


def drawn_maps(run: ProbeTables) -> list[pd.DataFrame]:
    """Each map but the usual one by layer, which has views of its own."""
    table = run.patch_map() if len(run.maps) else pd.DataFrame({"map": []})
    return [rows for name, rows in table.groupby("map", sort=False) if name != BY_LAYER.name]


def map_sentences(run: ProbeTables) -> Sentences:
    for table in drawn_maps(run):
        for _, rows in table.groupby(KEYS, sort=False):
            yield dict(rows.iloc[0]), " ".join(_sentences(rows))


def patch_sentences(run: ProbeTables) -> Sentences:
    """Where the edit acts by each of the maps, the one by layer too, in as few words as a headline has."""
    if len(run.maps) or len(run.patches):
        for _, rows in run.patch_map().groupby(["map", *KEYS], sort=False):
            yield dict(rows.iloc[0]), " ".join([*_where(rows), *_largest_parts(rows), *_how_exact(rows)])


def _largest_parts(rows: pd.DataFrame) -> Iterator[str]:
    for part in ("attention", "ffn"):
        own = rows[(rows["part"] == part) & (rows["recovery"] > 0)]
        if len(own) and _has_a_loss(rows):
            best = dict(own.loc[own["recovery"].idxmax()])
            yield f"Patching {_PARTS[part]} {_verb(best)} most in layer {best['layer']}: {_share(best)}."


def _has_a_loss(rows: pd.DataFrame) -> bool:
    return bool(rows["recovery_low"].notna().any() or (rows["n"].max() < 3 and rows["recovery"].notna().any()))


def cell_name(row: Row) -> str:
    if row["part"] == "head":
        return f"head {row['layer']}.{row['head']}"
    return f"{_PARTS[row['part']]} of layer {row['layer']} at {_place(row['span'])}"


def _place(span: str) -> str:
    return _PLACES.get(span, f"the {span}")


def _sentences(rows: pd.DataFrame) -> Iterator[str]:
    yield from _where(rows)
    yield from _how_exact(rows)
    if rows["n"].max() > 1:
        yield f"After Holm's correction, {rows['significant'].sum():,} of the {len(rows):,} cells are significant."


def _where(rows: pd.DataFrame) -> Iterator[str]:
    largest = dict(rows.loc[rows["change"].abs().idxmax()])
    size = interval(largest["change"], largest["change_low"], largest["change_high"], 2, signed=True)
    in_nats = f"The largest patch is that of {cell_name(largest)}: {size} nats on {questions(largest['n'])}."
    if not _has_a_loss(rows):
        yield in_nats if largest["condition"] == CONTROL else f"The edit lost no clear margin to trace. {in_nats}"
    elif largest["over"] == "heads":
        yield from _of_heads(rows)
    else:
        yield from list(_of_the_way(rows[rows["part"] == "residual"])) or [in_nats]


def _how_exact(rows: pd.DataFrame) -> Iterator[str]:
    if not rows["is_exact"].all():
        yield f"Of its {len(rows):,} cells, {rows['is_exact'].sum():,} are exact and the others are estimates."


def _of_heads(rows: pd.DataFrame) -> Iterator[str]:
    ranked = rows.sort_values("recovery", ascending=False, kind="stable")
    sides = {"carry most of the edit's effect": ranked[ranked["recovery"] > 0]}
    sides["work against it most"] = ranked[ranked["recovery"] < 0].iloc[::-1]
    for what, heads in sides.items():
        listed = [
            f"{row['layer']}.{row['head']} ({_share(row)})" for row in heads.head(_HEADS_NAMED).to_dict("records")
        ]
        if listed:
            yield f"The heads that {what} are {', '.join(listed)}."


def _of_the_way(residual: pd.DataFrame) -> Iterator[str]:
    """The residual stream at a span holds the edit's effect for as long as later tokens have yet to read it."""
    by_span = {str(span): own.sort_values("layer") for span, own in residual.groupby("span")}
    sources = [span for span in ("mentions", EDITS) if span in by_span and by_span[span]["recovery"].max() > 0]
    if sources:
        # The edits mostly are the mentions, so they are named only where they hold twice as much.
        span = max(sources, key=lambda span: by_span[span]["recovery"].max() * (0.5 if span == EDITS else 1))
        own = by_span[span]
        peak = dict(own.loc[own["recovery"].idxmax()])
        last = own.loc[own["recovery"] >= peak["recovery"] / 2, "layer"].max()
        yield (
            f"The false answer is read from {_place(span)}: patching the residual stream there {_verb(peak)} "
            f"{_share(peak)} of the loss at layer {peak['layer']}, and at least half as much up to layer {last}."
        )
    if ANSWER in by_span and (by_span[ANSWER]["recovery"] >= 0.5).any():
        own = by_span[ANSWER]
        arrival = dict(own[own["recovery"] >= 0.5].iloc[0])
        yield (
            f"It arrives at the answer's position in layer {arrival['layer']}, the first where a patch there "
            f"{_verb(arrival)} half or more: {_share(arrival)}, on {questions(arrival['n'])}."
        )


def _verb(row: Row) -> str:
    return "brings back" if row["direction"] == DENOISE else "brings about"


def _share(row: Row) -> str:
    centre, _, ends = named("recovery", 0, 100)(row).partition(" ")
    return f"{centre}% {ends}".strip()
