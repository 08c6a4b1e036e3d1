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


@functools.cache
def reuse_freed_memory() -> None:
    """glibc hands each large freed tensor back to the system, and the next one pays for its pages again."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)  # the most that it takes
        libc.mallopt(_M_TRIM_THRESHOLD, 256 * 2**20)


def is_plain_product(module: Any) -> bool:
    """Whether calling it is a float32 matrix product on the CPU, and nothing else."""
    return (
        type(module) is torch.nn.Linear
        and type(module.weight) is torch.nn.Parameter
        and module.weight.is_cpu
        and module.weight.dtype == torch.float32
        and not ("forward" in vars(module) or module._forward_hooks or module._forward_pre_hooks)
    )


@contextmanager
def faster_products(blocks: Any) -> Iterator[None]:
    """MKL is faster with the weights on the left, above all for few rows."""
    with ExitStack() as changes:
        for module in blocks.modules() if torch.backends.mkl.is_available() else ():
            if is_plain_product(module):
                changes.enter_context(replaced_forward(module, functools.partial(_weights_first, module)))
        yield


def _weights_first(linear: torch.nn.Linear, states: Tensor) -> Tensor:
    product = (linear.weight @ states.flatten(0, -2).T).T.unflatten(0, states.shape[:-1])
    return product if linear.bias is None else product.add_(linear.bias)
