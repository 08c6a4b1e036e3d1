"""Reading a run folder, and writing to it as its only writer."""

import re
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from interp.core.errors import InterpError, StorageError, first_line
from interp.core.files import UNFINISHED, atomic
from interp.core.locking import locked
from interp.core.manifests import MANIFEST, Manifest, read_manifest, write_manifest
from interp.runs.manifests import RUN_FOLDER
from interp.runs.migrations import added_columns
from interp.runs.schemas import (
    BANKS,
    CONTEXTS,
    COSTS,
    CRITIQUES,
    IN_EVERY_FOLDER,
    MEASURE_TABLE,
    RUN_TABLES,
    SKIPPED,
    Table,
    schema_of,
)

Row = Mapping[str, Any]

# The interval grows with the time that the run has taken, so that a long one writes few files.
SECONDS_BETWEEN_PARTS = 5
_SECONDS_BEFORE_IT_GROWS = 50
_MOST_SECONDS_BETWEEN_PARTS = 120
_MOST_ROWS_WAITING = 20_000  # so that neither writing a part nor reading it takes more memory in a longer run
_TABLE_NAME = re.compile(f"[a-z]+|{MEASURE_TABLE.pattern}")
_PART = re.compile(r"part-[0-9]{6,}\.parquet")
_ROWS_AT_A_TIME = 64  # more would be large as Python lists


def place_for_the_replaced(folder: Path) -> Path:
    """The next free place in a run's or a study's folder for results that newer ones replace."""
    places = (folder / "replaced" / str(number) for number in count(1))
    return next(place for place in places if not place.exists())


class RunFolder:
    """Reading takes no lock: a part has its final name only once it is whole."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.manifest_path = path / MANIFEST

    def manifest(self) -> Manifest | None:
        return read_manifest(self.path, RUN_FOLDER)

    def tables(self) -> list[Table]:
        """Every table that it has, whichever feature wrote it. A feature's has the columns of its last part."""
        found = []
        names = {part.parent.name for part in self.path.glob("*/part-*.parquet")}
        for name in sorted(filter(_TABLE_NAME.fullmatch, names)):  # a user's copy of a table is none
            part = self.parts(name)[-1]
            with _blaming(part):
                found.append(RUN_TABLES.get(name) or Table(name, pq.read_schema(part)))
        return [table for table in found if "example_id" in table.schema.names]

    def filled_tables(self) -> list[str]:
        """Those of the `result_tables` that have rows."""
        return list(filter(self.has_rows, self.result_tables()))

    def result_tables(self) -> list[Table]:
        """Those that hold what the model made of the prompts."""
        return [table for table in self.tables() if table not in (CONTEXTS, SKIPPED, BANKS, COSTS, CRITIQUES)]

    def parts(self, table: str) -> list[Path]:
        try:  # not `glob`, which takes a folder that it may not read for an empty one
            files = sorted(file for file in (self.path / table).iterdir() if file.match("[!.]*.parquet"))
        except FileNotFoundError:
            return []
        except OSError as error:
            raise InterpError(f"Cannot read {self.path / table}: {error.strerror}. Check it and its rights.") from error
        for file in files:
            if not _PART.fullmatch(file.name):
                raise InterpError(f"interp did not write {file}, and its rows may be there twice. Move it elsewhere.")
        return files

    def read(
        self, table: str, columns: Sequence[str] | None = None, example_ids: Collection[str] | None = None
    ) -> pa.Table:
        empty = schema_of(table).empty_table().select(list(columns or schema_of(table).names))
        return pa.concat_tables([empty, *self.read_parts(table, columns, example_ids)])

    def read_parts(
        self, table: str, columns: Sequence[str] | None = None, example_ids: Collection[str] | None = None
    ) -> Iterator[pa.Table]:
        """For a table that may be too large to hold. The rows of one response are always in one part."""
        wanted = None if example_ids is None else pa.array(list(example_ids), pa.string())
        for part in self.parts(table):
            if wanted is None:
                yield _read_part(part, table, columns)
                continue
            is_wanted = pc.is_in(_read_part(part, table, ["example_id"])["example_id"], wanted)
            if pc.any(is_wanted).as_py():
                yield _read_part(part, table, columns).filter(is_wanted)

    def rows(self, table: str, columns: Sequence[str] | None = None) -> Iterator[Row]:
        """One by one, in the order in which they are stored."""
        for part in self.read_parts(table, columns):
            for batch in part.to_batches(_ROWS_AT_A_TIME):
                yield from batch.to_pylist()

    def keys(self, table: str, columns: Sequence[str]) -> set[tuple[Any, ...]]:
        found: set[tuple[Any, ...]] = set()
        for part in self.read_parts(table, columns):
            distinct = part.group_by(list(columns), use_threads=False).aggregate([])
            found.update(zip(*(distinct[name].to_pylist() for name in columns), strict=True))
        return found

    def has_rows(self, table: str) -> bool:
        return any(part.num_rows for part in self.read_parts(table, ["example_id"]))

    @contextmanager
    def writing(self) -> Iterator["RunWriter"]:
        """Hold the folder against other processes. However the block ends, the rows given are stored."""
        if self.path.is_file() or (not self.manifest() and any(self.path.glob("[!.]*"))):
            raise InterpError(
                f"{self.path} exists and is not a run folder: it has no manifest.json. "
                "Give --out a new or empty folder."
            )
        with locked(self.path):
            for leftover in self.path.glob(f"*/{UNFINISHED}*"):
                leftover.unlink()
            writer = RunWriter(self)
            try:
                yield writer
            except StorageError:
                raise
            except BaseException:
                writer.flush()
                raise
            writer.flush()


