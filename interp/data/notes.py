"""What a reader has left out, or has read in one of two ways. Each kind becomes one warning."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from interp.core.errors import DataWarning, InterpError, warn
from interp.data.fields import column_key

_NAMED = 5
_COLUMNS_NAMED = 40

NO_TEXT = "Passages without any text are left out"
ONE_ANSWER = 'A cell with a separator in it is read as one answer; write several as a list, as in ["New York", "NYC"]'
PARTS = "An answer that is a list of lists is read as parts that are all needed, each with its aliases"
THINKING = "The <think> block of a response is left out"
SPACE_ADDED = (
    "A space is put between a raw prompt and its continuations, since neither has one (tables lose outer spaces)"
)
OTHER_SUBSTITUTES = "Only the first of several substitutes is put into the passages"
BLANK_ID = "A row without an id is called by its number, as in row-2"
BLANK_QUESTION = "A response without its question is judged against its passages alone"
NO_GOLD = "A gold answer or a substitute that is neither text nor a list is not used"


class TwoReadings(InterpError):
    """The file can be read in two ways. This concerns all its rows, so it is never a reason to leave out one."""


class Notes:
    def __init__(self) -> None:
        self.unused_columns: dict[str, None] = {}  # in the order of the file
        self.kept_columns: dict[str, None] = {}  # a log's, which are not read but stay beside the results
        self._messages: dict[str, None] = {}
        self._counts: Counter[str] = Counter()
        self._places: dict[str, list[str]] = defaultdict(list)

    def add(self, note: str, where: str) -> None:
        self._counts[note] += 1
        if self._counts[note] <= _NAMED:
            self._places[note].append(where)

    def say(self, message: str) -> None:
        """For what concerns the whole file."""
        self._messages[message] = None

    def add_unused(self, columns: Iterable[str]) -> None:
        self.unused_columns.update(dict.fromkeys(columns))

    def add_kept(self, columns: Iterable[str]) -> None:
        self.kept_columns.update(dict.fromkeys(columns))

    def count_as_used(self, names: Iterable[str]) -> None:
        keys = set(map(column_key, names))
        for columns in (self.unused_columns, self.kept_columns):
            for column in [column for column in columns if column_key(column) in keys]:
                del columns[column]

    def warn(self, source: str) -> None:
        if self.unused_columns:
            warn(
                f"These columns of {source} are not used: {', '.join(_first_few(self.unused_columns))}. "
                "If one of them should be, name it with --field.",
                DataWarning,
            )
        if self.kept_columns:
            warn(
                f"These columns of {source} are kept in the results, but not used: "
                f"{', '.join(_first_few(self.kept_columns))}. If one of them should be, name it with --field.",
                DataWarning,
            )
        for message in self._messages:
            warn(message, DataWarning)
        for note, count in self._counts.items():
            warn(f"{note}: {listed(self._places[note], count, separator='; ')}.", DataWarning)

    def unused(self) -> list[str]:
        return _first_few(self.unused_columns | self.kept_columns)


def _first_few(columns: Iterable[str]) -> list[str]:
    """A file may have a million keys, which no message or manifest should hold."""
    names = [name[:80] for name in columns]
    rest = [f"and {len(names) - _COLUMNS_NAMED:,} more"] if len(names) > _COLUMNS_NAMED else []
    return [*names[:_COLUMNS_NAMED], *rest]


def listed(names: Sequence[str], count: int | None = None, separator: str = ", ") -> str:
    """The first few names, and how many more there are."""
    more = (count or len(names)) - _NAMED
    return separator.join(names[:_NAMED]) + (f" and {more:,} more" if more > 0 else "")
