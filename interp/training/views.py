"""Printing a trained adapter."""

import math
import shlex

from interp.display.formatting import interval, p_value
from interp.display.terminal import console, print_json, print_lines
from interp.model.adapter import Adapter
from interp.training.tables import losses_by_epoch


def print_adapter(adapter: Adapter, as_json: bool) -> None:
    training = adapter.manifest["training"]
    result = adapter.manifest["result"]
    recipe = training["recipe"]
    losses = result["losses"]
    if as_json:
        about = {key: training[key] for key in ("method", "conditions", "examples", "recipe")}
        print_json({"adapter": str(adapter.path), "model": adapter.manifest["model"], **about, **result})
        return
    by_epoch = losses_by_epoch(adapter)
    lines = [
        ("Trained", f"{training['examples']:,} examples; {len(losses):,} steps of {recipe['train_batch_size']}"),
        ("Loss", ", ".join(f"{loss:.3f}" for loss in by_epoch) + " nats per token, by epoch"),
    ]
    if result["held_out_loss"]:
        row = {key: math.nan if value is None else value for key, value in result["held_out_loss"].items()}
        change = interval(row["change"], row["change_low"], row["change_high"], 3, signed=True)
        why = f" (no interval: {row['interval_note']})" if row.get("interval_note") else ""
        moved = f"{row['baseline_mean']:.3f} before, {row['mean']:.3f} after"
        lines.append(("Held out", f"{moved}: {change}, n = {row['n']}, p {p_value(row['p'])}{why}"))
    folder = shlex.quote(str(adapter.path))
    dataset = shlex.quote(adapter.manifest["settings"]["dataset"])
    out = console()
    out.print()
    print_lines(out, [*lines, ("Adapter", str(adapter.path))])
    out.print(f"\nNext: interp eval --dataset {dataset} --adapter {folder} --exclude {folder}", soft_wrap=True)
