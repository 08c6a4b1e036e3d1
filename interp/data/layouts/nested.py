"""Records that hold several questions, as those of SQuAD and MRQA do."""

from collections.abc import Iterator, Sequence

from interp.data.fields import NESTINGS
from interp.data.formats.record import Record
from interp.data.layouts.layout import Cells


def one_question_each(record: Record, question_path: Sequence[str]) -> Iterator[Record]:
    """Each question with all the fields around it. `question_path` holds the steps of a dotted `--field question`."""
    cells = Cells(record.values, record.where)
    if len(record.values) == 1 and cells.has("header"):  # MRQA's first line describes the file
        return
    for steps in [question_path[:-1]] if len(question_path) > 1 else NESTINGS:
        for skipped in range(min(2, len(steps))):  # the reader may have unwrapped a `data` already
            if _leads_into_a_list(Cells(record.values, record.where), steps[skipped:]):
                yield from _flattened(record, steps[skipped:])
                return
    yield record


def _leads_into_a_list(cells: Cells, steps: Sequence[str]) -> bool:
    is_list = False
    for step in steps:
        if not cells.has(step):
            return False
        is_list |= isinstance(cells.value(step), list)
        items = cells.items(step)
        if not items:  # an empty list of questions, unless more steps would have to show that
            return is_list and step == steps[-1]
        if not isinstance(items[0], dict):
            return False
        cells = Cells(items[0], cells.where)
    return is_list


def _flattened(record: Record, steps: Sequence[str]) -> Iterator[Record]:
    cells = Cells(record.values, record.where)
    if not (steps and cells.has(steps[0])):
        yield record
        return
    items = cells.items(steps[0])
    around = cells.rest()
    for number, item in enumerate(items, 1):
        own = item if isinstance(item, dict) else {steps[0]: item}
        yield from _flattened(Record(f"{record.where}, {steps[0]} {number}", around | own), steps[1:])
