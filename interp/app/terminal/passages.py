"""Printing contexts, with their edits marked."""

import json
from collections import defaultdict
from collections.abc import Mapping
from itertools import islice
from typing import Any

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from interp.core.errors import InterpError
from interp.core.matching import Matcher
from interp.data.conditions.context import Skip
from interp.data.conditions.support import can_be_looked_for
from interp.data.records import Example
from interp.display.terminal import console, print_lines, text
from interp.runs.engine.plan import Plan
from interp.runs.results.overview import header

_CELLS_SHOWN = 20
_LONGEST_CELL = 60  # characters


def print_contexts(plan: Plan, as_json: bool) -> None:
    out = console(stderr=as_json)
    if as_json and plan.dataset.is_raw:
        raise InterpError("These rows would read back as questions. Correct raw prompts in their own file.")
    if as_json:
        for context in plan.contexts:
            print(json.dumps(context.row()))
    else:
        skips: dict[str, list[Skip]] = defaultdict(list)
        for skip in plan.ineligible:
            skips[skip.example_id].append(skip)
        for example in plan.sample:
            out.print(text(f"{example.id}: {example.question}", "bold"))
            answers = [*example.answers[:8], "…"] if len(example.answers) > 8 else example.answers
            shown = [" | ".join(aliases) for aliases in example.answer_parts or [answers]]
            out.print(text(f"answers: {'; and also '.join(shown) or 'unknown'}"))
            _print_what_was_logged(out, example)
            for context in filter(None, (plan.by_key.get((example.id, c.name)) for c in plan.conditions)):
                only_edited = bool(context.edits) and (example.id, context.baseline) in plan.by_key
                note = text("only the edited passages are shown" if only_edited else "", "dim")
                out.print(text(context.condition, "cyan"), note, text(" ".join(context.flags), "yellow"))
                print_passages(out, context.row(), only_edited)
            for skip in skips[example.id]:
                out.print(text(skip.condition, "cyan"), text(f"not eligible: {skip.reason}", "dim"))
            out.print()
        for row in plan.dataset.unusable:
            out.print(text(f"{row.id}: cannot be read. {row.problem}", "yellow"))
    manifest = {"data": plan.dataset.describe(), "settings": plan.settings.as_json()}
    print_lines(out, header(manifest, *plan.frames(), [condition.name for condition in plan.conditions]))


def _print_what_was_logged(out: Console, example: Example) -> None:
    for turn in example.history:
        out.print(text(f"earlier, {turn.role}: {turn.text}"))
    if example.response:
        out.print(text(f"response: {example.response}"))
    if example.label:
        out.print(text(f"label: {'hallucinated' if example.label.hallucinated else 'faithful'}"))
    if cells := json.loads(example.log_columns or "{}"):
        shown = (f"{name}={str(cell)[:_LONGEST_CELL]}" for name, cell in islice(cells.items(), _CELLS_SHOWN))
        out.print(text(f"kept beside the results: {', '.join(shown)}", "dim"))


def print_passages(out: Console, context: Mapping[str, Any], only_edited: bool = False) -> None:
    """`context` is a row of the `contexts` table."""
    answers = Matcher(context["answers"] if can_be_looked_for(list(context["answers"])) else ())
    names = [] if context["passage_names"] is None else list(context["passage_names"])
    edits = defaultdict(list)
    for edit in context["edits"]:
        edits[edit["passage"], edit["field"]].append(edit)
    for index, passage in enumerate(context["passages"]):
        if only_edited and passage["role"] != "edited":
            continue
        called = f", called {names[index]}" if names and names[index] else ""
        shown = Text.assemble(text(f"[{index + 1}] {passage['role']}{called}: ", "dim"))
        for field, ending in (("title", " — "), ("text", "")):
            if passage[field]:
                shown += _marked(passage[field], edits[index, field], answers) + text(ending)
        out.print(Padding(shown, (0, 0, 0, 2), expand=False))


def _marked(content: str, edits: list[Mapping[str, Any]], answers: Matcher) -> Text:
    """Edits as `[old → new]`, which shows without colour too; where there are none, the answer in green."""
    pieces = [
        (
            edit["start"],
            edit["end"],
            Text.assemble("[", text(edit["original"], "strike dim"), " → ", text(edit["replacement"], "bold red"), "]"),
        )
        for edit in edits
    ] or [(start, end, text(content[start:end], "bold green")) for start, end in answers.spans(content)]
    marked = Text()
    position = 0
    for start, end, piece in pieces:
        marked.append(text(content[position:start])).append(piece)
        position = end
    return marked.append(text(content[position:]))
