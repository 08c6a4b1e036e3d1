"""From bytes to text."""

import codecs
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import IO

import chardet

from interp.data.formats.record import DAMAGED_ARCHIVE
from interp.errors import DataWarning, InterpError, warn

_CHUNK = 2**20
_SAMPLE = 2**16
# Left free, a detector takes a short Western file for Baltic or Chinese. These are what Excel and editors write.
_UTF_8 = ("ascii", "utf-8", "utf-8-sig")
_CANDIDATES = (*_UTF_8, "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_REMEDY = "Save it as UTF-8, or name the encoding of a --dataset, as in --encoding cp1250."


def decode(stream: IO[bytes], name: str, encoding: str | None) -> Iterator[str]:
    """The text in large pieces, without byte-order marks at its start."""
    if encoding is None:
        encoding = chardet.detect(_sample(stream), include_encodings=_CANDIDATES)["encoding"] or "utf-8"
        if codecs.lookup(encoding).name not in _UTF_8:
            warn(f"{name} is not UTF-8, and is read as {encoding}. Are its letters wrong? {_REMEDY}", DataWarning)
    try:
        "a".encode(encoding)
    except (LookupError, ValueError):
        raise InterpError(f"Unknown --encoding {encoding!r}. Give one such as utf-8, cp1252 or shift_jis.") from None
    line = 1
    try:
        for number, text in enumerate(codecs.iterdecode(iter(partial(stream.read, _CHUNK), b""), encoding)):
            if "\0" in text:
                line += text.count("\n", 0, text.index("\0"))
                raise InterpError(
                    f"{name}, line {line}: a NUL byte. The file is damaged or is not text; save it again."
                )
            yield text if number else text.lstrip("\ufeff")
            line += text.count("\n")
    except UnicodeError as error:
        line += error.object.count(b"\n", 0, error.start) if isinstance(error, UnicodeDecodeError) else 0
        raise InterpError(f"{name}, line {line}: the text is not {encoding}. {_REMEDY}") from error


def _sample(stream: IO[bytes]) -> bytes:
    """The start, and the first stretch beyond ASCII: a large file's only accent may be in its last line."""
    blocks = iter(partial(stream.read, _SAMPLE), b"")
    sample = next(blocks, b"")
    with suppress(*DAMAGED_ARCHIVE):  # the reader comes to that after any earlier fault
        if sample.isascii():
            sample += next((block for block in blocks if not block.isascii()), b"")
        sample += next(blocks, b"")
    stream.seek(0)
    return sample
