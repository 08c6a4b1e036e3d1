"""One question, stage by stage."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from rich.console import Console
from rich.padding import Padding

from interp.accounts.findings import origin_sentence
from interp.app.headline import changes_to_the_model
from interp.app.run import Run
from interp.app.terminal.passages import print_passages
from interp.display.formatting import number, series_name
from interp.display.terminal import console, print_json, print_lines, print_text_table, text
from interp.probes.findings import pks_controls_sentence
from interp.probes.measure_view import own_views
from interp.probes.text_tables.measures import overall_table
from interp.runs.results.pairs import KEYS


def print_explanation(run: Run, as_json: bool) -> None:
    (example_id,) = set(run.contexts["example_id"])
    stages = run.explain(example_id)
    origins = run.origins()
    origins["sentence"] = list(map(origin_sentence, origins.to_dict("records")))
    if as_json:
        print_json(
            {
                "run": str(run.path),
                "contexts": run.contexts,
                "stages": stages,
                "critiques": run.critiques.drop(columns="prompt_ids"),
                "answers": run.answers(),
                "scores": run.scores(),
                "origins": origins,
                "pks_controls": run.pks_controls(),
            }
        )
        return
    out = console()
    for origin in origins.to_dict("records"):
        out.print(text(origin["sentence"], "bold"), text(f"({series_name(origin, origins)})", "cyan"))
    if len(origins):
        out.print()
    print_lines(out, changes_to_the_model(run))
    first = run.contexts.iloc[0]
    substitute = [("Substitute", first["substitute"])] if isinstance(first["substitute"], str) else []
    print_lines(
        out,
        [run.header()[0], ("Question", first["question"]), ("Answers", " | ".join(first["answers"][:8])), *substitute],
    )
    out.rule("without passages", align="left")
    unaided = pd.Series(run._stages.serves_every_condition(stages), stages.index, dtype=bool)
    for stage in stages[unaided].to_dict("records"):
        _print_stage(out, stage)
    for context in run.contexts.to_dict("records"):
        out.rule(context["condition"], align="left")
        print_passages(out, context)
        for row in run.critiques.query("condition == @context['condition'] and passage >= 0").to_dict("records"):
            scores = ", ".join(f"{name} {row[name]:.2f}" for name in ("relevance", "support", "utility", "score"))
            out.print(text(f"self-rag on passage {row['passage_number']} ({scores}): {row['text']}", "dim"))
        for stage in stages[~unaided & (stages["condition"] == context["condition"])].to_dict("records"):
            _print_stage(out, stage)
        for scores in run.scores().query("condition == @context['condition']").to_dict("records"):
            out.print(text(f"{scores['method']}, target {scores['target']}: {_scores(scores)}", "cyan"))
    for _, rows in run.pks_controls().groupby(KEYS, sort=False):
        name = series_name(rows.iloc[0], rows[KEYS])
        out.print(text(f"PKS under {name}. {pks_controls_sentence(rows[rows['facts'] == 'all'])}", "cyan"))
    for view in own_views(run):
        print_text_table(out, overall_table(run, view))
    out.print()
    for skip in run.skipped.to_dict("records"):
        outcome = "was not run" if pd.isna(skip["analysis"]) else "lacks a result"
        out.print(text(f"{skip['condition']} {outcome}: {skip['reason']}", "yellow"))
    out.print(text(f"Page: {run.write_report()}", "bold"), soft_wrap=True)


def _print_stage(out: Console, stage: Mapping[str, Any]) -> None:
    name = " ".join(dict.fromkeys([stage["method"], stage["stage"]]))
    has_ended = stage["finish_reason"] != "length" or stage["cut_off"] == 0  # an answer may end before its response
    notes = [] if has_ended else ["cut off"]
    if stage["unfinished"] == 1:
        notes.append("unfinished: it ends inside its <think> block")
    elif isinstance(stage["conclusion"], str):
        notes.append(f"{'right' if stage['strict_accuracy'] else 'wrong'}: {stage['conclusion']}")
    out.print(text(name, "bold"), text("; ".join(notes), "green" if stage["strict_accuracy"] == 1 else "yellow"))
    out.print(Padding(text(stage["text"]), (0, 0, 0, 2), expand=False))


def _scores(row: Mapping[str, Any]) -> str:
    shown = {
        "logprob": ("log p", 2),
        "margin": ("margin", 2),
        "gold_logprob": ("log p(gold)", 2),
        "substitute_logprob": ("log p(substitute)", 2),
        "css": ("CSS", 2),
        "pks": ("mean PKS", 4),
        "pks_change": ("its change", 4),
        "attention": ("attention on passages", 3),
    }
    if pd.notna(row["margin"]):  # the target is one of the margin's two answers
        del shown["logprob"]
    return ", ".join(
        f"{label} {number(row[key], digits)}" for key, (label, digits) in shown.items() if pd.notna(row[key])
    )
