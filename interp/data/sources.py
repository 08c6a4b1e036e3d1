"""The records behind `--dataset`: those of a name, a file, RAGTruth's two files, or rows in memory."""

import os
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from pathlib import Path
from typing import Any

from interp.core.errors import InterpError
from interp.core.files import digest, file_digest, file_stamp
from interp.data.formats import format_of, read_records
from interp.data.formats.record import Expected, Record
from interp.data.layouts import ragtruth
from interp.data.named import DATASETS, locate
from interp.data.notes import Notes


class Source:
    def __init__(self, given: Any) -> None:
        self.named = DATASETS.get(given) if isinstance(given, str) else None
        self._given = given
        self._stamps: dict[Path, str] = {}
        self._path = locate(os.fspath(given)) if isinstance(given, str | os.PathLike) else None
        self.place = str(self._path or "Python")
        self.name = str(given) if self.named else self._path.name if self._path else "in-memory"

    def records(self, expected: Expected, notes: Notes) -> Iterator[Record]:
        if self._path is None:
            return _rows_in_memory(self._given)
        records = self._read(self._path, expected)
        first = list(islice(records, 1))
        if not (first and (files := ragtruth.both_files(self._path, first[0]))):
            return chain(first, records)
        responses, sources = (self._read(path, expected) for path in files)
        return ragtruth.joined(responses, sources, lambda where: notes.add("Sources have no response", where))

    @property
    def format(self) -> str:
        return format_of(self._path) if self._path and not self.named else ""

    def sha256(self) -> str | None:
        """Of the files that were read, once they have been."""
        digests = sorted(map(file_digest, self._stamps))
        for path, stamp in self._stamps.items():
            if file_stamp(path) != stamp:  # the hash would vouch for other rows than those read
                raise InterpError(
                    f"{path} changed while it was read. Wait until it is written, then run the command again."
                )
        return digest(digests) if len(digests) > 1 else next(iter(digests), None)

    def _read(self, path: Path, expected: Expected) -> Iterator[Record]:
        self._stamps[path] = file_stamp(path)
        return read_records(path, expected)


def _rows_in_memory(source: Any) -> Iterator[Record]:
    if hasattr(source, "itertuples"):  # a DataFrame
        source = source.to_dict("records")
    elif isinstance(source, Mapping):
        if source and all(hasattr(split, "features") for split in source.values()):
            raise InterpError(f"This data set has splits ({', '.join(map(str, source))}). Pass one of them.")
        source = [source]
    if not isinstance(source, Iterable) or isinstance(source, bytes):
        raise InterpError(
            f"A {type(source).__name__} is not a data set. Pass a name, a path, a list of dicts, "
            "a DataFrame or a Hugging Face data set."
        )
    for number, row in enumerate(source, 1):
        if not isinstance(row, Mapping):
            raise InterpError(f"row {number}: a row must be a dict, not a {type(row).__name__}. Mend or remove it.")
        yield Record(f"row {number}", row)
