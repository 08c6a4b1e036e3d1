"""Passages, from each of the shapes in which files hold them."""

from collections.abc import Collection
from typing import Any

from interp.data.cells import as_text, plain, unpacked
from interp.data.fields import PASSAGE_FIELDS, Fields
from interp.data.records import ROLES, Passage
from interp.errors import InterpError

FIELDS = Fields(PASSAGE_FIELDS)


def read_passages(value: Any, where: str, title: str = "", gold_titles: Collection[str] = ()) -> tuple[Passage, ...]:
    """`title` is for a row that has one passage and a column for its title."""
    value = unpacked(value, where)
    if value is None or value == "":
        return ()
    if isinstance(value, dict):
        value = _from_parallel_lists(value, where)
    elif not isinstance(value, list):
        value = [{"title": title, "text": value}]
    passages = (read_passage(item, f"{where}, passage {number}")[1] for number, item in enumerate(value, 1))
    return tuple(Passage(p.title, p.text, "gold") if p.title in gold_titles else p for p in passages)


def read_passage(item: Any, where: str) -> tuple[Any, Passage]:
    """A passage's id, if it has one, and the passage."""
    item = plain(item)
    if isinstance(item, list) and len(item) == 2:  # HotpotQA: a title and its sentences
        item = {"title": item[0], "text": item[1]}
    if not isinstance(item, dict):
        if item is None:
            raise InterpError(f"{where}: the passage is null. Remove it from the list.")
        return None, Passage("", as_text(item, "the passage", where))
    found = {field: value for field, (_, value) in FIELDS.find(item, where).items()}
    if "text" not in found:
        raise InterpError(f"{where}: no text among its fields ({', '.join(map(str, item))}). Call that field 'text'.")
    role = found.get("role") if found.get("role") in ROLES else ""
    if str(found.get("gold")).lower() in ("true", "1"):
        role = "gold"
    return found.get("id"), Passage(
        as_text(found.get("title"), "the title", where), _joined(found["text"], where), str(role)
    )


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
