"""Capture at TransformerLens's hook points."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

from torch import Tensor
from transformer_lens.model_bridge import TransformerBridge
from transformer_lens.model_bridge.sources.transformers import helpers

from interp.core.overrides import overridden
from interp.model.families import Family
from interp.model.forward.backends import Backend
from interp.model.forward.hooks import Hook, hooked
from interp.model.forward.items import Inputs
from interp.model.network import copy_sharing_weights, evaluating, hooks_on

# The other parts have torch's hooks.
_HOOK_POINTS = {"pattern": "attn.hook_pattern", "resid_mid": "hook_resid_mid", "resid_post": "hook_resid_post"}


class TransformerLens(Backend):
    name = "transformer-lens"

    def __init__(self, network: Any, bridge: Any, given_family: Family | None = None) -> None:
        super().__init__(network, given_family)
        self.bridge = bridge
        self.tokenizer = bridge.tokenizer
        self.is_the_users = network is bridge.original_model

    @property
    def captured_network(self) -> Any:
        return self.bridge.original_model

    def hooks(self) -> list[tuple[str, Any]]:
        if not self.is_the_users:
            self.require_no_hooks()
        return hooks_on(self.bridge.original_model)

    def forward(self, inputs: Inputs, hooks: Sequence[Hook]) -> Tensor:
        network = self.bridge.original_model
        at_points = [
            point
            for hook in hooks
            if hook.part in _HOOK_POINTS
            for layer in hook.layers_of(self.bridge.cfg.n_layers)
            for point in self._at_hook_points(hook, layer)
        ]
        on_modules = [hook for hook in hooks if hook.part not in _HOOK_POINTS]
        with evaluating(network), hooked(network, self.family, on_modules):
            return self.bridge.run_with_hooks(inputs.ids, fwd_hooks=at_points, **inputs.keywords)

    def _at_hook_points(self, own: Hook, layer: int) -> list[tuple[str, Callable[..., Tensor | None]]]:
        block = f"blocks.{layer}"
        if own.part != "resid_mid" or not self.family.is_parallel(self.network.config):
            return [(f"{block}.{_HOOK_POINTS[own.part]}", lambda activation, hook: own.function(layer, activation))]
        # A parallel block has no such point. It is the block's input plus what attention adds.
        entered: list[Tensor] = []

        def attended(activation: Tensor, hook: Any) -> None:
            own.function(layer, entered.pop() + activation)

        return [
            (f"{block}.hook_resid_pre", lambda activation, hook: entered.append(activation)),
            (f"{block}.hook_attn_out", attended),
        ]


def wrap(network: Any, tokenizer: Any, given_family: Family | None) -> TransformerLens:
    name = network.config.name_or_path or type(network).__name__
    wrapped = copy_sharing_weights(network)
    wrapped.config.architectures = [type(network).__name__]  # a model that was never saved has none
    # For a model that also takes images, it would pip-install torchvision, and with that replace the user's torch.
    with overridden(helpers, "_ensure_torchvision", lambda: False):
        bridge = TransformerBridge.boot_transformers(name, hf_model=wrapped, tokenizer=copy.deepcopy(tokenizer))
    return TransformerLens(network, bridge, given_family)


def adopt(bridge: Any) -> TransformerLens:
    return TransformerLens(bridge.original_model, bridge)
