"""What makes the same arithmetic faster on a CPU."""

import functools
import platform
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from interp.core.allocator import glibc
from interp.model.network import is_plain_linear, replaced_forward

_WEIGHTS_AT_A_TIME = 2**22
_MANY_ROWS = 128
_STATE_BYTES_BETWEEN_TRIMS = 64 * 2**20


def heap_trimmer() -> Callable[[int, Tensor], None]:
    """A hook's function that frees pages every few blocks of a long prompt. Each leaves holes that no other fills."""
    libc = glibc()
    passed = 0

    def entering(_layer: int, states: Tensor) -> None:
        nonlocal passed
        passed += states.nbytes if states.is_cpu else 0
        if libc and passed > _STATE_BYTES_BETWEEN_TRIMS:
            libc.malloc_trim(0)
            passed = 0

    return entering


def is_plain_product(module: Any) -> bool:
    """Whether calling it is a matrix product on the CPU, and nothing else."""
    return is_plain_linear(module) and module.weight.is_cpu and "forward" not in vars(module)


@contextmanager
def faster_matmuls(network: Any) -> Iterator[None]:
    with ExitStack() as changes:
        for module in network.modules():
            if is_plain_product(module) and _suits_onednn(module.weight.dtype):
                changes.enter_context(replaced_forward(module, functools.partial(product, module)))
        yield


def product(linear: torch.nn.Linear, states: Tensor, buffer: Tensor | None = None) -> Tensor:
    """`linear(states)`, perhaps in `buffer`. As always, 16-bit values are summed in float32 and rounded once."""
    weight = linear.weight
    bias = linear.bias
    if not _suits_onednn(weight.dtype) or _suits_mkl(states):
        return torch.matmul(states, weight.T, out=buffer) if bias is None else functional.linear(states, weight, bias)
    wide = states.float()
    step = max(1, _WEIGHTS_AT_A_TIME >> (linear.in_features - 1).bit_length())

    def piece(rows: slice) -> Tensor:
        added = None if bias is None else bias[rows].float()
        return torch.ops.mkldnn._linear_pointwise(wide, weight[rows].float().contiguous(), added, "none", [], "")

    if step >= len(weight):
        return piece(slice(None)).to(states.dtype)
    result = states.new_empty(*states.shape[:-1], len(weight)) if buffer is None else buffer
    for first in range(0, len(weight), step):
        result[..., first : first + step] = piece(slice(first, first + step))
    return result


def float32_product(states: Tensor, weight: Tensor) -> Tensor:
    """`states @ weight.T`, on any device."""
    if states.is_cpu and _suits_onednn(weight.dtype) and not _suits_mkl(states) and not states.requires_grad:
        return torch.ops.mkldnn._linear_pointwise(states, weight.contiguous(), None, "none", [], "")
    return states @ weight.T


def _suits_mkl(states: Tensor) -> bool:
    """For many rows MKL is the faster, but for AMD's processors with AVX-512, which it leaves unused."""
    rows = states.shape[:-1].numel() if states.dtype == torch.float32 else 0
    if _is_intel():
        return rows >= _MANY_ROWS
    return rows >= 2 * _MANY_ROWS and torch.backends.cpu.get_cpu_capability() == "AVX2"


@functools.cache
def _is_intel() -> bool:
    with suppress(OSError):
        return "GenuineIntel" in Path("/proc/cpuinfo").read_text()
    return "GenuineIntel" in platform.processor()


def _suits_onednn(dtype: torch.dtype) -> bool:
    """torch gives float32 to MKL, which is slow for few rows and leaves AMD's AVX-512 unused; AVX2 emulates 16 bits.

    A rule and not a timed trial, so that one machine always rounds the same way.
    """
    dtypes = {"AVX2": (torch.float32, torch.bfloat16, torch.float16), "AVX512": (torch.float32,)}
    return (
        dtype in dtypes.get(torch.backends.cpu.get_cpu_capability(), ())
        and bool(torch.backends.mkldnn.enabled)
        and hasattr(torch.ops.mkldnn, "_linear_pointwise")
    )
