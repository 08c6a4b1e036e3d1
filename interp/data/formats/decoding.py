"""From bytes to text. An encoding is guessed only where the result reads as Western text."""

import codecs
from collections.abc import Iterator
from typing import IO

import regex

from interp.errors import DataWarning, InterpError, warn

_CHUNK = 2**20
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)
_LEGACY = {"cp1252": "Windows-1252", "mac_roman": "Mac Roman"}
# What other encodings turn into when read as one of those.
_GARBLED = regex.compile(
    r"""[[^\x00-\x7f]--[\xa0‘’“”–—…«»]]{3}
      | \p{Ll}[\p{Lu}--\x00-\x7f]
      | \p{L}[[^\x00-\x7f\p{L}]--[\xa0\xad’´–—…·]]\p{L}
      | \p{L}[–—’´][\p{L}--\x00-\x7f]{2}
      | (?<![\p{L}\p{N}])[\p{Ll}--\x00-\x7f]\p{Lu}\p{Ll}
      | [\p{Ll}][¹³‚„ˆ‰†‡˜](?![\p{L}\p{N}])
      | \p{L}‘(?!\p{L}) | (?<!\p{L})[ÐÑŽŸˆ](?!\p{L})
      | [ÃÂ][^\x00-\x7f] | â€""",
    regex.V1 | regex.VERBOSE,
)


def decode(stream: IO[bytes], name: str, encoding: str | None) -> Iterator[str]:
    """The text in large pieces, without byte-order marks at its start."""
    chunk = stream.read(_CHUNK)
    encoding = encoding or _declared(chunk)
    decoder = _decoder(encoding) if encoding else None
    guessed = False
    line = 1
    first = True
    while True:
        if decoder is None and not chunk.isascii():  # up to here, every candidate agreed
            encoding = _guess(chunk, name, line)
            decoder, guessed = _decoder(encoding), encoding in _LEGACY
        try:
            text = decoder.decode(chunk, final=not chunk) if decoder else chunk.decode("ascii")
        except UnicodeError as error:
            raise _undecodable(name, line + chunk.count(b"\n", 0, getattr(error, "start", 0)), encoding) from error
        if guessed and (garbled := _GARBLED.search(text)):
            raise _undecodable(name, line + text.count("\n", 0, garbled.start()), encoding)
        if "\0" in text:
            line += text.count("\n", 0, text.index("\0"))
            raise InterpError(f"{name}, line {line}: a NUL byte. The file is damaged or is not text; save it again.")
        if not chunk:
            return
        yield text.lstrip("\ufeff") if first else text
        line += text.count("\n")
        chunk, first = stream.read(_CHUNK), False


def _decoder(encoding: str) -> codecs.IncrementalDecoder:
    try:
        "a".encode(encoding)
    except (LookupError, ValueError):
        raise InterpError(f"Unknown --encoding {encoding!r}. Give one such as utf-8, cp1252 or shift_jis.") from None
    return codecs.getincrementaldecoder(encoding)()


def _declared(start: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if start.startswith(mark):
            return encoding
    # Field names are ASCII, so UTF-16 without a mark begins with a NUL in every other byte.
    even, odd = start[0:8:2], start[1:8:2]
    if len(odd) == 4 and all(even) and not any(odd):
        return "utf-16-le"
    if len(odd) == 4 and all(odd) and not any(even):
        return "utf-16-be"
    return None


def _guess(chunk: bytes, name: str, line: int) -> str:
    try:
        codecs.getincrementaldecoder("utf-8")().decode(chunk)
        return "utf-8"
    except UnicodeDecodeError as error:
        line += chunk.count(b"\n", 0, error.start)
    if chunk.decode("utf-8", "ignore").isascii():  # else UTF-8 is mixed with something else
        for encoding, label in _LEGACY.items():
            text = chunk.decode(encoding, "replace")
            if "\ufffd" not in text and not _GARBLED.search(text):
                warn(f"{name} is not UTF-8: reading it as {label}. Pass --encoding if that is wrong.", DataWarning)
                return encoding
    raise _undecodable(name, line, "UTF-8")


def _undecodable(name: str, line: int, encoding: str | None) -> InterpError:
    return InterpError(
        f"{name}, line {line}: the text is not {encoding}, and its encoding cannot be told. "
        "Save the file as UTF-8, or name the encoding, as in --encoding cp1251."
    )
