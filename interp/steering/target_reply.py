"""The replies that a steering is fitted to bring about."""

from dataclasses import dataclass

from interp.data.prompts.tokens import Prompt


@dataclass(frozen=True)
class TargetReply:
    """What a steered model should write after a prompt: some words of its own, and then a certain answer."""

    prompt: Prompt
    ids: tuple[int, ...]
    answer_from: int  # the place of the answer's first id
    weight: float
