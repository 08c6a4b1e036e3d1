"""Which prompts are generated together. That does not depend on how many workers there are."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from interp.data.prompts.tokens import Prompt

TOKENS_IN_A_BATCH = 40_000  # bounds the key/value cache, where free memory is not asked
_WORTH_SHARING = 64


def shared_prefix(prompt: Prompt) -> tuple[int, ...]:
    return prompt.ids[: prompt.shared] if prompt.shared >= _WORTH_SHARING else ()


def left_padded(rows: Sequence[Sequence[int]], at: int = 0) -> list[list[int]]:
    """Each row is padded at that place with its own first token, so that a repetition penalty sees nothing new."""
    width = max(map(len, rows))
    return [[*row[:at], *[row[0]] * (width - len(row)), *row[at:]] for row in rows]


def batches(
    prompts: Sequence[Prompt],
    new_tokens: int,
    batch_size: int,
    most_tokens: int = TOKENS_IN_A_BATCH,
    *,
    holds_prefix_once: bool = False,
) -> Iterator[list[int]]:
    """Indices of prompts with one prefix and similar lengths. The longest go first, to run out of memory early."""
    prefixes = [shared_prefix(prompt) for prompt in prompts]
    order = sorted(range(len(prompts)), key=lambda index: (prefixes[index], -len(prompts[index].ids)))
    for prefix, group in groupby(order, key=prefixes.__getitem__):
        waiting = list(group)
        common = len(prefix) if holds_prefix_once else 0
        while waiting:
            fitting = (most_tokens - common) // (len(prompts[waiting[0]].ids) - common + new_tokens)
            count = -(-len(waiting) // max(1, min(batch_size, fitting)))
            size = -(-len(waiting) // count)
            yield waiting[:size]
            waiting = waiting[size:]
