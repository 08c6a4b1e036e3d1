"""The words of a text that carry its content, in a form that ignores endings and how a number is written."""

import regex

from interp.core.text import words

_STEM = 5  # letters, so that "boiled" is not new beside "boiling"
_FUNCTION_WORDS = frozenset(
    """a an the this that these those it its he his him she her they their them we our us you your i my me there here
    is are was were be been being am has have had having do does did will would shall should can could may might must
    of in on at to by for from with without into onto over under about as up out off than then so if and or but nor
    not no yes also too very such some any each every both all other more most only just which who whom whose what when
    where why how while because although however additionally overall furthermore therefore including include includes
    s t re ve ll d don doesn didn isn aren cannot""".split()
)
_NUMBERS = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen".split()
_DIGITS = {name: str(value) for value, name in enumerate(_NUMBERS)} | {"twenty": "20", "thirty": "30", "fifty": "50"}
_THOUSANDS = regex.compile(r"(?<=\d),(?=\d{3}\b)")
_BETWEEN_DIGIT_AND_LETTER = regex.compile(r"(?<=\d)(?:(?:st|nd|rd|th)\b|(?=\p{L}))")
_TIME = regex.compile(r"\b(\d{1,2})(?::(\d\d))? ?([ap])\.?m\b", regex.IGNORECASE)
_ENDING = regex.compile(r"(?<=\w{3})(?:ies|ing|ed|es|e|s|y)$")


def terms_of(text: str) -> list[str]:
    spaced = _BETWEEN_DIGIT_AND_LETTER.sub(" ", _TIME.sub(_in_24_hours, _THOUSANDS.sub("", text)))
    return [_stem(_DIGITS.get(word, word)) for word in words(spaced) if word not in _FUNCTION_WORDS]


def _in_24_hours(time: regex.Match[str]) -> str:
    hour = int(time[1]) % 12 + 12 * (time[3].lower() == "p")
    return f"{hour} {time[2] or ''}"


def _stem(word: str) -> str:
    return (word.lstrip("0") or "0") if word.isdigit() else _ENDING.sub("", word)[:_STEM]
