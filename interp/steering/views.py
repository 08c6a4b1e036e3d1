"""Printing a fitted steering."""

import shlex
from collections.abc import Mapping

from interp.display.terminal import console, print_json, print_lines, print_text_table, text
from interp.model.steering import MEMORY, Steering
from interp.runs.answers.cells import KEEPS, LEARNS
from interp.steering.tables import trials_table

_HEADS_SHOWN = 8
_WARNING = "A true passage that is newer than the model's memory looks exactly like a false one, and is resisted too."


def print_steering(steering: Steering, as_json: bool) -> None:
    training = steering.manifest["training"]
    if as_json:
        gated = steering.heads(gate=True) if steering.threshold is not None else None
        chosen = {"toward": steering.toward, "heads": steering.heads(), "threshold": steering.threshold}
        about = {key: training[key] for key in ("counts", "relations", "trials")}
        document = {"steering": str(steering.path), "model": steering.manifest["model"], **chosen}
        print_json(document | {"gated_heads": gated} | about)
        return
    out = console()
    lines = [
        ("Model", steering.base_model),
        ("Data", ", ".join(data["name"] for data in steering.manifest["data"])),
        *((half.capitalize(), _counts(counts)) for half, counts in training["counts"].items()),
    ]
    print_lines(out, lines)
    print_text_table(out, trials_table(steering))
    lines = [("Towards", steering.toward), ("Heads", _heads(steering, gate=False))]
    if steering.threshold is not None:
        sure = f"where the closed-book confidence is at least {steering.threshold:.2f}"
        lines.append(("With --gate", f"{_heads(steering, gate=True)}; {sure}"))
    out.print()
    print_lines(out, [*lines, ("Steering", str(steering.path))])
    if steering.toward == MEMORY:
        out.print(text(f"\n{_WARNING}", "yellow"))
    folder = shlex.quote(str(steering.path))
    out.print(text(f"\nNext: interp eval --dataset YOUR_DATA --per-cell 100 --steer {folder}"), soft_wrap=True)


def _counts(by_cell: Mapping[str, int]) -> str:
    return f"{by_cell.get(KEEPS, 0):,} known and {by_cell.get(LEARNS, 0):,} unknown questions"


def _heads(steering: Steering, *, gate: bool) -> str:
    heads = steering.heads(gate=gate)
    shown = [f"{row.layer}.{row.head}={row.factor:g}" for row in heads.head(_HEADS_SHOWN).itertuples()]
    more = f", and {len(heads) - len(shown)} more" if len(heads) > len(shown) else ""
    return ", ".join(shown) + more
