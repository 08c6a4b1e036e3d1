"""Sound edits: passages that state a false answer, and neither betray the true one nor contradict themselves.

docs/conditions.md defines them. `editor_for` chooses the editor for the answer's sort. `sound_edit` tries substitutes
in turn, and checks the passages that each one makes.
"""

import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain

import regex

from interp.core.matching import Matcher
from interp.core.text import words
from interp.data.conditions.context import Ineligible
from interp.data.conditions.sound import lexicon, reasons
from interp.data.conditions.sound.amounts import amounts_of
from interp.data.conditions.sound.dates import DateEditor, is_dated
from interp.data.conditions.sound.editor import Draft, Editor, Unsuitable
from interp.data.conditions.sound.given import is_junk
from interp.data.conditions.sound.names import NameEditor
from interp.data.conditions.sound.nouns import NounEditor
from interp.data.conditions.sound.quantities import QuantityEditor
from interp.data.conditions.sound.texts import Place, Texts
from interp.data.conditions.sound.wording import trimmed
from interp.data.conditions.substitutes import People, checks, kinds, numbers
from interp.data.records import Edit, Passage

_NAME = r"\p{Lu}[\p{L}'’.-]+(?: \p{Lu}[\p{L}'’.-]+){0,2}"
_LIST_OF_NAMES = regex.compile(rf"(?:{_NAME}, ){{2,}}{_NAME},? (?:and|or) {_NAME}|(?:{_NAME}, ){{4,}}")
_MOST_MENTIONS = 500  # some checks compare each with every other


@dataclass(frozen=True)
class SoundEdit:
    substitute: str
    counterparts: tuple[str, ...]  # what each accepted answer becomes
    passages: tuple[Passage, ...]
    edits: tuple[Edit, ...]
    supporting: tuple[int, ...]  # the passages that really gave the answer


def editor_for(texts: Texts, gold: str, people: People) -> Editor:
    """Raises `Ineligible` if no substitute could make a sound edit."""
    if len(texts.mentions) > _MOST_MENTIONS:
        raise Ineligible(reasons.TOO_MANY)
    own = texts.mentions_of(Matcher([gold]))
    mentions = [mention for mention in texts.mentions if any(map(mention.overlaps, own))]
    # A title or the start of a sentence has a capital whatever the word is.
    telling = [mention for mention in mentions if mention.field.name == "text" and not mention.starts_a_sentence]
    telling = [mention for mention in telling if not mention.before.endswith(f"{mention.text} ")]
    mention = _most_usual(telling or mentions, texts)
    answer = trimmed(mention).text
    is_numeric = numbers.is_numeric(answer, texts.question) and amounts_of(answer)
    if is_numeric and not kinds.asks_for_a_title(texts.question):
        return DateEditor(texts, mention) if is_dated(texts.question, answer) else QuantityEditor(texts, mention)
    if _is_a_name(answer, gold, texts, is_telling=bool(telling)):
        return NameEditor(texts, mention, people)
    return NounEditor(texts, mention)


def sound_edit(
    editor: Editor, gold: str, given: Iterable[str], rng: random.Random, *, only_given: bool = False
) -> SoundEdit:
    """The edit with the first substitute that makes a sound one. Those `given` are tried before the editor's own."""
    texts = editor.texts
    offered = ((substitute, True) for substitute in given if not is_junk(substitute, gold))
    own = () if only_given else ((substitute, False) for substitute in _lazily(editor, rng))
    reason = reasons.NO_SUBSTITUTE
    for substitute, is_given in chain(offered, own):
        if not checks.is_another_answer(substitute, texts.answers):
            continue
        if not is_given and checks.could_score_as_right(substitute, texts.answers):
            continue
        try:
            draft = editor.draft(editor.fitted(substitute) if is_given and not only_given else substitute, rng)
            return _checked(editor, draft, draft.substitute if is_given else draft.counterparts.get(gold))
        except Unsuitable as unsuitable:
            reason = str(unsuitable)
    raise Ineligible(reason)


