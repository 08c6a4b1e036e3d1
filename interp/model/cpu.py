"""What makes the same arithmetic faster on a CPU."""

import ctypes
import functools
import platform
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor

from interp.model.borrowing import replaced_forward

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_WEIGHTS_WIDENED_AT_A_TIME = 2**22


@functools.cache
def reuse_freed_memory() -> None:
    """glibc hands each large freed tensor back to the system, and the next one pays for its pages again."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)  # the most that it takes
        libc.mallopt(_M_TRIM_THRESHOLD, 256 * 2**20)


def is_plain_product(module: Any) -> bool:
    """Whether calling it is a matrix product on the CPU, and nothing else."""
    return (
        type(module) is torch.nn.Linear
        and type(module.weight) is torch.nn.Parameter
        and module.weight.is_cpu
        and not ("forward" in vars(module) or module._forward_hooks or module._forward_pre_hooks)
    )


@contextmanager
def faster_products(network: Any) -> Iterator[None]:
    with ExitStack() as changes:
        for module in filter(is_plain_product, network.modules()):
            if module.weight.dtype == torch.float32 and torch.backends.mkl.is_available():
                changes.enter_context(replaced_forward(module, functools.partial(_weights_first, module)))
            elif module.weight.element_size() == 2 and torch.backends.cpu.get_cpu_capability() == "AVX2":
                changes.enter_context(replaced_forward(module, functools.partial(_widened, module)))
        yield


def _weights_first(linear: torch.nn.Linear, states: Tensor) -> Tensor:
    """MKL is faster with the weights on the left, above all for few rows."""
    product = (linear.weight @ states.flatten(0, -2).T).T.unflatten(0, states.shape[:-1])
    return product if linear.bias is None else product.add_(linear.bias)


def _widened(linear: torch.nn.Linear, states: Tensor) -> Tensor:
    """Summed in float32 and rounded once, as a 16-bit product is, but without AVX2's slow emulation."""
    wide, step = states.float(), max(1, _WEIGHTS_WIDENED_AT_A_TIME // linear.in_features)
    product = states.new_empty(*states.shape[:-1], linear.out_features)
    for first in range(0, linear.out_features, step):
        part = slice(first, first + step)
        bias = None if linear.bias is None else linear.bias[part].float()
        product[..., part] = torch.nn.functional.linear(wide, linear.weight[part].float(), bias)
    return product
