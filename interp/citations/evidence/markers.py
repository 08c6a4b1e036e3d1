"""A response's own citation markers, such as `[2]`, `(Passage 2)` and `[guide.pdf#page=4]`, and what they point at."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import regex

from interp.core.text import fold
from interp.data.records import Passage

_LABEL = r"(?:doc(?:ument)?|passage|source|context|ref(?:erence)?|excerpt|chunk)s?"
_NUMBER = r"\d{1,3}(?![\d%]|\.\d)"
_NUMBERS = rf"{_NUMBER}(?:(?:,? (?:and|&) | ?[,;–-] ?)(?:{_LABEL} ?)?{_NUMBER}){{0,20}}"
_LABELLED = rf"{_LABEL}[ :#_-]{{0,2}}{_NUMBERS}"
_FILE = r"[^\[\]\n]{1,200}\.(?:pdf|docx?|txt|md|html?|csv|json|xlsx?|pptx?)\b[^\[\]\n]{0,40}"
_PART = r"(?:step|page|p\.|line|section|paragraph)s? ?\d{1,4}"
_LINK = r"(?:\((?:https?://|#)[^\s()]{0,500}\))?"
MARKER = regex.compile(
    rf"\[(?:\^?{_NUMBERS}|{_LABELLED}|{_FILE})\]{_LINK}"
    rf"|【{_NUMBERS}[^】\n]{{0,40}}】"
    rf"|\((?:(?:see|from|per|source:|according to|based on|(?:as )?(?:\w+ )?in) )?{_LABELLED}(?:, {_PART})?\)",
    regex.IGNORECASE,
)
_GIVEN = r"(?:(?:the|these|this|all|your|given|provided|retrieved|above|three) ){1,4}"
_TEXTS = rf"(?:{_LABEL}|texts?|articles?|information|(?:structured )?data)(?: (?:provided|given|above))?"
_MATERIAL = rf"(?:{_LABELLED}|{_GIVEN}{_TEXTS}(?: in (?:\w+ ){{0,2}}{_LABEL}(?: {_NUMBERS})?)?)"
_SAYING = r"(?:states?|says?|mentions?|notes?|explains?|indicates?|suggests?|shows?|adds?|reports?|confirms?)"
# It says where a claim comes from, and is no part of the claim.
_ATTRIBUTION = regex.compile(
    rf"(?:, )?\b(?:according to|based (?:solely )?on|as (?:per|\w+ (?:in|by))) {_MATERIAL}(?:[,:]|(?=\.?$))"
    rf"|^(?:\w+, )?(?:in )?{_MATERIAL}(?:, it)? (?:also )?{_SAYING}(?: that|:)"
    rf"|^(?:in |from )?{_LABELLED}[,:]",
    regex.IGNORECASE,
)
_IN_BRACKETS = regex.compile(r"\s?(?P<marker>\[(?P<name>[^\[\]\n]{1,250})\])")
_IN_WORDS = regex.compile(rf"\b{_LABELLED}", regex.IGNORECASE)


@dataclass(frozen=True)
class Marker:
    text: str
    passages: tuple[int, ...]  # from 0. It is empty if the marker points at a passage that is not there.


def without_markers(text: str) -> str:
    bare = regex.sub(rf"\s?(?:{MARKER.pattern})(?:,(?= ?\[))?", "", text, flags=MARKER.flags)
    return bare if any(map(str.isalnum, bare)) else text  # "[2]" alone may be the answer


def without_names(text: str, passages: Sequence[Passage]) -> str:
    """Without the markers that only its passages' names show to be markers, such as `[kb-204]`."""
    bare = _IN_BRACKETS.sub(lambda found: "" if _called(found["name"], passages) else found[0], text)
    return bare if any(map(str.isalnum, bare)) else text


def without_attribution(text: str) -> str:
    """What "According to passage 2, it is red" claims is that it is red."""
    return _ATTRIBUTION.sub("", text).strip() or text


def without_passage_numbers(text: str) -> str:
    """The 2 of "Passage 2 describes a roller" is no number that the passages lack."""
    return _IN_WORDS.sub("", text)


def markers_of(statement: str, passages: Sequence[Passage]) -> Iterator[Marker]:
    """One for each passage that is named. A file's name is passed over where the passages have no names to check."""
    written = [found[0] for found in MARKER.finditer(statement)]
    bracketed = _IN_BRACKETS.finditer(MARKER.sub("", statement))
    written += [found["marker"] for found in bracketed if _called(found["name"], passages)]
    written += [name for found in _ATTRIBUTION.finditer(statement) for name in _IN_WORDS.findall(found[0])]
    for text in dict.fromkeys(written):
        name = regex.sub(rf"\]\(.*|†.*|, {_PART}", "", text).strip("[]")
        if regex.fullmatch(_FILE, name, regex.IGNORECASE):
            if (named := _named(name, passages)) or any(map(_has_a_file_name, passages)):
                yield Marker(text, named)
        elif not name.isdecimal() and (called := _called(name, passages)):
            yield Marker(text, called)
        else:
            numbers = list(_numbers(name))
            for number in numbers:
                yield Marker(text if len(numbers) == 1 else f"[{number}]", _numbered(number, passages))


def _called(name: str, passages: Sequence[Passage]) -> tuple[int, ...]:
    return tuple(index for index, one in enumerate(passages) if one.name and fold(one.name.strip("[]")) == fold(name))


def _numbered(number: int, passages: Sequence[Passage]) -> tuple[int, ...]:
    """Names that are written as markers replace the passages' places. Beside other ids, a number may mean either."""
    goes_by_names = any(regex.fullmatch(r"\[\d+\]", passage.name) for passage in passages)
    by_place = [number - 1] if 1 <= number <= len(passages) and not goes_by_names else []
    return tuple(sorted({*by_place, *_called(str(number), passages)}))


def _numbers(text: str) -> Iterator[int]:
    for first, last in regex.findall(r"(\d+)(?: ?[–-] ?(\d+))?", text):
        yield from range(int(first), int(last or first) + 1)


def _name_of(passage: Passage) -> str:
    """The file that the log names for it, its title, or what stands before a colon at its start."""
    if regex.fullmatch(_FILE, fold(passage.name)):
        return fold(passage.name)
    return fold(passage.title or passage.text[:250].partition(": ")[0]).strip("[] ")


def _has_a_file_name(passage: Passage) -> bool:
    return bool(regex.fullmatch(_FILE, _name_of(passage)))


def _without_folders(name: str) -> str:
    return regex.split(r"[/\\]", name)[-1]


def _named(name: str, passages: Sequence[Passage]) -> tuple[int, ...]:
    """A name without a page stands for every page of its file, and a passage without one for any."""
    wanted = _without_folders(fold(name).removeprefix("source:").strip())
    file = wanted.partition("#")[0]
    names = [_without_folders(_name_of(passage)) for passage in passages]
    if "/" in name and (exact := _called(name, passages)):
        return exact
    return tuple(index for index, own in enumerate(names) if own in (wanted, file) or own.partition("#")[0] == wanted)
