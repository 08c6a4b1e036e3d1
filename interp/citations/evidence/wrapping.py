"""Which line breaks only wrap a sentence, as those of a PDF or an email do."""

import regex

_BREAK = regex.compile(r"([ \t]*\r?\n\s*)")
_FINISHED = regex.compile(r"(?r)[.!?:。！？।؟][\"'”’)*\]」』）]*\Z")
_UNFINISHED = regex.compile(
    r"(?r)(?:,|\p{L}-|\b(?:the|a|an|of|in|on|at|to|by|for|from|with|and|or|is|are|was|were|Mrs?\.|Ms\.|Dr\.|Prof\.))\Z"
)
# A bullet, a list's number or letter, or a label such as "Opening hours:".
_NEW_ITEM = regex.compile(r"[•◦▪‣·*+–—-]\s|\(?(?:\d{1,2}|\p{L})[.)]\s|[\w*][\w* ()/-]{0,30}:[\s*]")
_NARROWEST = 24  # characters. Shorter lines are the items of a list
_NARROWEST_PAGE = 60
_FULL = 0.75  # of the widest line


def unwrapped(text: str) -> str:
    """The text at its own length, with spaces in place of the breaks that fall inside a sentence."""
    parts = _BREAK.split(text)
    lines = parts[::2]
    pairs = list(zip(lines, parts[1::2], lines[1:], strict=False))
    is_sure = [_goes_on(line, following) for line, _, following in pairs]
    # Once a text is seen to be wrapped, a full line goes on too where the next begins with a name or a number.
    width = max((len(line) for (line, _, _), sure in zip(pairs, is_sure, strict=True) if sure), default=0)
    for index, (line, gap, following) in enumerate(pairs):
        is_likely = gap.count("\n") == 1 and _may_go_on(line, following) and _is_full(line, following, width)
        if is_sure[index] or is_likely:
            parts[2 * index + 1] = " " * len(gap)
    return "".join(parts)


def _may_go_on(line: str, following: str) -> bool:
    return bool(following) and not _FINISHED.search(line) and not _NEW_ITEM.match(following)


def _goes_on(line: str, following: str) -> bool:
    if _UNFINISHED.search(line):
        return bool(following) and not _NEW_ITEM.match(following)
    is_mid_sentence = following[:1].islower() and (len(line) >= _NARROWEST or ". " in f"{line} {following} ")
    return is_mid_sentence and _may_go_on(line, following)


def _is_full(line: str, following: str, width: int) -> bool:
    """Whether the next word would not have fitted. Without a known width, a line is full if it is a page's."""
    if width:
        return len(line) + len(following.partition(" ")[0]) >= _FULL * width
    narrowest = _NARROWEST if following[0].isdigit() else _NARROWEST_PAGE
    return len(line) >= max(narrowest, _FULL * len(following)) and ". " in f"{following} "
