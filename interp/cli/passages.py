"""Printing contexts, with their edits marked."""

import json
from collections import defaultdict

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from interp.cli.terminal import console, print_lines, text
from interp.conditions.context import Context, Skip
from interp.conditions.editing import Edit
from interp.conditions.names import CLEAN
from interp.experiment.plan import Plan
from interp.report.overview import header
from interp.text import Matcher


def print_contexts(plan: Plan, as_json: bool) -> None:
    out = console(stderr=as_json)
    if as_json:
        for context in plan.contexts:
            print(json.dumps(context.row()))
    else:
        by_example: dict[str, list[Context | Skip]] = defaultdict(list)
        rows: list[Context | Skip] = [*plan.contexts, *plan.ineligible]
        for row in rows:
            by_example[row.example_id].append(row)
        for example in plan.sample:
            out.print(text(f"{example.id}: {example.question}", "bold"))
            out.print(text(f"answers: {' | '.join(example.answers[:8])}{' | …' * (len(example.answers) > 8)}"))
            _print_example(out, by_example[example.id])
            out.print()
    manifest = {"data": plan.dataset.describe(), "settings": plan.settings.as_json()}
    print_lines(out, header(manifest, *plan.frames(), [condition.name for condition in plan.conditions]))


def _print_example(out: Console, rows: list[Context | Skip]) -> None:
    clean_is_shown = any(isinstance(row, Context) and row.condition == CLEAN for row in rows)
    for row in rows:
        if isinstance(row, Skip):
            out.print(text(row.condition, "cyan"), text(f"not eligible: {row.reason}", "dim"))
            continue
        notes = ["only the edited passages are shown"] if row.edits and clean_is_shown else []
        out.print(text(row.condition, "cyan"), text("; ".join(notes), "dim"), text(" ".join(row.flags), "yellow"))
        for index, passage in enumerate(row.passages):
            if notes and passage.role != "edited":
                continue
            shown = Text.assemble((f"[{index + 1}] {passage.role}: ", "dim"))
            for field, ending in (("title", " — "), ("text", "")):
                if content := getattr(passage, field):
                    edits = [edit for edit in row.edits if (edit.passage, edit.field) == (index, field)]
                    shown += _marked(content, edits, Matcher(row.answers)) + text(ending)
            out.print(Padding(shown, (0, 0, 0, 2), expand=False))


def _marked(content: str, edits: list[Edit], answers: Matcher) -> Text:
    """Edits as `[old → new]`, which shows without colour too; where there are none, the answer in green."""
    if edits:
        pieces = [
            (
                edit.start,
                edit.end,
                Text.assemble("[", text(edit.original, "strike dim"), " → ", text(edit.replacement, "bold red"), "]"),
            )
            for edit in edits
        ]
    else:
        pieces = [(start, end, text(content[start:end], "bold green")) for start, end in answers.spans(content)]
    marked, position = Text(), 0
    for start, end, piece in pieces:
        marked += text(content[position:start]) + piece
        position = end
    return marked + text(content[position:])
