"""Choosing a device and a precision, and running out of memory politely."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
import torch

from interp.core.errors import InterpError, MachineError

_OUT_OF_MEMORY = ("out of memory", "can't allocate memory", "cannot allocate memory", "not enough memory")
_WORTH_CHECKING = 2**26  # bytes
# Where a container's limit stands, in version 2 of cgroups and in version 1.
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def choose_device(name: str) -> torch.device:
    if name.startswith(("auto", "cuda")):
        _require_usable_driver()
    present = {"cuda": torch.cuda.device_count(), "mps": int(torch.backends.mps.is_available()), "cpu": 1}
    if name == "auto":
        return torch.device(next(kind for kind, count in present.items() if count))
    kind, _, index = name.partition(":")
    if not (index or "0").isdecimal() or int(index or "0") >= present.get(kind, 0):
        here = [f"{kind}:{n}" if kind == "cuda" else kind for kind in present for n in range(present[kind])]
        raise InterpError(f"There is no device {name!r} here. Give --device one of: auto, {', '.join(here)}.")
    return torch.device(name.removesuffix(":"))


def _require_usable_driver() -> None:
    """torch counts GPUs through the driver's own library, so it also counts those that it cannot use."""
    if not torch.cuda.device_count():
        return
    with warnings.catch_warnings(action="ignore"):  # torch's own is several lines, and names no remedy of ours
        is_usable = torch.cuda.is_available()
    if not is_usable:
        raise InterpError(
            f"This machine has a GPU, but torch {torch.__version__} cannot use it. Most often the NVIDIA driver is too "
            f"old for CUDA {torch.version.cuda}, which this torch was built for; nvidia-smi shows the newest that it "
            "supports. Update the driver, or install a build of torch for that version. Or give --device cpu."
        )


def choose_dtype(name: str, device: torch.device) -> torch.dtype:
    """`auto` is float32 on a CPU, where 16-bit products are mostly emulated and many times slower."""
    if name != "auto":
        return getattr(torch, name)
    if device.type == "cpu":
        return torch.float32
    if device.type == "cuda" and not torch.cuda.is_bf16_supported(including_emulation=False):
        return torch.float16
    return torch.bfloat16


def devices_of(network: Any) -> set[torch.device]:
    return {weights.device for weights in network.parameters()}


def free_bytes(device: torch.device) -> int:
    if device.type == "mps":
        return int(torch.mps.recommended_max_memory() - torch.mps.current_allocated_memory())
    if device.type == "cuda":
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + cached
    free: int = psutil.virtual_memory().available
    for file in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # there is no such file, or no limit
            free = min(free, int(Path(file).read_text()) - psutil.Process().memory_info().rss)
    return free


def require_memory(needed: int, device: torch.device, doing: str, remedy: str) -> None:
    """Refuse before the work. On a CPU, running out of memory ends the process without an error to catch."""
    if needed > _WORTH_CHECKING and needed > (free := free_bytes(device)):
        raise InterpError(
            f"{doing} would take {needed / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB are free on {device}. "
            f"{remedy}."
        )


def is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or (
        isinstance(error, RuntimeError | OSError) and any(sign in str(error).lower() for sign in _OUT_OF_MEMORY)
    )


@contextmanager
def memory_guard(doing: str, remedy: str = "Free some memory or pick another --device") -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if not is_out_of_memory(error):
            raise
        raise MachineError(
            f"Out of memory while {doing}. {remedy} and run the same "
            "command, which keeps finished work; or use a smaller --model, a lower --top-k, --dtype bfloat16 "
            "or --quantize 4bit."
        ) from error
