"""Reading a run folder, and writing to it as its only writer."""

import re
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import filelock
import pyarrow as pa
import pyarrow.parquet as pq

from interp.errors import InterpError, StorageError, first_line
from interp.files import UNFINISHED, atomic, storage_error
from interp.runs.manifests import MANIFEST, Manifest, read_manifest, write_manifest
from interp.runs.schemas import ADDED_COLUMNS, ON_REQUEST, SCHEMAS, schema_of

Row = Mapping[str, Any]

# The interval grows with the time that the run has taken, so that a long one writes few files.
SECONDS_BETWEEN_PARTS = 5
_SECONDS_BEFORE_IT_GROWS = 50
_MOST_SECONDS_BETWEEN_PARTS = 120
_PART = re.compile(r"part-[0-9]{6,}\.parquet")
_LOCK = ".lock"


class RunFolder:
    """Reading takes no lock: a part has its final name only once it is whole."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.manifest_path = path / MANIFEST

    def manifest(self) -> Manifest | None:
        return read_manifest(self.path, "run")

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

    def read(self, table: str, columns: Sequence[str] | None = None) -> pa.Table:
        names = list(columns or schema_of(table).names)
        pieces = [schema_of(table).empty_table().select(names)]
        for part in self.parts(table):
            try:
                with pq.ParquetFile(part, page_checksum_verification=True) as file:
                    pieces.append(_read_part(file, table, pieces[0].schema))
            except (OSError, ValueError, KeyError, pa.ArrowException) as error:
                raise InterpError(
                    f"{part} is damaged ({first_line(error)}). Delete it and repeat the command that made "
                    "the run, which computes only the rows that are then missing."
                ) from error
        return pa.concat_tables(pieces)

    def keys(self, table: str, columns: Sequence[str]) -> set[tuple[Any, ...]]:
        return set(zip(*(column.to_pylist() for column in self.read(table, columns).columns), strict=True))

    @contextmanager
    def writing(self) -> Iterator["RunWriter"]:
        """Hold the folder against other processes. However the block ends, the rows given are stored."""
        existed = self.path.exists()
        with self._locked():
            try:
                writer = RunWriter(self)
                try:
                    yield writer
                except StorageError:
                    raise
                except BaseException:
                    writer.flush()
                    raise
                writer.flush()
            finally:
                if not existed and not self.manifest_path.exists():
                    with suppress(OSError):  # a run that never began leaves nothing behind
                        (self.path / _LOCK).unlink()
                        self.path.rmdir()

    @contextmanager
    def _locked(self) -> Iterator[None]:
        if self.path.is_file() or (not self.manifest_path.exists() and any(self.path.glob("[!.]*"))):
            raise InterpError(
                f"{self.path} exists and is not a run folder: it has no manifest.json. "
                "Give --out a new or empty folder."
            )
        lock = filelock.FileLock(self.path / _LOCK)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire(blocking=False)
        except filelock.Timeout:
            raise InterpError(
                f"Another process is writing to {self.path}. Wait for it to end, or use another --out."
            ) from None
        except OSError as error:
            raise storage_error(self.path, error) from error
        try:
            for leftover in self.path.glob(f"*/{UNFINISHED}*"):
                leftover.unlink()
            yield
        finally:
            lock.release()


def _read_part(file: pq.ParquetFile, table: str, schema: pa.Schema) -> pa.Table:
    stored = file.schema_arrow.names
    absent = [name for name in ADDED_COLUMNS.get(table, ()) if name in schema.names and name not in stored]
    rows = file.read([name for name in schema.names if name not in absent], use_threads=False)
    for name in absent:
        rows = rows.append_column(name, pa.nulls(file.metadata.num_rows, schema.field(name).type))
    return rows.select(schema.names).cast(schema)


class RunWriter:
    """Gathers rows, and stores them as a new part every so often."""

    def __init__(self, folder: RunFolder) -> None:
        self.folder = folder
        self._waiting: dict[str, list[Row]] = {table: [] for table in SCHEMAS}
        self._next_part = {table: self._after_last_part(table) for table in SCHEMAS}
        self._began = time.monotonic()
        self._last_flush = -float("inf")

    def write_manifest(self, manifest: Manifest) -> None:
        write_manifest(self.folder.path, "run", manifest)
        for table in SCHEMAS.keys() - ON_REQUEST:
            if not self._next_part[table]:  # an empty part gives a table without rows its columns
                self._write_part(table, [])

    def hold(self, table: str, rows: Iterable[Row]) -> None:
        """Keep rows for the next flush."""
        self._waiting.setdefault(table, []).extend(rows)

    def add(self, table: str, rows: Iterable[Row]) -> None:
        self.hold(table, rows)
        self.flush_if_due()

    def flush_if_due(self) -> None:
        now = time.monotonic()
        interval = SECONDS_BETWEEN_PARTS * max(1, (now - self._began) / _SECONDS_BEFORE_IT_GROWS)
        if now - self._last_flush >= min(interval, _MOST_SECONDS_BETWEEN_PARTS):
            self.flush()

    def flush(self) -> None:
        for table in list(self._waiting):
            # Taken first: an interruption here may cost these rows, but cannot store them twice.
            rows = self._waiting[table]
            self._waiting[table] = []
            if rows:
                self._write_part(table, rows)
                self._last_flush = time.monotonic()

    def _after_last_part(self, table: str) -> int:
        return max((int(part.stem.removeprefix("part-")) + 1 for part in self.folder.parts(table)), default=0)

    def _write_part(self, table: str, rows: list[Row]) -> None:
        number = self._next_part.get(table) or self._after_last_part(table)
        self._next_part[table] = number + 1
        with atomic(self.folder.path / table / f"part-{number:06d}.parquet") as draft:
            pq.write_table(
                pa.Table.from_pylist(rows, schema_of(table)), draft, compression="zstd", write_page_checksum=True
            )
