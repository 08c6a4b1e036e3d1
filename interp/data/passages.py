"""Passages, from each of the shapes in which files hold them."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from interp.data.cells import as_text, plain, unpacked
from interp.data.fields import PASSAGE_FIELDS, Fields
from interp.data.limits import MAX_PASSAGES, require_at_most
from interp.data.records import ROLES, Passage
from interp.errors import InterpError

FIELDS = Fields(PASSAGE_FIELDS)


class ReadPassage(NamedTuple):
    id: Any
    passage: Passage
    unused: Sequence[str] = ()  # its other fields


def read_passages(
    value: Any, where: str, title: str = "", gold_titles: Collection[str] = ()
) -> tuple[tuple[Passage, ...], list[str]]:
    """The passages, and those of their fields that are not used. `title` is for a row that has one passage."""
    value = unpacked(value, where)
    if value is None or value == "":
        return (), []
    if isinstance(value, dict):
        value = _from_parallel_lists(value, where)
    elif not isinstance(value, list):
        value = [{"title": title, "text": value}]
    require_at_most(MAX_PASSAGES, value, "passages", where)
    read = [read_passage(item, f"{where}, passage {number}") for number, item in enumerate(value, 1)]
    passages = tuple(replace(p, role="gold") if p.title in gold_titles else p for _, p, _ in read)
    return passages, list(dict.fromkeys(name for one in read for name in one.unused))


def read_passage(item: Any, where: str) -> ReadPassage:
    item = plain(item)
    if isinstance(item, list) and len(item) == 2:  # HotpotQA: a title and its sentences
        item = {"title": item[0], "text": item[1]}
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
