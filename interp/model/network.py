"""A network may be the user's own. This finds the hooks on it, and makes changes that last for one block."""

import copy
import inspect
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

# The libraries' plumbing, and interventions, which are recorded as settings.
_OWN_HOOKS = ("transformers.", "transformer_lens.model_bridge.", "interp.model.scaling")


@contextmanager
def evaluating(network: Any) -> Iterator[None]:
    """No dropout and no gradients; a model that was being trained is handed back as it was."""
    training = [module for module in network.modules() if module.training]
    for module in training:
        module.training = False
    try:
        with torch.inference_mode():
            yield
    finally:
        for module in training:
            module.training = True


@contextmanager
def attending_with(network: Any, implementation: str) -> Iterator[None]:
    # Not `set_attn_implementation`, which does nothing for Falcon and MPT.
    config = network.config.get_text_config()
    before = config._attn_implementation
    config._attn_implementation = implementation
    try:
        yield
    finally:
        config._attn_implementation = before


@contextmanager
def replaced_forward(module: Any, forward: Any) -> Iterator[None]:
    own = vars(module).get("forward")
    vars(module)["forward"] = forward
    try:
        yield
    finally:
        del vars(module)["forward"]
        if own:
            vars(module)["forward"] = own


def cache_argument(network: Any, cache: Any) -> dict[str, Any]:
    """Newer releases of transformers call `past_key_values` `cache`."""
    if cache is None:
        return {}
    return {"cache" if "cache" in inspect.signature(network.forward).parameters else "past_key_values": cache}


def hooks_on(network: Any, *, forwards: bool = False) -> list[str]:
    """A line for each hook that the user has put on a module; with `forwards`, also for each replaced `forward`."""
    every = torch.nn.modules.module
    found = [("*", hook) for hook in (*every._global_forward_pre_hooks.values(), *every._global_forward_hooks.values())]
    for path, module in network.named_modules():
        found += [(path, hook) for hook in (*module._forward_pre_hooks.values(), *module._forward_hooks.values())]
        if forwards and "forward" in vars(module) and not hasattr(module, "_hf_hook"):  # accelerate's moves tensors
            found.append((path, module.forward))
    return [
        re.sub(" at 0x[0-9a-fA-F]+", "", f"{path}: {getattr(hook, '__name__', type(hook).__name__)}")
        for path, hook in found
        if not (getattr(hook, "__module__", None) or "").startswith(_OWN_HOOKS)
    ]


def twin(network: Any) -> Any:
    """New modules on the same weights, for a library that rewrites whatever it wraps."""
    shared = {id(tensor): tensor for tensor in (*network.parameters(), *network.buffers())}
    # peft freezes the parameters that it is given.
    shared |= {key: torch.nn.Parameter(tensor.detach()) for key, tensor in shared.items() if tensor.requires_grad}
    return copy.deepcopy(network, shared)
