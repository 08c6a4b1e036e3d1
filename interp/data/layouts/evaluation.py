"""The layouts of evaluation suites: KILT, DeepEval and HaluEval."""

from collections.abc import Iterator

from interp.data.cells import unpacked
from interp.data.fields import Found, column_key
from interp.data.formats.record import Record
from interp.data.layouts.layout import Cells, Layout


def _kilt(cells: Cells) -> Found:
    outputs = cells.items("output")
    if not (outputs and all(isinstance(output, dict) for output in outputs)):
        return {}
    return {"answers": ("output.answer", [Cells(output, cells.where).raw("answer") for output in outputs])}


def split_at_bars(found: Found, where: str) -> Found:
    """DeepEval saves its `retrieval_context` in one cell, with a bar between the passages."""
    column, cell = found.get("passages", ("", None))
    if column_key(column) == "retrievalcontext" and isinstance(unpacked(cell, where), str):
        return found | {"passages": (column, [text.strip() for text in cell.split("|")] if cell else [])}
    return found


def right_and_hallucinated(record: Record) -> Iterator[Record]:
    """For a detector, a row of HaluEval is two labelled responses. Other records stay as they are."""
    cells = Cells(record.values, record.where)
    if not cells.has("right_answer", "hallucinated_answer"):
        yield record
        return
    responses = {"faithful": cells.raw("right_answer"), "hallucinated": cells.raw("hallucinated_answer")}
    for label, response in responses.items():
        yield Record(record.where, cells.rest() | {"response": response, "label": label})


KILT = Layout("KILT", ("input", "output"), _kilt)
