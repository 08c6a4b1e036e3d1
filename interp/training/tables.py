"""An adapter's losses as a table."""

import math

from interp.display.formatting import number, p_value, stored_interval
from interp.display.text_table import TextTable
from interp.model.adapter import Adapter


def losses_by_epoch(adapter: Adapter) -> list[float]:
    losses = adapter.manifest["result"]["losses"]
    steps = len(losses) // adapter.manifest["training"]["recipe"]["epochs"]
    return [sum(losses[first : first + steps]) / steps for first in range(0, len(losses), steps)]


def loss_table(adapter: Adapter) -> TextTable:
    examples = str(adapter.manifest["training"]["examples"])
    by_epoch = enumerate(losses_by_epoch(adapter), 1)
    rows = [[f"training, epoch {epoch}", examples, number(loss, 3), "", ""] for epoch, loss in by_epoch]
    if held_out := adapter.manifest["result"]["held_out_loss"]:
        change = stored_interval(held_out, ("change", "change_low", "change_high"), 3, signed=True)
        tested = p_value(math.nan if held_out["p"] is None else held_out["p"])
        rows.append(["held out, before", str(held_out["n"]), number(held_out["baseline_mean"], 3), "", ""])
        rows.append(["held out, after", str(held_out["n"]), number(held_out["mean"], 3), change, tested])
    note = f"An adapter for {adapter.method} on {adapter.base_model}. The change is paired, with its 95% interval."
    return TextTable("Loss (nats per token)", note, ["examples", "n", "loss", "change", "p"], rows)
