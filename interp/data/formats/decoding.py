"""From bytes to text."""

import codecs
import io
from collections.abc import Iterator
from functools import partial
from typing import IO

import chardet

from interp.core.errors import DataWarning, InterpError, warn

_CHUNK = 2**20
_BYTES_EXAMINED = 2**25
_REMEDY = "Save it as UTF-8, or name the encoding of a --dataset, as in --encoding cp1250."


def decode(stream: IO[bytes], name: str, encoding: str | None) -> Iterator[str]:
    """The text in large pieces, with plain newlines, and without byte-order marks at its start."""
    encoding = encoding or _encoding_of(stream, name)
    try:
        "a".encode(encoding)
    except (LookupError, ValueError):
        raise InterpError(f"Unknown --encoding {encoding!r}. Give one such as utf-8, cp1252 or shift_jis.") from None
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    line = 1
    try:
        for number, text in enumerate(codecs.iterdecode(iter(partial(stream.read, _CHUNK), b""), encoding)):
            if "\0" in text:
                line += text.count("\n", 0, text.index("\0"))
                raise InterpError(
                    f"{name}, line {line}: a NUL byte. The file is damaged or is not text; save it again."
                )
            yield newlines.decode(text if number else text.lstrip("\ufeff"))
            line += text.count("\n")
    except UnicodeError as error:
        line += error.object.count(b"\n", 0, error.start) if isinstance(error, UnicodeDecodeError) else 0
        raise InterpError(f"{name}, line {line}: the text is not {encoding}. {_REMEDY}") from error


def _encoding_of(stream: IO[bytes], name: str) -> str:
    start = stream.read(_BYTES_EXAMINED)
    stream.seek(0)
    found = chardet.detect(start, encoding_era=chardet.EncodingEra.MODERN_WEB, max_bytes=_BYTES_EXAMINED)["encoding"]
    if found is None or codecs.lookup(found).name in ("ascii", "utf-8", "utf-8-sig") or _is_damaged_utf_8(start):
        return "utf-8"
    warn(f"{name} is not UTF-8, and is read as {found}. Are its letters wrong? {_REMEDY}", DataWarning)
    return found


def _is_damaged_utf_8(data: bytes) -> bool:
    """One character that a logger has cut in half must get its line named, and not all the others garbled."""
    text = data.decode(errors="replace")
    return 4 * text.count("\ufffd") < len(text) - len(text.encode("ascii", errors="ignore"))
