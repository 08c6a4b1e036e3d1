"""Whether gradients pass through a model. Through some quantised or fused modules they stop without any error."""

import weakref
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

import torch
from torch import Tensor

from interp.core.errors import InterpError
from interp.data.prompts.tokens import Prompt
from interp.model.forward.hooks import Hook
from interp.model.forward.items import Item
from interp.model.forward.runner import Runner
from interp.model.interventions import Interventions
from interp.model.loaded import Model
from interp.model.network import evaluating

_CHECKED: weakref.WeakSet[Model] = weakref.WeakSet()


def require_gradients(model: Model) -> None:
    """A gradient that skips a module would give wrong head effects, estimates and steerings."""
    if model in _CHECKED:
        return
    if model.network.get_input_embeddings().weight.is_inference():
        raise InterpError(
            f"The weights of {model.id} were made under torch.inference_mode(), so no gradient can pass through "
            "them. Load the model outside that block."
        )
    # A user's hook may be meant for a position that the check's few tokens lack.
    with suppress(*(IndexError, RuntimeError) if model.backend.changes() else ()):
        if path := _module_without_gradient(model):
            raise InterpError(
                f"No gradient passes through {path} of {model.id}, so accounts, estimated patches and steerings "
                "would be wrong. Load the model yourself without that quantisation or kernel, and pass it: "
                "quantization_config=Mxfp4Config(dequantize=True) for gpt-oss, or use_kernels=False."
            )
    _CHECKED.add(model)


def _module_without_gradient(model: Model) -> str | None:
    """The first module of a block that drops the gradient of its input, or that no gradient comes back to."""
    outputs: dict[str, list[Tensor]] = {}
    final: list[Tensor] = []

    def keep(path: str, _module: Any, inputs: tuple[Any, ...], output: Any) -> None:
        if _with_gradients(inputs):
            outputs[path] = _with_gradients(output if isinstance(output, tuple) else (output,))

    network = model.network
    hooks = [
        Hook("resid_pre", lambda _, states: states.detach().requires_grad_().clone(), [0]),
        Hook("final_in", lambda _, states: final.append(states)),
    ]
    with ExitStack() as handles, model.backend.intervening(Interventions()), evaluating(network, gradients=True):
        for path, module in network.get_submodule(model.family.blocks).named_modules(prefix=model.family.blocks):
            if not list(module.children()):
                handles.enter_context(module.register_forward_hook(partial(keep, path), prepend=True))
        Runner(model.backend, through_library=False).forward([Item(Prompt((0, 1, 2)), whole=True)], hooks, grad=True)
        dropping = next((path for path, tensors in outputs.items() if not tensors), None)
        if dropping or model.backend.changes():  # a hook that replaces an output cuts it off on purpose
            return dropping
        paths = [path for path, tensors in outputs.items() for _ in tensors]
        tensors = [tensor for own in outputs.values() for tensor in own]
        gradients = torch.autograd.grad(final[0].sum(), tensors, allow_unused=True)
    reached = {path for path, gradient in zip(paths, gradients, strict=True) if gradient is not None}
    return next((path for path in reversed(outputs) if path not in reached), None)


def _with_gradients(values: tuple[Any, ...]) -> list[Tensor]:
    return [value for value in values if isinstance(value, Tensor) and value.requires_grad]