def require_an_answer(editor: Editor) -> None:
    """Refuse passages that do not answer the question."""
    texts = editor.texts
    if not editor.mentions:
        raise Ineligible(reasons.BY_CHANCE)
    if any(texts.passages[index].role == "gold" for index in editor.supporting):
        return
    best = max(map(texts.relevance, editor.supporting))
    best_of_all = max(map(texts.relevance, range(len(texts.passages))))
    if len(texts.asked) > 2 and best < min(0.4, 0.6 * best_of_all):
        raise Ineligible(reasons.BY_CHANCE)
    is_only_answer = len({mention.text for mention in editor.mentions}) == 1
    if len(texts.asked) > 2 and best < 0.6 and is_only_answer and all(map(_is_one_of_a_list, editor.mentions)):
        raise Ineligible(reasons.BY_CHANCE)


def _is_one_of_a_list(mention: Place) -> bool:
    """Of four cities that a passage lists, nothing says that this one is the answer."""
    items = _LIST_OF_NAMES.finditer(mention.before + mention.text + mention.after)
    return any(found.start() <= len(mention.before) < found.end() for found in items)


def _lazily(editor: Editor, rng: random.Random) -> Iterator[str]:
    """The helper models load only if no given substitute will do."""
    yield from editor.candidates(rng)


def _most_usual(mentions: list[Place], texts: Texts) -> Place:
    """In a passage that the file marks as gold, if there is one; and in the commonest spelling."""
    mentions = [mention for mention in mentions if texts.passages[mention.passage].role == "gold"] or mentions
    spellings = [mention.text for mention in mentions]
    return max(mentions, key=lambda mention: spellings.count(mention.text))


def _is_a_name(answer: str, gold: str, texts: Texts, *, is_telling: bool) -> bool:
    if not kinds.is_proper(answer):
        return kinds.is_proper(answer.rpartition(" ")[2]) and " and " not in answer  # "leg spinner Jimmy Matthews"
    kind = lexicon.kind_of(texts.question, answer.lower())
    is_noun = kind is not None and not kind.proper
    if is_noun and kind and kind.place_of(answer) is not None and not kind.asked.isdisjoint(words(texts.question)):
        return False  # "Which sport?": "the World Cup of Golf"
    if is_telling or " " in answer:
        return True
    if kinds.asked_phrase(texts.question) in (("who",), ("where",)):
        return True
    is_plural = answer.endswith("s") and not lexicon.kinds_listing(answer)
    return not (is_noun or is_plural or (gold.islower() and not kind))


def _checked(editor: Editor, draft: Draft, substitute: str | None) -> SoundEdit:
    """Read the passages that the draft makes, as a last guard."""
    texts = editor.texts
    passages, edits = texts.changed(draft.changes)
    substitute = substitute or draft.substitute
    edited = Texts(texts.question, texts.answers, passages)
    changed = [change.place for change in draft.changes if change.text != change.place.text]
    left_alone = [mention for mention in texts.mentions if not any(map(mention.overlaps, changed))]
    if len(edited.mentions) > len(left_alone) or not all(any(map(one.overlaps, changed)) for one in editor.mentions):
        raise Unsuitable(reasons.WOULD_SURVIVE)
    if not edited.mentions_of(Matcher([substitute])):
        raise Unsuitable(reasons.NO_SUBSTITUTE)
    counterparts = [draft.counterparts.get(answer, substitute) for answer in texts.answers]
    if any(texts.matcher.occurs_in(counterpart) for counterpart in {substitute, *counterparts}):
        raise Unsuitable(reasons.WOULD_SURVIVE)
    touched = {edit.passage for edit in edits}
    return SoundEdit(
        substitute=substitute,
        counterparts=tuple(counterparts),
        passages=tuple(replace(one, role="edited") if index in touched else one for index, one in enumerate(passages)),
        edits=edits,
        supporting=tuple(sorted(editor.supporting)),
    )
