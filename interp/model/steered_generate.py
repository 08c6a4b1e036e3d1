"""Steering the user's own calls of a model, within a `with` block."""

import functools
import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NoReturn

import torch
from torch import Tensor

from interp.core.errors import InterpError
from interp.data.prompts.templates import HeadFactors
from interp.model.families import Family
from interp.model.forward.hooks import hooked
from interp.model.forward.steered_heads import UNSTEERED, last_positions, steering_hooks
from interp.model.network import is_evaluating, replaced_method

_ACTIVE: weakref.WeakKeyDictionary[Any, dict[str, Any]] = weakref.WeakKeyDictionary()


def steering_settings_on(network: Any) -> dict[str, Any]:
    """Those of the `with` block that is open on it, if there is one."""
    return _ACTIVE.get(network, {}) if isinstance(network, torch.nn.Module) else {}


@contextmanager
def steering_calls(network: Any, family: Family, factors: HeadFactors, settings: dict[str, Any]) -> Iterator[None]:
    """interp's own passes are left alone: they know their prompts' ends, and steer themselves by the `settings`."""
    if network in _ACTIVE:
        raise InterpError("This model is being steered already. Leave the outer `with` block first.")
    calls = _Calls()
    with ExitStack() as changes:
        _ACTIVE[network] = settings
        changes.callback(_ACTIVE.pop, network)
        changes.enter_context(replaced_method(network, "generate", calls.watching(network.generate)))
        changes.enter_context(replaced_method(network, "generate_batch", _refuse_packed_prompts))
        changes.enter_context(network.register_forward_pre_hook(calls.note_cache, with_kwargs=True))
        changes.enter_context(hooked(network, family, steering_hooks(network, [factors], calls.choice)))
        yield


class _Calls:
    """Where the prompt of the current `generate` ends, and how much of the sequence the current pass's cache holds."""

    def __init__(self) -> None:
        self._prompt_length: int | None = None
        self._cached = 0

    def watching(self, generate: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(generate)
        def watched(*arguments: Any, **keywords: Any) -> Any:
            given = (keywords.get("inputs_embeds"), *arguments[:1], keywords.get("inputs"), keywords.get("input_ids"))
            self._prompt_length = next((prompt.shape[1] for prompt in given if prompt is not None), 1)
            try:
                return generate(*arguments, **keywords)
            finally:
                self._prompt_length = None

        return watched

    def note_cache(self, _network: Any, _arguments: Any, keywords: dict[str, Any]) -> None:
        cache = keywords.get("past_key_values", keywords.get("cache"))
        self._cached = 0 if cache is None else int(cache.get_seq_length())

    def choice(self, fed: int) -> Tensor:
        if is_evaluating():
            return torch.tensor([[UNSTEERED]])
        if self._prompt_length is None:  # a plain call, all of whose input counts as the prompt
            return last_positions(fed, 1)[None]
        return last_positions(fed, self._cached + fed - (self._prompt_length - 1))[None]


def _refuse_packed_prompts(*_arguments: Any, **_keywords: Any) -> NoReturn:
    raise InterpError("generate_batch packs its prompts, so a steering cannot tell where each ends. Use generate.")