def _read_part(part: Path, table: str, columns: Sequence[str] | None = None) -> pa.Table:
    schema = pa.schema([schema_of(table).field(name) for name in columns or schema_of(table).names])
    with _blaming(part), pq.ParquetFile(part, page_checksum_verification=True) as file:
        absent = added_columns(table, file.schema_arrow.names, schema)
        rows = file.read([name for name in schema.names if name not in absent], use_threads=False)
        for name in absent:
            rows = rows.append_column(name, pa.nulls(file.metadata.num_rows, schema.field(name).type))
        return rows.select(schema.names).cast(schema)


@contextmanager
def _blaming(part: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, KeyError, pa.ArrowException) as error:
        raise InterpError(
            f"{part} is damaged ({first_line(error)}). Delete it and repeat the command that made "
            "the run, which computes only the rows that are then missing."
        ) from error


def _write_part(part: Path, rows: pa.Table) -> None:
    with atomic(part) as draft:
        pq.write_table(rows, draft, compression="zstd", write_page_checksum=True)


class RunWriter:
    """Gathers rows, and stores them as a new part every so often."""

    def __init__(self, folder: RunFolder) -> None:
        self.folder = folder
        self.has_added = False
        self._waiting: dict[str, list[Row]] = {table: [] for table in RUN_TABLES}
        self._next_part = {table: self._after_last_part(table) for table in RUN_TABLES}
        self._began = time.monotonic()
        self._last_flush = -float("inf")

    def write_manifest(self, manifest: Manifest) -> None:
        write_manifest(self.folder.path, RUN_FOLDER, manifest)
        for table in IN_EVERY_FOLDER:
            if not self._next_part[table]:  # an empty part gives a table without rows its columns
                self._write_part(table, [])

    def hold(self, table: str, rows: Iterable[Row]) -> None:
        """Keep rows for the next flush."""
        waiting = self._waiting.setdefault(table, [])
        waiting.extend(rows)
        self.has_added |= bool(waiting)

    def add(self, table: str, rows: Iterable[Row]) -> None:
        self.hold(table, rows)
        self.flush_if_due()

    def flush_if_due(self) -> None:
        now = time.monotonic()
        interval = SECONDS_BETWEEN_PARTS * max(1, (now - self._began) / _SECONDS_BEFORE_IT_GROWS)
        is_full = sum(map(len, self._waiting.values())) >= _MOST_ROWS_WAITING
        if is_full or now - self._last_flush >= min(interval, _MOST_SECONDS_BETWEEN_PARTS):
            self.flush()

    def flush(self) -> None:
        for table in list(self._waiting):
            # Taken first: an interruption here may cost these rows, but cannot store them twice.
            rows = self._waiting[table]
            self._waiting[table] = []
            if rows:
                self._write_part(table, rows)
                self._last_flush = time.monotonic()

    def rewrite(self, table: str, change: Callable[[pa.Table], pa.Table]) -> None:
        """Change the stored rows of a table, a part at a time."""
        for part in self.folder.parts(table):
            rows = _read_part(part, table)
            if not (changed := change(rows)).equals(rows):
                _write_part(part, changed)

    def set_aside(self, example_ids: Collection[str], other_files: Sequence[str]) -> Path:
        """Move these examples' rows out of every table, and out of some other Parquet files. Returns where they are.

        The contexts go last. Until then the next command can tell that these rows are outdated, and goes on from here.
        """
        place = place_for_the_replaced(self.folder.path)
        tables = sorted(set(self.folder.tables()) - {BANKS}, key=lambda table: (table == CONTEXTS, table))
        files = [self.folder.path / name for name in other_files if (self.folder.path / name).is_file()]
        ids = pa.array(list(example_ids), pa.string())
        for file in [*files, *(part for table in tables for part in self.folder.parts(table))]:
            is_outdated = pc.is_in(pq.read_table(file, columns=["example_id"])["example_id"].cast(ids.type), ids)
            if pc.any(is_outdated).as_py():
                rows = pq.read_table(file)
                _write_part(place / file.relative_to(self.folder.path), rows.filter(is_outdated))
                _write_part(file, rows.filter(pc.invert(is_outdated)))
        return place

    def _after_last_part(self, table: str) -> int:
        return max((int(part.stem.removeprefix("part-")) + 1 for part in self.folder.parts(table)), default=0)

    def _write_part(self, table: str, rows: list[Row]) -> None:
        number = self._next_part.get(table) or self._after_last_part(table)
        self._next_part[table] = number + 1
        _write_part(
            self.folder.path / table / f"part-{number:06d}.parquet", pa.Table.from_pylist(rows, schema_of(table))
        )
