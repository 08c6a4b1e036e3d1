"""A reasoning model's thinking block, which is no part of its answer."""

import re

# Each family's opening tag, with the tag that closes it.
_CLOSING_TAGS = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "[THINK]": "[/THINK]",  # Mistral
    "<|channel>thought": "<channel|>",  # Gemma 4
}
_OPENING = "|".join(map(re.escape, _CLOSING_TAGS))
_CLOSING = "|".join(map(re.escape, _CLOSING_TAGS.values()))
_TAG = re.compile(f"(?P<opening>{_OPENING})|{_CLOSING}", re.IGNORECASE)


def without_thinking(response: str) -> str:
    """What stands outside the blocks. A chat template may have opened the first block, and the last may be open."""
    outside: list[str] = []
    start: int | None = 0  # of the text outside; None inside a block
    for tag in _TAG.finditer(response):
        if not tag["opening"]:
            if start == 0:  # all that came before was thought
                outside.clear()
            elif start is not None:
                outside.append(response[start : tag.start()])
            start = tag.end()
        elif start is not None:
            outside.append(response[start : tag.start()])
            start = None
    if start == 0:
        return response
    if start is not None:
        outside.append(response[start:])
    return "\n".join(piece.strip() for piece in outside if piece.strip())


def missing_closing_tag(text: str) -> str:
    """The tag that would close the text's last block. It is empty if no block is open."""
    last_opening = "".join(_TAG.findall(text)[-1:]).lower()
    return next((closing for opening, closing in _CLOSING_TAGS.items() if opening.lower() == last_opening), "")


def ends_in_thinking(text: str) -> bool:
    """Whether the last block is still open."""
    return bool(missing_closing_tag(text))


def has_thinking_tag(text: str) -> bool:
    return bool(_TAG.search(text))


def is_thinking_token(token: str) -> bool:
    """Whether a tokenizer's special token is a tag. Gemma's opening tag is such a token and then a plain word."""
    return has_thinking_tag(token) or f"{token}thought" in _CLOSING_TAGS
