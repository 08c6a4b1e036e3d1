"""Steering the user's own calls of a model, within a `with` block."""

import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor

from interp.core.errors import InterpError
from interp.data.prompts.templates import HeadFactors
from interp.model.families import Family
from interp.model.forward.hooks import hooked
from interp.model.forward.steered_heads import UNSTEERED, last_positions, steering_hooks
from interp.model.forward.users_calls import watching_calls
from interp.model.network import is_evaluating

_ACTIVE: weakref.WeakKeyDictionary[Any, dict[str, Any]] = weakref.WeakKeyDictionary()


def steering_settings_on(network: Any) -> dict[str, Any]:
    """Those of the `with` block that is open on it, if there is one."""
    return _ACTIVE.get(network, {}) if isinstance(network, torch.nn.Module) else {}


@contextmanager
def steering_calls(network: Any, family: Family, factors: HeadFactors, settings: dict[str, Any]) -> Iterator[None]:
    """interp's own passes are left alone: they know their prompts' ends, and steer themselves by the `settings`."""
    if network in _ACTIVE:
        raise InterpError("This model is being steered already. Leave the outer `with` block first.")
    with ExitStack() as changes:
        _ACTIVE[network] = settings
        changes.callback(_ACTIVE.pop, network)
        calls = changes.enter_context(watching_calls(network))

        def choice(fed: int) -> Tensor:
            if is_evaluating():
                return torch.tensor([[UNSTEERED]])
            return last_positions(fed, calls.cached + fed - (calls.prompt_length(fed) - 1))[None]

        changes.enter_context(hooked(network, family, steering_hooks(network, [factors], choice)))
        yield
