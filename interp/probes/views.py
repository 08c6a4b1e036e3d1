"""How probes are shown: their sections of the page, and their tables in a terminal."""

from collections.abc import Collection, Iterator
from typing import Any

import pandas as pd
from rich.console import Console

from interp.display.findings import paragraphs_of
from interp.display.sections import Drawing, Section
from interp.display.terminal import print_text_table, text
from interp.display.text_table import TextTable
from interp.probes.layer_chart import print_attention_map, print_patching, print_pks
from interp.probes.map_design import BY_LAYER
from interp.probes.map_findings import drawn_maps, map_sentences
from interp.probes.measure_view import MeasureView, own_views
from interp.probes.plots import ProbePlots
from interp.probes.tables import ProbeTables
from interp.probes.text_tables import causes, measures, scores

VIEWS = ("pks", "css", "attention", "heads", "patch", "attribute")


def probe_sections(run: ProbePlots) -> list[Section]:
    return [*_score_sections(run), *(_own_measure(run, view) for view in own_views(run)), *_cause_sections(run)]


def print_results(views: Collection[str], out: Console, run: ProbeTables) -> None:
    """`views` are some of `VIEWS`. A user's own measures are always shown."""
    if "pks" in views:
        print_pks(out, run.pks(), run.pks_unit)
        print_text_table(out, scores.pks_controls_table(run))
        print_text_table(out, scores.pks_split_table(run, "answer"))
    if {"pks", "css"} & set(views):
        print_text_table(out, scores.css_table(run))
        if "css" in views:
            print_text_table(out, scores.css_contrast_table(run, "condition"))
            print_text_table(out, scores.css_contrast_table(run, "method"))
        print_text_table(out, scores.margin_table(run))
    if {"pks", "css", "patch"} & set(views):
        print_text_table(out, causes.control_table(run))
    if "attention" in views:
        print_attention_map(out, run.attention_by_layer())
        print_text_table(out, scores.attention_table(run))
    _print_analyses(views, out, run)


def _print_analyses(views: Collection[str], out: Console, run: ProbeTables) -> None:
    for view in own_views(run):
        print_text_table(out, measures.overall_table(run, view))
        if len(view.axes) == 1:
            print_text_table(out, measures.by_axes_table(run, view))
    if "heads" in views:
        print_text_table(out, causes.heads_table(run))
    if "patch" in views and drawn_maps(run):
        for table in drawn_maps(run):
            print_text_table(out, causes.patch_map_table(table))
        for name, paragraph in paragraphs_of(list(map_sentences(run))).items():
            out.print(text(f"\n{name}: {paragraph}"))
    if "patch" in views and BY_LAYER.name in run.selection.get("map", [BY_LAYER.name]):
        patched = run.only(run.patches["example_id"])
        print_patching(out, run.patching(), patched.pks())
        if "pks" not in views:
            print_text_table(out, scores.pks_controls_table(patched))
        print_text_table(out, causes.agreement_table(run))
    if "attribute" in views:
        print_text_table(out, causes.effects_table(run))
        print_text_table(out, causes.attribution_table(run))


def _score_sections(run: ProbePlots) -> Iterator[Section]:
    if run.scores().empty:
        return
    is_paired = bool(len(run.css()))
    about = "These scores say how far each condition moves the answer's probability, and which answer wins."
    sensitivity: list[Drawing | TextTable] = [Drawing("css", run.plot_css)] if is_paired else []
    sensitivity += [scores.css_table(run), *(scores.css_contrast_table(run, by) for by in ("condition", "method"))]
    sensitivity += [scores.css_table(run, "known"), scores.margin_table(run)]
    yield Section("sensitivity", "Sensitivity of the answer", about, sensitivity)

    about = (
        "PKS is how far a layer's feed-forward network moves the logit lens at the target's tokens. That this is the "
        "model's memory at work is an interpretation, not a measurement: read its change beside its controls."
    )
    yield Section("pks", "Parametric Knowledge Score", about, list(_pks(run, is_paired)))

    if len(run.against_control()):
        about = "The control edits another word than the answer. What it does is the effect of editing as such."
        parts: list[Drawing | TextTable] = [Drawing("control", run.plot_control), causes.control_table(run)]
        yield Section("control", "The false answer, or editing as such?", about, parts)

    parts = [Drawing("attention", run.plot_attention)]
    if run.has_edits:
        parts.append(Drawing("attention-change", lambda: run.plot_attention(by="role", change=True)))
    about = "This is where the model looks while it writes the target. Looking at a passage does not prove using it."
    yield Section("attention", "Attention", about, [*parts, scores.attention_table(run)])


def _pks(run: ProbePlots, is_paired: bool) -> Iterator[Drawing | TextTable]:
    if is_paired:
        yield Drawing("pks-change", run.plot_pks)
        yield Drawing("pks-by-token", lambda: run.plot_pks(by="token"))
        yield scores.pks_controls_table(run)
    if scores.pks_split_table(run, "answer").rows:
        yield Drawing("pks-by-answer", lambda: run.plot_pks(by="answer"))
        yield from (scores.pks_split_table(run, by) for by in ("answer", "known"))
    yield Drawing("pks", lambda: run.plot_pks(change=False))
    yield scores.pks_table(run)


def _own_measure(run: ProbePlots, view: MeasureView) -> Section:
    name = view.name
    title = f"Your measure: {name}"
    overall = measures.overall_table(run, view)
    if not overall.rows:
        about = f"{view.description} This measure has no value for any of these examples."
        return Section(f"measure-{name}", title, about.strip(), [])
    parts: list[Drawing | TextTable] = []
    if run.measure_summary(name, axes=view.axes)["change"].notna().any():
        parts.append(Drawing(f"figure-change-{name}", lambda: run.plot_measure(name, change=True)))
    parts.append(Drawing(f"figure-mean-{name}", lambda: run.plot_measure(name, change=False)))
    return Section(f"measure-{name}", title, view.description, [*parts, overall, measures.by_axes_table(run, view)])


def _map_section(table: pd.DataFrame, name: str, model: str) -> Section:
    def draw() -> Any:
        from interp.probes.figures.causes import patch_map_figure

        return patch_map_figure(table, model)

    first = table.iloc[0]
    about = (
        "Each cell is copied from one run into the other, and all that follows is computed again. "
        f"This map is “{first['map']}”."
    )
    return Section(name, f"Patching over {first['over']}", about, [Drawing(name, draw), causes.patch_map_table(table)])


def _cause_sections(run: ProbePlots) -> Iterator[Section]:
    if len(run.heads):
        about = "Each head is scored by how much it looks at the passages, and at the answer in them."
        yield Section("heads", "Heads", about, [Drawing("heads", run.plot_heads), causes.heads_table(run)])
    if len(run.patches):
        about = (
            "One layer's output at the target's positions is taken from the baseline run and put into the edited one."
        )
        tables = [causes.agreement_table(run), causes.patching_table(run)]
        yield Section("patching", "Patching", about, [Drawing("patching", run.plot_patching), *tables])
    for number, table in enumerate(drawn_maps(run), 1):
        yield _map_section(table, "patch-map" if number == 1 else f"patch-map-{number}", run.model_name)
    if len(run.attributions):
        about = "Each passage is removed in turn. The more the target's log-probability drops, the more it mattered."
        tables = [causes.attribution_table(run), causes.effects_table(run)]
        parts = [Drawing("attribution", run.plot_attribution), *tables]
        yield Section("attribution", "Leaving passages out", about, parts)  # type: ignore[arg-type]
