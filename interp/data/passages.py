"""Passages, from each of the shapes in which files hold them."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from interp.core.errors import InterpError
from interp.data.cells import as_text, parsed_or_as_it_is, plain, unpacked
from interp.data.fields import PASSAGE_FIELDS, Fields, column_key
from interp.data.formats.json_stream import SpeltNumber
from interp.data.limits import MAX_PASSAGES, require_at_most
from interp.data.passage_texts import named_passages
from interp.data.records import ROLES, Passage

FIELDS = Fields(PASSAGE_FIELDS)
# What a response's marker may call a passage, best first.
_NAMES = ("passageid", "sourcepage", "source", "filename", "file", "id", "docid", "documentid", "chunkid", "pid")
_SCORE = re.compile(r"-?\d*\.\d+(?:e-?\d+)?")
_AS_LANGCHAIN_PRINTS_IT = re.compile(
    r"""page_content=(['"])(?P<text>.*?)\1(?: metadata=(?P<more>\{.*\}))?""", re.DOTALL
)
_LONGEST_TITLE = 250  # characters
_WORDS_OF_A_SENTENCE = 4


class ReadPassage(NamedTuple):
    id: Any
    passage: Passage
    unused: Sequence[str] = ()  # its other fields


def read_passages(
    value: Any, where: str, title: str = "", gold_titles: Collection[str] = (), response: str = ""
) -> tuple[tuple[Passage, ...], list[str]]:
    """The passages, and those of their fields that are not used.

    Args:
        value: The cell that holds them.
        where: Its place, for messages.
        title: That of a row's one passage.
        gold_titles: The titles of the passages that support the answer.
        response: A logged response to them. Its markers may name them, so they then keep their names.
    """
    is_one_text = isinstance(value, str) and not value.lstrip().startswith(("[", "{"))
    value = _unprinted(value) if is_one_text else unpacked(value, where)
    if value is None or value == "":
        return (), []
    if isinstance(value, dict):
        value = _from_parallel_lists(value, where)
    elif not isinstance(value, list):
        named = named_passages(value) if response and isinstance(value, str) else None
        value = named or [{"title": title, "text": value}]
    items = list(_one_by_one(value))
    require_at_most(MAX_PASSAGES, items, "passages", where)
    read = [read_passage(item, f"{where}, passage {number}") for number, item in enumerate(items, 1)]
    passages = tuple(replace(p, role="gold") if p.title in gold_titles else p for _, p, _ in read)
    unused = list(dict.fromkeys(name for one in read for name in one.unused))
    if not response:
        return passages, unused
    return _with_names(passages, items, response), [name for name in unused if column_key(name) not in _NAMES]


def read_passage(item: Any, where: str) -> ReadPassage:
    if not isinstance(item, dict):
        return ReadPassage(None, Passage("", as_text(item, "the passage", where)))
    places, keys = FIELDS.find_with_columns(item, where)
    found = {field: value for field, (_, value) in places.items()}
    if "text" not in found:
        raise InterpError(f"{where}: no text among its fields ({', '.join(map(str, item))}). Call that field 'text'.")
    role = found.get("role") if found.get("role") in ROLES else ""
    if str(found.get("gold")).lower() in ("true", "1"):
        role = "gold"
    passage = Passage(as_text(found.get("title"), "the title", where), _joined(found["text"], where), str(role))
    unused = [str(name) for name in item if name not in keys.values()] if len(item) > len(keys) else []
    return ReadPassage(found.get("id"), passage, unused)


def read_gold_titles(value: Any, where: str) -> set[str]:
    """Supporting facts come as `[title, sentence number]` pairs, or as one list for each."""
    facts = unpacked(value, where)
    if isinstance(facts, dict):
        return {str(title) for title in plain(facts.get("title")) or ()}
    pairs = map(plain, facts if isinstance(facts, list) else ())
    return {str(pair[0]) for pair in pairs if isinstance(pair, list) and pair}


def _one_by_one(items: list[Any]) -> Iterator[Any]:
    """Each passage as a text or a dict. An inner list is a passage with its title or its score, or several passages."""
    for item in map(plain, items):
        if isinstance(item, str):
            yield _unprinted(item)
            continue
        if not isinstance(item, list):
            yield item
            continue
        parts = _without_scores([plain(part) for part in item])
        if len(parts) == 2 and _may_be_a_title(parts[0], parts[1]):
            yield {"title": parts[0], "text": parts[1]}
        else:
            yield from _one_by_one(parts)


def _without_scores(parts: list[Any]) -> list[Any]:
    """A whole number in the first place may be a title, such as 1984."""

    def is_score(place: int, part: Any) -> bool:
        if isinstance(part, float) or (isinstance(part, str) and _SCORE.fullmatch(part)):
            return True
        return place > 0 and isinstance(part, int | SpeltNumber)

    if any(isinstance(part, list) for part in parts):  # HotpotQA: a title and its sentences
        return parts
    return [part for place, part in enumerate(parts) if not is_score(place, part)] or parts


def _may_be_a_title(first: Any, second: Any) -> bool:
    if isinstance(first, dict | list) or isinstance(second, dict):
        return False
    if isinstance(second, list) or not isinstance(first, str):
        return True
    is_a_sentence = first.rstrip().endswith((".", "。")) and len(first.split()) >= _WORDS_OF_A_SENTENCE
    return not is_a_sentence and len(first) <= _LONGEST_TITLE


def _unprinted(text: str) -> Any:
    """A list may hold each document's printed form."""
    if text.startswith("page_content=") and (found := _AS_LANGCHAIN_PRINTS_IT.fullmatch(text)):
        return {"page_content": found["text"], "metadata": parsed_or_as_it_is(found["more"])}
    printed: Any = text if text.lstrip().startswith("[") else parsed_or_as_it_is(text)
    is_an_object = isinstance(printed, dict) and (text.lstrip()[0] != "{" or "page_content" in printed)
    return printed if is_an_object and "text" in FIELDS.find_with_columns(printed, "")[0] else text


def _with_names(passages: Sequence[Passage], items: Sequence[Any], response: str) -> tuple[Passage, ...]:
    """A `passage_id` that the response cites is written as its marker, which says that markers go by it alone."""
    names = [_name_of(item) for item in items]
    cited = {number for marker in re.findall(r"\[[\d, ]{1,80}\]", response) for number in re.findall(r"\d+", marker)}
    if any(key == _NAMES[0] and name in cited for key, name in names):
        names = [(key, f"[{name}]" if name.isdecimal() else name) for key, name in names]
    return tuple(replace(passage, name=name) for passage, (_, name) in zip(passages, names, strict=True))


def _name_of(item: Any) -> tuple[str, str]:
    """The key that holds its name, in it or in its metadata, and that name."""
    cells: dict[str, Any] = {}
    level = [item] if isinstance(item, dict) else []
    while level:
        cells = {column_key(str(key)): plain(cell) for one in level for key, cell in one.items()} | cells
        level = [inner for one in level for key in ("node", "metadata") if isinstance(inner := one.get(key), dict)]
    for key in _NAMES:
        if isinstance(cell := cells.get(key), str | int | float) and cell != "":
            return key, str(cell).encode(errors="replace").decode().strip().removesuffix(".0")
    return "", ""


def _from_parallel_lists(columns: dict[str, Any], where: str) -> list[Any]:
    lists = {name: plain(column) for name, column in columns.items()}
    if not all(isinstance(column, list) for column in lists.values()):
        return [columns]
    if len(set(map(len, lists.values()))) > 1:
        raise InterpError(f"{where}: the passages' lists ({', '.join(lists)}) differ in length. Make them equal.")
    return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]


def _joined(text: Any, where: str) -> str:
    if not isinstance(text, list):
        return as_text(text, "the text", where)
    return " ".join(filter(None, (as_text(sentence, "a sentence", where).strip() for sentence in text)))
