"""Capture inside an nnsight trace."""

import copy
import functools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from types import FunctionType
from typing import Any

from nnsight import TransformersModel
from torch import Tensor

from interp.model.families import Family
from interp.model.forward.backends import Backend
from interp.model.forward.hooks import Hook, apply_hooks, hooked
from interp.model.forward.items import Inputs
from interp.model.network import attending_with, copy_sharing_weights, evaluating, hooks_on, replaced_forward


class NNsight(Backend):
    name = "nnsight"

    def __init__(self, network: Any, envoy: Any, given_family: Family | None = None) -> None:
        super().__init__(network, given_family)
        self.envoy = envoy
        self.tokenizer = getattr(envoy, "tokenizer", None)
        self.is_the_users = network is envoy._module

    @property
    def captured_network(self) -> Any:
        return self.envoy._module

    def hooks(self) -> list[tuple[str, Any]]:
        if not self.is_the_users:
            self.require_no_hooks()
        edits = [(f"edit {number}", _as_a_function(edit)) for number, edit in enumerate(self.envoy._edits)]
        return [*hooks_on(self.network), *edits]

    @contextmanager
    def with_the_users_edits(self) -> Iterator[None]:
        """nnsight itself would edit the first pass only; a probe has the edits at the answer's positions too."""
        forward = self.network.forward

        @functools.wraps(forward)
        def edited(input_ids: Tensor, **keywords: Any) -> Any:
            return self.envoy.interleave(lambda **_: forward(input_ids=input_ids, **keywords), input_ids=input_ids)

        with replaced_forward(self.network, edited) if self.envoy._edits else nullcontext():
            yield

    def forward(self, inputs: Inputs, hooks: Sequence[Hook]) -> Tensor:
        family = self.family
        traced = self.envoy._module
        is_parallel = family.is_parallel(traced.config)
        # The other parts have torch's hooks, which act after the interventions.
        watches_resid_mid = not (is_parallel or family.is_hybrid)
        without_attention = self.layers_without_attention
        parts = ["pattern", "resid_mid"] if watches_resid_mid else ["pattern"]
        on_modules = [hook for hook in hooks if hook.part not in parts]
        results = []
        with evaluating(traced), attending_with(traced, inputs.attention), hooked(traced, family, on_modules):  # noqa: SIM117 (nnsight reads the inner block's source)
            with self.envoy.trace(input_ids=inputs.ids, **inputs.keywords):
                for layer, block in enumerate(self.envoy.get(family.blocks)):
                    if layer not in without_attention:
                        apply_hooks(hooks, "pattern", layer, block.get(family.attention).output[1])
                    if watches_resid_mid:
                        apply_hooks(hooks, "resid_mid", layer, block.get(family.before_ffn).input)
                results.append(self.envoy.output.logits)
        return results[0]


def wrap(network: Any, tokenizer: Any, given_family: Family | None) -> NNsight:
    envoy = TransformersModel(copy_sharing_weights(network), tokenizer=copy.deepcopy(tokenizer), task="text-generation")
    return NNsight(network, envoy, given_family)


def adopt(envoy: Any) -> NNsight:
    if not getattr(envoy, "dispatched", True):  # one made from a name has no weights until now
        envoy.dispatch()
    return NNsight(envoy._module, envoy)


def _as_a_function(edit: Any) -> FunctionType:
    """Its block with the variables that it can see, which is a form that `interp.core.fingerprints` can follow."""
    return FunctionType(edit.code, {**edit.glbls, **edit.lcls})
