"""From prompts to text, here or on a server."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from interp.core.files import digest
from interp.data.prompts.tokens import Prompt
from interp.model.generation.decoder import GREEDY, Decoder

TOO_LONG_FOR_THE_SERVER = "too long"  # a finish reason that is never stored; the completion's text has the details


@dataclass(frozen=True)
class Decoding:
    max_new_tokens: int
    end_ids: tuple[int, ...]
    stop_strings: tuple[str, ...] = ()
    repetition_penalty: float = 1.0
    with_adapter: bool = False
    watched: tuple[int, ...] = ()  # tokens whose logits to report at every step
    decoder: Decoder = GREEDY
    seed: int = 0  # of the noise that is sampled with
    temperature: float = 0.0  # with 0, the decoder's highest score is written
    top_p: float = 1.0
    sample: int = 0  # which of a prompt's samples this is
    with_probabilities: bool = False  # whether to report the likeliest token's probability at every step

    def seed_of(self, prompt: Prompt) -> str:
        """It depends on nothing else, so neither the batch nor an interruption changes a sample."""
        return digest([self.seed, prompt.ids, self.sample] if self.sample else [self.seed, prompt.ids])


@dataclass(frozen=True)
class Completion:
    text: str
    finish_reason: str  # "stop" at an end token or stop string, "length" at the limit
    ids: tuple[int, ...] = ()  # where tokens are watched: the one chosen at each step, an end token too
    watched_logits: tuple[tuple[float, ...], ...] = ()  # [step][watched token]
    probabilities: tuple[float, ...] = ()  # if they were asked for
    new_tokens: int | None = field(default=None, compare=False)  # without an end token. A server does not say
    seconds: float | None = field(default=None, compare=False)  # its equal share of its batch's time


class Generator(Protocol):
    def generate(self, prompts: Sequence[Prompt], decoding: Decoding) -> Iterator[dict[int, Completion]]:
        """Yield completions as they arrive, by the index of their prompt."""
