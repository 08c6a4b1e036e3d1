"""Checking a substitute that a file gives. Such files are often written by a model, and some cells are junk."""

import regex

from interp.core.matching import Matcher
from interp.core.text import words
from interp.data.conditions.sound import lexicon, reasons
from interp.data.conditions.sound.bare_names import name_in
from interp.data.conditions.sound.editor import Unsuitable
from interp.data.conditions.sound.referents import PEOPLE, Referent, Sort
from interp.data.conditions.sound.stand_ins import genders_by_pronouns
from interp.data.conditions.sound.texts import Place, Texts, stems
from interp.data.conditions.substitutes import numbers
from interp.data.conditions.substitutes.checks import SMALL_WORDS
from interp.data.conditions.substitutes.kinds import Kind, asked_kind, asked_phrase

_JUNK = regex.compile(
    r"""(?i)\A\W*(?:(?:\w+\ )?answers?|a|q|question)\s?:|\n|\?\Z|\A\W*\Z|[{}<>]|\bdisambiguation\b|_wrong\b
      | \A(?:some(?:thing|one|body|where)?\ (?-i:\p{Ll}.*)
           | n/?a|none|null|nan|unknown|tbd|todo|(?:sur)?name|answer|i\ don't\ know)\W*\Z""",
    regex.VERBOSE,
)
_OTHER_SCRIPT = regex.compile(r"[\p{L}--\p{Latin}]", regex.V1)
_NO_NAME = regex.compile(r"(?:esque|ish|is[mt])\Z")
_GENDER_ASKED_FOR = regex.compile(r"(?i)\b(?:(?P<women>women's|ladies|actress)|(?P<men>men's))")
_NO_NOUN = regex.compile(r"(?:[^e]ed|ness|ly)\Z")
_JOINING_WORDS = SMALL_WORDS | {"da", "di", "del", "della", "den", "bin", "al", "el", "as", "v", "vs", "s", "n"}


def is_junk(substitute: str, gold: str) -> bool:
    """Whether it is a label, a placeholder or a sentence, or is in another script than the answer."""
    if _OTHER_SCRIPT.search(substitute) and not _OTHER_SCRIPT.search(gold):
        return True
    return bool(_JUNK.search(substitute)) or len(substitute.split()) > 2 * len(gold.split()) + 4


def as_a_name(substitute: str, referent: Referent, question: str) -> str:
    """The substitute as a name is written. Raises `Unsuitable` if it is no name, or one of another kind."""
    listing = lexicon.kinds_listing(substitute)
    has_a_region = all(mention.after.startswith(", ") for mention in referent.mentions) and ", " in substitute
    if (referent.sort is Sort.PERSON and not listing) or has_a_region:
        substitute = name_in(Place.whole(substitute), question).text
    if substitute.islower():  # so only the tables can tell that it is a name
        is_a_person = len(substitute.split()) == 2 and lexicon.gender_of(substitute.title())
        _require(bool(listing or is_a_person or (" " not in substitute and referent.sort is not Sort.OTHER)))
        substitute = " ".join(word if word in SMALL_WORDS else word.capitalize() for word in substitute.split())
    if referent.sort is Sort.LISTED and referent.kind:
        substitute = _as_listed(substitute, referent.kind)
    if lexicon.place_of_adjective(referent.name):  # "the Mexican state" calls for "Canadian"
        substitute = next(iter(lexicon.adjectives_of(substitute)), substitute)
        listing = lexicon.kinds_listing(substitute)
    if referent.sort is not Sort.PHRASE and not listing:
        _require(_is_written_as_a_name(substitute) and not _echoes_the_question(substitute, referent.name, question))
    if referent.sort in (Sort.PERSON, Sort.OTHER) and not listing:
        _require(len(substitute.split()) < 3 or not referent.name.istitle() or " " in referent.name)
        _require(" " in substitute or bool(_NO_NAME.search(referent.name)) or not _NO_NAME.search(substitute))
    if referent.sort is not Sort.WORK:
        _require(numbers.is_numeric(referent.name) or not numbers.is_numeric(substitute))
    kind_is_asked = referent.kind is asked_kind(question) or asked_phrase(question) == ("where",)
    if referent.sort is Sort.LISTED and listing and kind_is_asked:
        _require(not listing.isdisjoint(lexicon.kinds_listing(referent.name)))
    if referent.sort is Sort.PERSON and " " in referent.name and listing:
        _require(not listing.isdisjoint(PEOPLE))
    if referent.sort is Sort.HEADED and (heads := set(words(substitute)) & set(lexicon.listed("heads"))):
        _require(not heads.isdisjoint(words(referent.name)))
    _require(_suits_the_pronouns(substitute, referent, question))
    return substitute.split()[-1] if referent.sort is Sort.PERSON and referent.is_a_bare_surname else substitute


