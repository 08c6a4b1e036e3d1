"""The fields of a record, as JSON or Python writes one. The text is parsed, and never run."""

import ast
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import regex

from interp.citations.evidence.terms import terms_of
from interp.core.text import Span

_CONSTANTS = {"true": True, "false": False, "null": None}
_WORD_BREAK = regex.compile(r"(?<=\p{Ll}{2})(?=\p{Lu}\p{Ll})(?<!Wi)|_+")


@dataclass(frozen=True)
class Field:
    start: int  # of its key
    value_span: Span
    key: str  # in plain words
    parent: str  # the key of the object around it, if there is one
    value: Any

    @property
    def name(self) -> str:
        return f"{self.parent}, {self.key}" if self.parent else self.key

    @cached_property
    def key_terms(self) -> list[str]:
        """Those of its key's last two words, since a longer key begins with its group: "RestaurantsGoodForGroups"."""
        return terms_of(self.key)[-2:]

    @property
    def is_text(self) -> bool:
        return isinstance(self.value, str)

    @property
    def plain(self) -> str:
        return f"{self.name}: {_spelt(self.value)}".rstrip(".") + "."


def fields_of(text: str) -> list[Field]:
    """In the order of the text. There are none unless all of it is an object, or a list of objects."""
    body = text.strip()
    if not regex.match(r"\[?\s*\{", body):
        return []
    try:
        # Python's grammar covers JSON's, and its parser says where each part stands.
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(body, mode="eval").body
        return list(_fields(tree, tree, (), _locator(body, len(text) - len(text.lstrip()))))
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return []


def _fields(
    key: ast.expr, value: ast.expr, path: tuple[str, ...], locate: Callable[[ast.expr], Span]
) -> Iterator[Field]:
    if isinstance(value, ast.Dict):
        for inner_key, inner in zip(value.keys, value.values, strict=True):
            if inner_key is None:
                raise ValueError("an unpacked object is code")
            yield from _fields(inner_key, inner, (*path, str(ast.literal_eval(inner_key))), locate)
    elif isinstance(value, ast.List) and any(isinstance(item, ast.Dict) for item in value.elts):
        for item in value.elts:
            # The keys of a list's objects say what they are, as in "reviews": [{"stars": 4}].
            yield from _fields(item, item, path, locate)
    elif path:
        parent, own = (_WORD_BREAK.sub(" ", name) for name in ("", *path)[-2:])
        yield Field(locate(key)[0], locate(value), own, parent, _value(value))
    else:
        raise ValueError("it is no record")


def _value(node: ast.expr) -> Any:
    if isinstance(node, ast.List):
        return list(map(_value, node.elts))
    return _CONSTANTS[node.id] if isinstance(node, ast.Name) and node.id in _CONSTANTS else ast.literal_eval(node)


def _spelt(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_spelt, value)) or "none"
    if isinstance(value, bool):
        return "yes" if value else "no"
    # JSON escapes a character beyond the first plane as two halves.
    text = "unknown" if value is None else str(value).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return " ".join(text.split())


def _locator(body: str, shift: int) -> Callable[[ast.expr], Span]:
    """The parser counts lines and UTF-8 bytes, where a span counts characters."""
    encoded = body.encode()
    line_starts = [0, *(found.end() for found in regex.finditer(rb"\r\n?|\n", encoded))]
    begins_a_character = np.frombuffer(encoded, np.uint8) & 0xC0 != 0x80
    characters = np.concatenate([[0], begins_a_character.cumsum()]) + shift

    def locate(node: ast.expr) -> Span:
        start = line_starts[node.lineno - 1] + node.col_offset
        end = line_starts[(node.end_lineno or 0) - 1] + (node.end_col_offset or 0)
        return int(characters[start]), int(characters[end])

    return locate
