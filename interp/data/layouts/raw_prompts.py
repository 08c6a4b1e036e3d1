"""Raw prompts, each with a true and a false continuation, as in Ortu et al.'s version of CounterFact.

A row with a `corrupted` prompt too is a pair, as circuit tasks have them.
"""

from functools import partial

from interp.data.fields import QUESTION_FIELDS, Found
from interp.data.layouts.layout import Cells, Layout


def _read(gold: str, false: str, cells: Cells) -> Found:
    if any(map(cells.has, (*QUESTION_FIELDS["question"], *QUESTION_FIELDS["passages"]))):
        return {}  # its `prompt` is then a question, or a log of what was sent
    columns = {"prompt": "prompt", "answers": gold, "substitute": false}
    if corrupted := next(filter(cells.has, ("corrupted", "corrupted_prompt")), None):
        columns["corrupted"] = corrupted
    return {field: (column, cells.raw(column)) for field, column in columns.items()}


_CONTINUATIONS = (("target_true", "target_new"), *((gold, "substitute") for gold in ("gold", "answers", "answer")))
LAYOUTS = tuple(Layout("raw prompts", ("prompt", *pair), partial(_read, *pair)) for pair in _CONTINUATIONS)
