"""The output head's product, in float32 on every device and from weights of any precision."""

import torch
from jaxtyping import Float
from torch import Tensor

from interp.model import cpu

_WEIGHTS_AT_A_TIME = 2**22  # widening the whole head would take 2 GB for Llama-3


def at_least_float32(tensor: Tensor) -> Tensor:
    """In float32 at the least."""
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))


def product_in_float32(
    linear: torch.nn.Linear, states: Float[Tensor, "row d_model"], buffer: Tensor | None = None
) -> Float[Tensor, "row output"]:
    """`linear(states)` on the weights' device, perhaps in `buffer`. Nothing is rounded to 16 bits on the way."""
    weight = linear.weight
    states = states.to(weight.device)
    if weight.dtype == states.dtype:
        return cpu.product(linear, states, buffer) if weight.is_cpu else linear(states)
    if weight.is_cuda:
        # The kernel takes 16-bit inputs only. Two of them hold a state: its rounded value, and what the rounding lost.
        rounded = states.to(weight.dtype)
        halves = torch.cat([rounded, (states - rounded).to(weight.dtype)])
        high, low = torch.mm(halves, weight.T, out_dtype=torch.float32).chunk(2)
        result = high + low
    else:
        result = states.new_empty(len(states), len(weight)) if buffer is None else buffer
        step = max(1, _WEIGHTS_AT_A_TIME // linear.in_features)
        for first in range(0, len(weight), step):
            result[:, first : first + step] = cpu.float32_product(states, weight[first : first + step].float())
    return result if linear.bias is None else result.add_(linear.bias)
