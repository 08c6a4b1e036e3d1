"""The settings that the fit of a steering has tried, as a table."""

from collections.abc import Mapping
from typing import Any

from interp.display.formatting import UNDEFINED, counted
from interp.display.text_table import TextTable
from interp.model.steering import Steering
from interp.runs.answers.cell_text import MEANING
from interp.runs.answers.cells import CELLS


def trials_table(steering: Steering) -> TextTable:
    rows = [
        [
            _setting(trial),
            UNDEFINED if trial["threshold"] is None else f"{trial['threshold']:.2f}",
            *(f"{trial[cell] * 100:.1f}" if cell in trial else UNDEFINED for cell in CELLS),
            "chosen" if trial["chosen"] else "",
        ]
        for trial in steering.manifest["training"]["trials"]
    ]
    note = f"{MEANING} The setting was chosen on these scores, so they flatter it. Report those of other questions."
    return TextTable("The settings that were tried (%)", note, ["", "gate", *CELLS, " "], rows)


def _setting(trial: Mapping[str, Any]) -> str:
    if not trial["heads"]:
        return "unsteered"
    if trial["strength"] is None:
        return f"{counted(trial['heads'], 'head')} silenced"
    return f"{counted(trial['heads'], 'learned factor')}, strength {trial['strength']:g}"
