"""Following the user's own calls of a network, to know which positions each of their passes has."""

import functools
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from types import MethodType
from typing import Any, NoReturn

from interp.core.errors import InterpError
from interp.data.prompts.places import ALL, ANSWER, LAST, Place, placed_in, spelt
from interp.data.prompts.tokens import Prompt
from interp.model.forward.fed_tokens import Fed
from interp.model.network import replaced_method


class UsersCalls:
    """Where the prompt of the current `generate` ends, and how much of the sequence the current pass's cache holds."""

    def __init__(self, network: Any) -> None:
        self.cached = 0
        self._network = network
        self._prompt_length: int | None = None

    def prompt_length(self, width: int) -> int:
        """In a plain call, all that has been fed counts as the prompt. `width` is the number of the pass's columns."""
        return self._prompt_length or self.cached + width

    def fed(self, place: Place, row_count: int, width: int) -> list[Fed]:
        """Positions are the columns of the input, so in a batch the prompts must be padded on the left."""
        if callable(place.at) or (isinstance(place.at, str) and place.at not in (LAST, ANSWER, ALL)):
            raise InterpError(
                f"Only interp's own prompts have at={spelt(place.at)}. Use a function of interp's, or give "
                "at='last', 'answer', 'all' or positions."
            )
        prompt = Prompt(tuple(range(self.prompt_length(width))))  # only its length counts
        placed = [placed_in(prompt.view(None), place)]
        return [Fed(placed, row, 0, range(self.cached, self.cached + width)) for row in range(row_count)]

    def watching(self, generate: Callable[..., Any]) -> MethodType:
        """It is a method, so that a copy of the network, as an adapter takes, generates with that copy."""

        @functools.wraps(type(self._network).generate)
        def watched(network: Any, *arguments: Any, **keywords: Any) -> Any:
            if network is not self._network:
                return type(network).generate(network, *arguments, **keywords)
            given = (keywords.get("inputs_embeds"), *arguments[:1], keywords.get("inputs"), keywords.get("input_ids"))
            self._prompt_length = next((prompt.shape[1] for prompt in given if prompt is not None), 1)
            # Beside a cache, the ids may be the new ones alone. The mask then has the whole prompt's length.
            if (mask := keywords.get("attention_mask")) is not None:
                self._prompt_length = max(self._prompt_length, mask.shape[-1])
            try:
                return generate(*arguments, **keywords)
            finally:
                self._prompt_length = None

        return MethodType(watched, self._network)


@contextmanager
def watching_calls(network: Any) -> Iterator[UsersCalls]:
    calls = UsersCalls(network)

    def note_cache(_network: Any, _arguments: Any, keywords: dict[str, Any]) -> None:
        cache = keywords.get("past_key_values", keywords.get("cache"))
        calls.cached = 0 if cache is None else int(cache.get_seq_length())

    with ExitStack() as changes:
        changes.enter_context(replaced_method(network, "generate", calls.watching(network.generate)))
        changes.enter_context(replaced_method(network, "generate_batch", _refuse_packed_prompts))
        changes.enter_context(network.register_forward_pre_hook(note_cache, with_kwargs=True))
        yield calls


def _refuse_packed_prompts(*_arguments: Any, **_keywords: Any) -> NoReturn:
    raise InterpError("generate_batch packs its prompts, so interp cannot tell where each ends. Use generate.")
