"""Capture at TransformerLens's hook points."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

from torch import Tensor
from transformer_lens.model_bridge import TransformerBridge
from transformer_lens.model_bridge.sources.transformers import helpers

from interp.core.overrides import overridden
from interp.model.families import Family, family_of, require_no_hybrid
from interp.model.forward.backends import Backend
from interp.model.forward.hooks import Hook, hooked
from interp.model.forward.items import Inputs
from interp.model.network import copy_sharing_weights, evaluating, hooks_on

# The other parts have torch's hooks, which act after the interventions. A hook point would come before those.
_HOOK_POINTS = {"pattern": "attn.hook_pattern", "resid_mid": "hook_resid_mid"}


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
        # A parallel block has no point before its FFN.
        parts = ["pattern"] if self.family.is_parallel(network.config) else list(_HOOK_POINTS)
        at_points = [
            _at_a_hook_point(hook, layer)
            for hook in hooks
            if hook.part in parts
            for layer in hook.layers_of(self.bridge.cfg.n_layers)
        ]
        on_modules = [hook for hook in hooks if hook.part not in parts]
        with evaluating(network), hooked(network, self.family, on_modules):
            return self.bridge.run_with_hooks(inputs.ids, fwd_hooks=at_points, **inputs.keywords)


def _at_a_hook_point(own: Hook, layer: int) -> tuple[str, Callable[..., Tensor | None]]:
    return f"blocks.{layer}.{_HOOK_POINTS[own.part]}", lambda activation, hook: own.function(layer, activation)


def wrap(network: Any, tokenizer: Any, given_family: Family | None) -> TransformerLens:
    _require_attention_in_every_layer(network, given_family)
    name = network.config.name_or_path or type(network).__name__
    wrapped = copy_sharing_weights(network)
    wrapped.config.architectures = [type(network).__name__]  # a model that was never saved has none
    # For a model that also takes images, it would pip-install torchvision, and with that replace the user's torch.
    with overridden(helpers, "_ensure_torchvision", lambda: False):
        bridge = TransformerBridge.boot_transformers(name, hf_model=wrapped, tokenizer=copy.deepcopy(tokenizer))
    return TransformerLens(network, bridge, given_family)


def adopt(bridge: Any) -> TransformerLens:
    _require_attention_in_every_layer(bridge.original_model)
    return TransformerLens(bridge.original_model, bridge)


def _require_attention_in_every_layer(network: Any, given_family: Family | None = None) -> None:
    require_no_hybrid(family_of(network.config, given_family), "The back end transformer-lens", "Use another")
