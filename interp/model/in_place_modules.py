"""Llama's norm and FFN in fewer steps, since each temporary tensor costs a trip through memory."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import rms_norm, silu

from interp.model.cpu import is_plain_product, product
from interp.model.network import is_untouched, replaced_forward

# The classes of transformers that compute just these formulas.
_NORMS = {f"{name}RMSNorm" for name in ("Llama", "Mistral", "Ministral", "Qwen2", "Qwen3", "SmolLM3", "Granite")}
_FFNS = {name.replace("RMSNorm", "MLP") for name in _NORMS}
_FFN_ROWS_AT_A_TIME = 1024  # the FFN's inner states are the largest tensors of a pass


@contextmanager
def in_place_modules(network: Any) -> Iterator[None]:
    """On a CPU only in float32, where the order of the steps changes no more than the last bit."""
    scratch = _Scratch()
    is_float32 = network.dtype == torch.float32
    with ExitStack() as changes:
        for module in network.modules():
            kind = type(module)
            if not kind.__module__.startswith("transformers.") or "forward" in vars(module):
                continue
            if kind.__name__ in _NORMS and module.weight.is_cuda:
                changes.enter_context(replaced_forward(module, partial(_fused_norm, module)))
            elif kind.__name__ in _NORMS and module.weight.is_cpu and is_float32:
                changes.enter_context(replaced_forward(module, partial(_norm, module)))
            elif kind.__name__ in _FFNS and is_float32 and _is_plain_ffn(module):
                changes.enter_context(replaced_forward(module, partial(_ffn, module, scratch)))
        yield


def _is_plain_ffn(ffn: Any) -> bool:
    is_silu = type(ffn.act_fn).__name__ in ("SiLU", "SiLUActivation") and is_untouched(ffn.act_fn)
    return is_silu and all(map(is_plain_product, (ffn.gate_proj, ffn.up_proj, ffn.down_proj)))


class _Scratch:
    """Room for the FFN's two inner states, which all layers use in turn."""

    def __init__(self) -> None:
        self._values = torch.empty(2, 0)

    def of_size(self, rows: int, width: int) -> tuple[Tensor, ...]:
        if self._values.shape[1] < rows * width:
            self._values = torch.empty(2, rows * width, dtype=torch.float32)
        return tuple(half[: rows * width].view(rows, width) for half in self._values)


def _norm(norm: Any, states: Tensor) -> Tensor:
    mean_square = torch.linalg.vector_norm(states, dim=-1, keepdim=True).square_().div_(states.shape[-1])
    return (states * mean_square.add_(norm.variance_epsilon).rsqrt_()).mul_(norm.weight)


def _fused_norm(norm: Any, states: Tensor) -> Tensor:
    """The weights come afterwards, so that 16 bits round where they do in transformers' own."""
    return norm.weight * rms_norm(states, states.shape[-1:], eps=norm.variance_epsilon)


def _ffn(ffn: Any, scratch: _Scratch, states: Tensor) -> Tensor:
    if ffn.down_proj._forward_pre_hooks:  # a hook on the neurons, which has come with this pass
        return type(ffn).forward(ffn, states)
    rows = states.flatten(0, -2)
    outputs = []
    for chunk in rows.tensor_split(-(-len(rows) // _FFN_ROWS_AT_A_TIME)):
        for_gate, for_up = scratch.of_size(len(chunk), ffn.gate_proj.out_features)
        inner = silu(product(ffn.gate_proj, chunk, for_gate), inplace=True)
        outputs.append(product(ffn.down_proj, inner.mul_(product(ffn.up_proj, chunk, for_up))))
    return (torch.cat(outputs) if len(outputs) > 1 else outputs[0]).view_as(states)
