"""A network may be the user's own. This finds the hooks on it, and makes changes that last for one block."""

import copy
import inspect
import logging
import re
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import partial
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

# The libraries' plumbing, and interp's own. Its interventions and steerings are recorded as settings.
_OWN_HOOKS = ("transformers.", "transformer_lens.model_bridge.", "interp.model.")
_ATTENTION_KERNELS = [
    SDPBackend.FLASH_ATTENTION,
    SDPBackend.EFFICIENT_ATTENTION,
    SDPBackend.MATH,
    SDPBackend.OVERRIDEABLE,
]
_logged: set[str] = set()
_is_evaluating = ContextVar("is evaluating", default=False)


@contextmanager
def evaluating(network: Any, *, gradients: bool = False) -> Iterator[None]:
    """No dropout and no compiled code. A model that was being trained is handed back as it was."""
    training = [module for module in network.modules() if module.training]
    for module in training:
        module.training = False
    token = _is_evaluating.set(True)
    try:
        with (
            torch.inference_mode(not gradients),
            torch.set_grad_enabled(gradients),
            choosing_kernels(),
            _uncompiled(),
            _without_copying_experts(network),
        ):
            yield
    finally:
        _is_evaluating.reset(token)
        for module in training:
            module.training = True


@contextmanager
def _without_copying_experts(network: Any) -> Iterator[None]:
    """`batched_mm` copies an expert's weights for each token, which for one prompt can be a hundred models' worth."""
    config = network.config.get_text_config()
    copies = getattr(config, "_experts_implementation", None) == "batched_mm"
    if copies:
        config._experts_implementation = "eager"
    try:
        yield
    finally:
        if copies:
            config._experts_implementation = "batched_mm"


def is_evaluating() -> bool:
    """Whether the current pass is one of interp's own, and not a call of the user's."""
    return _is_evaluating.get()


@contextmanager
def choosing_kernels() -> Iterator[None]:
    """Attention without cuDNN's kernel, which plans anew for each length of prompt, and bitsandbytes' warning once."""
    with sdpa_kernel(_ATTENTION_KERNELS), _warning_once(logging.getLogger("bitsandbytes.autograd._functions")):
        yield


@contextmanager
def _warning_once(logger: logging.Logger) -> Iterator[None]:
    """In 8 bits, each product would log that it casts its input to float16."""

    def is_new(record: logging.LogRecord) -> bool:
        was_logged = record.getMessage() in _logged
        _logged.add(record.getMessage())
        return not was_logged

    is_outermost = not any(getattr(other, "__module__", None) == __name__ for other in logger.filters)
    if is_outermost:
        logger.addFilter(is_new)
    try:
        yield
    finally:
        logger.removeFilter(is_new)


def _uncompiled() -> AbstractContextManager[Any]:
    """A compiled graph would be built again for each length, and need not run the hooks that are added later."""
    if "torch._dynamo" not in sys.modules:  # then nothing is compiled, and importing it would take seconds
        return nullcontext()
    return torch.compiler.set_stance("force_eager")


@contextmanager
def attending_with(network: Any, implementation: str | None) -> Iterator[None]:
    """None leaves the network's attention as it is."""
    if implementation is None:
        yield
        return
    # Not `set_attn_implementation`, which does nothing for Falcon and MPT.
    config = network.config.get_text_config()
    before = config._attn_implementation
    config._attn_implementation = implementation
    try:
        yield
    finally:
        config._attn_implementation = before


def replaced_forward(module: Any, forward: Any) -> AbstractContextManager[None]:
    return replaced_method(module, "forward", forward)


@contextmanager
def replaced_method(module: Any, name: str, replacement: Any) -> Iterator[None]:
    own = vars(module).get(name)
    vars(module)[name] = replacement
    try:
        yield
    finally:
        del vars(module)[name]
        if own:
            vars(module)[name] = own


def shares_keys(network: Any) -> bool:
    """Whether its last layers read the keys and values of earlier ones, as Gemma 4's may."""
    return bool(getattr(network.config.get_text_config(), "num_kv_shared_layers", 0))


def last_logits_argument(network: Any, count: int) -> dict[str, Any]:
    """Given a number, Gemma 4 would drop the other positions in its last layers. Given a slice, it computes them."""
    return {"logits_to_keep": slice(-count, None) if shares_keys(network) else count}


def cache_argument(network: Any, cache: Any) -> dict[str, Any]:
    """Newer releases of transformers call `past_key_values` `cache`."""
    if cache is None:
        return {}
    return {"cache" if "cache" in inspect.signature(network.forward).parameters else "past_key_values": cache}


def hooks_on(network: Any, *, forwards: bool = False) -> list[tuple[str, Any]]:
    """Each hook that the user has put on a module, after a line that names it; with `forwards`, each replaced one."""
    every = torch.nn.modules.module
    found = [("*", hook) for hook in (*every._global_forward_pre_hooks.values(), *every._global_forward_hooks.values())]
    for path, module in network.named_modules():
        found += [(path, hook) for hook in (*module._forward_pre_hooks.values(), *module._forward_hooks.values())]
        if forwards and _has_other_forward(module) and not _is_a_hub_kernel(module):
            found.append((path, module.forward))
    return [
        (re.sub(" at 0x[0-9a-fA-F]+", "", f"{path}: {getattr(hook, '__name__', type(hook).__name__)}"), hook)
        for path, hook in found
        if not _is_plumbing(hook)
    ]


def _is_a_hub_kernel(module: Any) -> bool:
    """From 5.27 on, transformers puts faster kernels in place of some modules' `forward`. They compute the same."""
    repository = vars(module).get("_kernel_repo")
    name = getattr(module.forward, "__qualname__", "")
    return hasattr(repository, "layer_name") and name == f"{repository.layer_name}.forward"


def _is_plumbing(hook: Any) -> bool:
    function = hook.func if isinstance(hook, partial) else hook
    return (getattr(function, "__module__", None) or "").startswith(_OWN_HOOKS)


def is_untouched(module: Any) -> bool:
    """Whether calling it does what its class does, but for accelerate's moving the input to its device."""
    return not (_has_other_forward(module) or module._forward_hooks or module._forward_pre_hooks)


def is_plain_linear(module: Any) -> bool:
    """Whether calling it is a matrix product and nothing else."""
    return type(module) is torch.nn.Linear and type(module.weight) is torch.nn.Parameter and is_untouched(module)


def _has_other_forward(module: Any) -> bool:
    """accelerate's only moves tensors, and a compiled one is run as it was written."""
    if "forward" not in vars(module) or hasattr(module, "_hf_hook") or "_orig_mod" in module._modules:
        return False
    compiled = getattr(module.forward, "_torchdynamo_orig_callable", None)
    return getattr(compiled, "__func__", None) is not type(module).forward


def copy_sharing_weights(network: Any) -> Any:
    """New modules on the same weights, for a library that rewrites whatever it wraps."""
    shared = {id(tensor): tensor for tensor in (*network.parameters(), *network.buffers())}
    # peft freezes the parameters that it is given.
    shared |= {key: torch.nn.Parameter(tensor.detach()) for key, tensor in shared.items() if tensor.requires_grad}
    return copy.deepcopy(network, shared)
