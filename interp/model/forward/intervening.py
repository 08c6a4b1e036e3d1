"""The hooks that apply interventions. They stay on the network for a whole block, and act before a pass's own."""

import weakref
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

from interp.core.errors import InterpError
from interp.model.families import Family
from interp.model.forward.fed_tokens import Targets, fed_by_interp, targets_among
from interp.model.forward.hook_points import hook_point
from interp.model.forward.hooks import Hook, hooked
from interp.model.forward.users_calls import UsersCalls, watching_calls
from interp.model.intervention import ADD, REPLACE, SCALE, Intervention, Mean
from interp.model.interventions import Interventions
from interp.model.network import is_evaluating
from interp.model.sites import Site

_ACTIVE: weakref.WeakKeyDictionary[Any, Interventions] = weakref.WeakKeyDictionary()
_NONE = Interventions()


def active_on(network: Any) -> Interventions:
    return _ACTIVE.get(network, _NONE) if isinstance(network, torch.nn.Module) else _NONE


def require_heads(network: Any, family: Family, heads: Iterable[tuple[int, ...]]) -> None:
    for layer, head in heads:
        hook_point(network, family, Site("head", layer, index=head))


@contextmanager
def intervening(network: Any, family: Family, interventions: Interventions) -> Iterator[None]:
    """Within the block these hold, in place of those of any block around it."""
    before = active_on(network)
    own = replace(interventions)  # a copy, by which its hooks know whether they are the active ones
    with ExitStack() as changes:
        calls = changes.enter_context(watching_calls(network)) if own.places else None
        hooks = []
        for intervention, number in own.in_order():
            hooks += _Applier(network, family, own, intervention, number, calls).hooks()
        changes.enter_context(hooked(network, family, hooks))
        _ACTIVE[network] = own
        changes.callback(_ACTIVE.__setitem__, network, before)
        yield


class _Applier:
    """Applies one intervention. `number` is its place among those that act at some positions only."""

    def __init__(
        self,
        network: Any,
        family: Family,
        among: Interventions,
        intervention: Intervention,
        number: int | None,
        calls: UsersCalls | None,
    ) -> None:
        self._network = network
        self._among = among
        self._intervention = intervention
        self._number = number
        self._calls = calls
        self._point = hook_point(network, family, intervention.site)
        intervention.require_width(self._point.width)
        self._values: dict[tuple[torch.device, torch.dtype], Tensor] = {}

    def hooks(self) -> list[Hook]:
        """A vector goes to an FFN's first term. A second term is scaled too, or gives way to a replacement."""
        first, *others = self._point.parts
        hooks = [Hook(first, partial(self._apply, False), [self._point.layer])]
        if self._intervention.operation != ADD:
            hooks += [Hook(part, partial(self._apply, True), [self._point.layer]) for part in others]
        return hooks

    def _apply(self, is_second_term: bool, _layer: int, states: Tensor) -> Tensor | None:
        if active_on(self._network) is not self._among:
            return None
        value = self._value_like(states)
        if is_second_term and self._intervention.operation == REPLACE:
            value = torch.zeros_like(value)
        if self._number is None:
            return self._changed(states, value)
        targets = self._targets(self._number, states)
        if not targets.rows:
            return None
        changed = states.clone()
        at = targets.rows, targets.columns
        changed[at] = self._changed(states[at], value[targets.value_rows] if value.dim() == 2 else value)
        return changed

    def _changed(self, states: Tensor, value: Tensor) -> Tensor:
        """A replacement is written into a copy, so that the pass's graph stays whole."""
        columns = slice(None) if self._point.columns is None else list(self._point.columns)
        changed = states.clone()
        if self._intervention.operation == ADD:
            changed[..., columns] += value
        elif self._intervention.operation == SCALE:
            changed[..., columns] *= value
        else:
            changed[..., columns] = value
        return changed

    def _targets(self, number: int, states: Tensor) -> Targets:
        row_count, width = states.shape[:2]
        if is_evaluating():
            return targets_among(fed_by_interp(width), number)
        assert self._calls
        return targets_among(self._calls.fed(self._among.places[number], row_count, width), 0)

    def _value_like(self, states: Tensor) -> Tensor:
        value = self._intervention.value
        if isinstance(value, Mean):
            raise InterpError(
                'A job of interp\'s computes the mean for replace="mean", from its prompts. To call the network '
                "yourself, capture the site, and give its mean as a tensor."
            )
        kind = states.device, states.dtype
        if kind not in self._values:
            divisor = 1 if self._intervention.operation == SCALE else self._point.factor
            with torch.inference_mode(False):  # an account takes gradients through it
                self._values[kind] = (torch.tensor(value) / divisor).to(states.dtype).to(states.device)
        return self._values[kind]
