"""What the first rows of a file say about it: whether it is a log, and what its column `answer` holds."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress

from interp.core.errors import InterpError
from interp.data.fields import LOG_FIELDS, Fields, Found, column_key
from interp.data.finding import LOG_COLUMNS, FieldFinder, Purpose
from interp.data.formats.record import Record
from interp.data.labels import judges_a_response, label_field_called
from interp.data.layouts.layout import LeftOut
from interp.data.notes import Notes, TwoReadings

COUNT = 50
_ENDS_AS_A_SENTENCE = re.compile(r"""(?:[.!?]["'”’)*]{0,3}|[。！？]|\[[^\[\]]{1,200}\])$""")
_FEWEST_WORDS = 3  # of a sentence
_MOST_WORDS = 25  # of a gold answer

# For a log whose `answer` is its response.
ANSWER_IS_THE_RESPONSE = LOG_FIELDS | {
    "answers": tuple(name for name in LOG_FIELDS["answers"] if name.partition(".")[0] != "answer")
}


class FirstRows:
    """They are read as a log's. Whatever is wrong with them is reported when the whole file is read."""

    def __init__(self, records: Sequence[Record], fields: Fields) -> None:
        finder = FieldFinder(fields, Notes(), Purpose.LOG)
        self._is_ambiguous = False
        self._rows: list[Found] = []
        for record in records:
            with suppress(InterpError, LeftOut):
                try:
                    self._rows += [finder.find(own) for own in finder.split(record)]
                except TwoReadings:
                    self._is_ambiguous = True
        self._is_settled = "layout" in finder.columns or "answers" in fields.chosen or "response" in finder.columns

    @property
    def has_responses(self) -> bool:
        logged = (row for row in self._rows if "prompt" not in row and "response" in row)
        return self._is_ambiguous or self.answer_is_the_response or any(row["response"][1] for row in logged)

    @property
    def has_only_labels(self) -> bool:
        """Whether a column is called as a label is, and none as a gold answer is."""
        is_labelled = any(label_field_called(str(name)) for row in self._rows for name in row[LOG_COLUMNS][1])
        return is_labelled and (self.answer_is_the_response or not any("answers" in row for row in self._rows))

    @property
    def answer_is_the_response(self) -> bool:
        """A gold answer is a few words. A response is whole sentences, or has a label that judges it."""
        rows = [row for row in self._rows if column_key(row.get("answers", ("",))[0]) == "answer"]
        if self._is_settled or not rows:
            return False
        if any(_is_judged(row[LOG_COLUMNS][1]) for row in rows):
            return True
        texts = [text.strip() for row in rows if isinstance(text := row["answers"][1], str) and text.strip()]
        return sum(map(_is_a_sentence, texts)) > len(texts) / 2


def _is_judged(cells: Mapping[object, object]) -> bool:
    return any(judges_a_response(str(column), cell) for column, cell in cells.items())


def _is_a_sentence(text: str) -> bool:
    words = len(text.split())
    is_long_enough = words >= _FEWEST_WORDS or text.endswith(("。", "！", "？"))
    return words > _MOST_WORDS or (is_long_enough and bool(_ENDS_AS_A_SENTENCE.search(text[-300:])))
