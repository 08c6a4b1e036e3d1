"""What a probe's command prints without --details: its finding, and the one table or chart that backs it."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import pandas as pd
from rich.console import Console

from interp.data.conditions.names import COUNTER_ALL
from interp.display.column_chart import print_column_chart
from interp.display.findings import Sentences, paragraphs_of
from interp.display.formatting import series_name
from interp.display.terminal import print_claims, print_short_table, text
from interp.probes import findings
from interp.probes.map_findings import drawn_maps
from interp.probes.text_tables import causes, scores
from interp.runs.results.pairs import KEYS

_LAYERS_OF_A_PART = 2


def print_summary(view: str, out: Console, run: Any) -> None:
    """`view` is the command's name, and `run` is a `Run`."""
    if view in ("pks", "css", "patch"):
        print_claims(out, run._headline()[:1])
    _print_sentences(out, findings.measure_sentences(run))
    {"pks": _of_pks, "css": _of_css, "attention": _of_attention, "patch": _of_patches, "attribute": _of_passages}[view](
        out, run
    )


def _print_sentences(out: Console, sentences: Sentences | Iterable[Any]) -> None:
    for name, paragraph in paragraphs_of(list(sentences)).items():
        out.print(text(f"{name}:", "cyan"), text(paragraph))


def _of_pks(out: Console, run: Any) -> None:
    table = run.pks()
    paired = table[table["baseline"].notna()]
    series = [rows for _, rows in (paired if len(paired) else table).groupby(KEYS, sort=False)]
    rows = next((own for own in series if own["condition"].iloc[0] == COUNTER_ALL), series[0])
    first = rows.iloc[0]
    is_shown = (found for found in findings.layer_sentences(run) if all(found[0][key] == first[key] for key in KEYS))
    _print_sentences(out, is_shown)
    title = f"{'The change in PKS' if len(paired) else 'PKS'} ({run.pks_unit}) in {series_name(first, table)}"
    title += f", n={rows['n'].max()}" + ("; * is significant" if len(paired) else "")
    print_column_chart(out, title, rows["change" if len(paired) else "mean"].tolist(), rows["significant"].tolist())


def _of_css(out: Console, run: Any) -> None:
    print_short_table(out, scores.css_table(run) if len(run.css()) else scores.margin_table(run))


def _of_attention(out: Console, run: Any) -> None:
    out.print()
    _print_sentences(out, findings.attention_sentences(run))
    print_short_table(out, scores.attention_table(run))


def _of_patches(out: Console, run: Any) -> None:
    if maps := drawn_maps(run):
        print_short_table(out, causes.patch_map_table(maps[-1]))
        return
    rows = run.patch_map()
    if (rows["condition"] == COUNTER_ALL).any():
        rows = rows[rows["condition"] == COUNTER_ALL]
    parts = rows[rows["part"] != "residual"].sort_values("change", ascending=False, kind="stable")
    largest: pd.DataFrame = parts.groupby([*KEYS, "part"], sort=False).head(_LAYERS_OF_A_PART)
    if len(largest):
        print_short_table(out, replace(causes.patch_map_table(largest), title="The patches that bring back most"))


def _of_passages(out: Console, run: Any) -> None:
    out.print()
    _print_sentences(out, findings.attribution_sentences(run))
    table = causes.attribution_table(run)
    print_short_table(out, table if table.rows else causes.effects_table(run))