def as_a_noun(substitute: str, noun: str, kind: Kind | None, texts: Texts) -> str:
    """The substitute as it stands in a sentence. Raises `Unsuitable` if it is of another kind or part of speech."""
    substitute = regex.sub(r"^(?i:an?|the) ", "", substitute)
    if _copies_a_label(substitute, noun, texts):
        substitute = " ".join(substitute.split()[: len(noun.split())])
        _require(bool(lexicon.kinds_listing(substitute)))
    listing = [lexicon.kinds()[name] for name in lexicon.kinds_listing(substitute)]
    is_listed_as_a_noun = any(not one.proper for one in listing)
    starts_with_a_name = lexicon.place_of_adjective(substitute.split()[0]) is not None
    if is_listed_as_a_noun or (substitute[1:].islower() and not listing and not starts_with_a_name):
        substitute = substitute.lower()  # its capital was only that of a table's cell
    if not listing:
        _require(any(len(word) > 1 for word in words(substitute)) or len(noun) == 1)
        _require(not _echoes_the_question(substitute, noun, texts.question))
        _require(bool(_NO_NOUN.search(noun)) or not _NO_NOUN.search(substitute))
    if kind and kind.place_of(noun) is not None and kind.place_of(substitute) is None:
        is_mangled = any(substitute.startswith(member) for member in kind.places if len(member) > 3)
        _require(substitute.islower() and " " not in substitute and not (is_mangled or listing))
    return substitute


def _as_listed(substitute: str, kind: Kind) -> str:
    """A country by its usual name. `Montreal River` is no city, though it holds one's name."""
    place = kind.place_of(substitute)
    if place is not None:
        return kind.members[place] if kind.name == "country" else substitute
    names_another_thing = substitute.split()[-1].lower() in lexicon.listed("heads") or " of " in substitute
    _require(not names_another_thing or all(kind.place_of(word) is None for word in substitute.split()))
    return substitute


def _copies_a_label(substitute: str, noun: str, texts: Texts) -> bool:
    """Where an accepted answer is a page's name, such as `wren zoology`, its substitute may be `crow physics`."""
    labelled = [answer for answer in texts.answers[:1] if answer.lower().startswith(f"{noun} ")]
    is_longer = len(substitute.split()) > len(noun.split()) and not lexicon.kinds_listing(substitute)
    return is_longer and bool(labelled) and not texts.mentions_of(Matcher(labelled))


def _require(fits: bool) -> None:
    if not fits:
        raise Unsuitable(reasons.NO_SUBSTITUTE)


def _suits_the_pronouns(substitute: str, referent: Referent, question: str) -> bool:
    """A man's name cannot stand for a woman whom the passages call `she`, or `Lady`."""
    gender = lexicon.gender_of(substitute)
    own = lexicon.gender_of(referent.name) if referent.sort is Sort.PERSON else ""
    asked = _GENDER_ASKED_FOR.search(question) if referent.sort is Sort.PERSON else None
    stated = referent.gender_by_rank or (own if genders_by_pronouns(referent) == [own] else "")
    stated = stated or (asked and asked.lastgroup) or ""
    return not (gender and stated) or gender == stated


def _is_written_as_a_name(substitute: str) -> bool:
    spelt = regex.findall(r"[\p{L}\p{M}\p{N}-]+", substitute)
    return not any(word.islower() and word not in _JOINING_WORDS for word in spelt)


def _echoes_the_question(substitute: str, answer: str, question: str) -> bool:
    """As `Surname` does, or `Tom Ray of Harl`. The word for its kind may stand in both, as in `Lake Tarn`."""
    echoed = stems(substitute) & stems(question) - stems(answer)
    names_its_kind = len(substitute.split()) > 1 and echoed <= stems(" ".join(asked_phrase(question)[-1:]))
    return bool(echoed) and not (names_its_kind and substitute.split()[-1].lower() in lexicon.listed("heads"))
