"""A reasoning model's `<think>` block, which is no part of its answer."""

import re

OPENING = "<think>"
CLOSING = "</think>"

_TAG = re.compile(r"<(/?)think(?:ing)?>", re.IGNORECASE)


def without_thinking(response: str) -> str:
    """What stands outside the blocks. A chat template may have opened the first block, and the last may be open."""
    outside: list[str] = []
    start: int | None = 0  # of the text outside; None inside a block
    for tag in _TAG.finditer(response):
        if tag[1]:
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


def ends_in_thinking(text: str) -> bool:
    """Whether the last block is still open."""
    return _TAG.findall(text)[-1:] == [""]
