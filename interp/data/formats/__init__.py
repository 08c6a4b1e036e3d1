"""Records from a file, whose format is told from its content."""

import gzip
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import IO, cast

from interp.core.errors import InterpError, first_line
from interp.data.formats import delimited, json_stream
from interp.data.formats.decoding import decode
from interp.data.formats.record import DAMAGED_ARCHIVE, Expected, Record, check_unpacked

_GZIP, _PARQUET, _ZIP = b"\x1f\x8b", b"PAR1", b"PK\x03\x04"
_UNREADABLE = {
    b"\xd0\xcf\x11\xe0": "an old .xls or a password-protected workbook",
    b"%PDF": "a PDF",
    b"\x28\xb5\x2f\xfd": "compressed with zstd",
    b"\xfd7zXZ": "compressed with xz",
    b"BZh91AY": "compressed with bzip2",
    b"\x80\x04\x95": "a pickle",
    b"\x80\x05\x95": "a pickle",
    _GZIP: "compressed twice",
}
_FORMATS = "JSON, JSON Lines, CSV, TSV, Parquet or xlsx"


def read_records(path: Path, expected: Expected) -> Iterator[Record]:
    with reading(path), ExitStack() as stack:
        stream = open_bytes(path, stack)
        start = stream.read(8)
        stream.seek(0)
        for magic, what in _UNREADABLE.items():
            if start.startswith(magic):
                raise InterpError(f"{path} is {what}. Save it as {_FORMATS}, gzipped or not.")
        if not start.startswith((_PARQUET, _ZIP)):
            yield from _text_records(decode(stream, str(path), expected.encoding), str(path), expected)
            return
        if isinstance(stream, gzip.GzipFile):  # both formats are read from their end
            unpacked = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(stream, unpacked)
            stream = unpacked
        from interp.data.formats import parquet, workbook

        yield from (parquet if start.startswith(_PARQUET) else workbook).records(stream, str(path), expected)


def format_of(path: Path) -> str:
    with reading(path), path.open("rb") as file:
        start = (gzip.GzipFile(fileobj=file) if file.peek(2).startswith(_GZIP) else file).read(len(_ZIP))
    return {_PARQUET: "Parquet", _ZIP: "workbook"}.get(start, "text")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except DAMAGED_ARCHIVE as error:
        raise InterpError(f"{path} is cut short or damaged ({first_line(error)}). Get a new copy.") from error
    except OSError as error:
        raise InterpError(f"Cannot read {path}: {error.strerror or error}. Check the path and its rights.") from error


def open_bytes(path: Path, stack: ExitStack) -> IO[bytes]:
    stream = stack.enter_context(path.open("rb"))
    if stream.peek(2).startswith(_GZIP):
        unpacked = stack.enter_context(gzip.GzipFile(fileobj=stream))
        _check_size(unpacked, stream, str(path))
        return cast(IO[bytes], unpacked)
    return stream


def _check_size(unpacked: gzip.GzipFile, packed: IO[bytes], name: str) -> None:
    """Unpacking alone is quick, so a file that is too large is refused before any of it is parsed."""
    with suppress(*DAMAGED_ARCHIVE):  # the reader comes to that after any earlier fault
        while unpacked.read(2**20):
            check_unpacked(unpacked.tell(), packed.tell(), name)
    unpacked.seek(0)


def _text_records(chunks: Iterator[str], name: str, expected: Expected) -> Iterator[Record]:
    head = next(chunks, "")
    if head.lstrip()[:15].lower().startswith(("<!doctype", "<html", "<?xml")):
        raise InterpError(f"{name} is a web page or XML. Save the data as {_FORMATS}.")
    reader = json_stream if json_stream.looks_like_json(head) else delimited
    return reader.records(chain([head], chunks), name, expected)
