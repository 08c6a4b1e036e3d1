"""A corpus of passages, mapped from disk so that its size does not cost memory."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import pyarrow as pa

from interp.core import progress
from interp.core.errors import InterpError, first_line
from interp.core.files import atomic, cache_folder, digest, file_digest
from interp.data.cells import as_text
from interp.data.formats import read_records
from interp.data.formats.record import Expected
from interp.data.notes import Notes
from interp.data.passages import FIELDS, read_passage
from interp.data.records import Passage

_SCHEMA = pa.schema({"id": pa.string(), "title": pa.string(), "text": pa.string()})
_BATCH = 10_000


@dataclass(frozen=True)
class Corpus:
    table: pa.Table
    sha256: str

    @classmethod
    def of_passages(cls, passages: Iterable[Passage]) -> "Corpus":
        distinct = list(dict.fromkeys((passage.title, passage.text) for passage in passages))
        rows = [{"id": str(row), "title": title, "text": text} for row, (title, text) in enumerate(distinct)]
        return cls(pa.Table.from_pylist(rows, _SCHEMA), digest(distinct))

    @classmethod
    def of_file(cls, name: str) -> "Corpus":
        path = Path(name).expanduser()
        if not path.is_file():
            raise InterpError(f"There is no corpus file {name}. Check the --corpus path.")
        sha256 = file_digest(path)
        stored = _index_folder(sha256) / "passages.arrow"
        if not stored.exists():
            with atomic(stored) as draft:
                _convert(path, draft)
        try:
            return cls(pa.ipc.open_file(pa.memory_map(str(stored))).read_all(), sha256)
        except (OSError, pa.ArrowException) as error:
            raise damaged_index(stored, error) from error

    def __len__(self) -> int:
        return self.table.num_rows

    def index_path(self, name: str) -> Path:
        return _index_folder(self.sha256) / name

    def take(self, rows: Sequence[int]) -> list[Passage]:
        titles, texts = self.table["title"], self.table["text"]
        return [Passage(titles[row].as_py(), texts[row].as_py()) for row in rows]

    def searchable_texts(self, batch_size: int) -> Iterator[list[str]]:
        for batch in self.table.to_batches(batch_size):
            yield [f"{row['title']} {row['text']}".strip() for row in batch.to_pylist()]


def damaged_index(path: Path, error: BaseException) -> InterpError:
    return InterpError(f"The index {path} is damaged ({first_line(error)}). Delete it, and it is built again.")


def _index_folder(sha256: str) -> Path:
    return cache_folder() / "indexes" / sha256[:24]


def _rows(path: Path) -> Iterator[dict[str, str]]:
    notes = Notes()
    for number, record in enumerate(read_records(path, Expected(FIELDS.knows, passed_over=notes.add_unused)), 1):
        id_, passage, unused = read_passage(record.values, record.where)
        notes.add_unused(unused)
        if not passage.text.strip():
            notes.add("Passages of the corpus have no text, and can be found by their titles alone", record.where)
        yield {"id": as_text(id_, "the id", record.where) or str(number), "title": passage.title, "text": passage.text}
    notes.warn(str(path))


def _convert(path: Path, draft: Path) -> None:
    rows, count = _rows(path), 0
    with pa.ipc.new_file(str(draft), _SCHEMA) as writer, progress.task(f"Reading {path.name}", None) as advance:
        while batch := list(islice(rows, _BATCH)):
            writer.write_table(pa.Table.from_pylist(batch, _SCHEMA))
            count += len(batch)
            advance(len(batch))
    if not count:
        raise InterpError(f"{path} holds no passages. Give --corpus a file with a 'text' column.")
