"""The devices, and whether a job will fit on them. No weights are loaded."""

import platform
from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

import torch

from interp.app.doctor.findings import Finding
from interp.core.version import __version__
from interp.model.checkpoint import explained, loader_of
from interp.model.forward.batching import bytes_per_token
from interp.model.hardware import choose_device, choose_dtype, free_bytes
from interp.model.lens import WORKING_BYTES
from interp.model.metadata import ModelMetadata
from interp.runs.settings import RunSettings

_BYTES_PER_QUANTISED_WEIGHT = {"4bit": 0.5625, "8bit": 1.0}  # in 4 bits, each 64 weights share a float32 scale


def software() -> Finding:
    versions = {"interp": __version__, "Python": platform.python_version()}
    versions |= {name: version(name) for name in ("torch", "transformers", "accelerate")}
    if torch.version.cuda:
        versions["CUDA"] = torch.version.cuda
    return Finding("Software", ", ".join(f"{name} {number}" for name, number in versions.items()), values=versions)


def devices_for(settings: RunSettings) -> list[torch.device]:
    device = choose_device(settings.device)
    if settings.device == "auto" and device.type == "cuda":
        return [torch.device("cuda", index) for index in range(torch.cuda.device_count())]
    return [device]


def describe_devices(settings: RunSettings) -> Iterator[Finding]:
    for device in devices_for(settings):
        name = f"{torch.get_num_threads()} threads" if device.type == "cpu" else "Apple GPU"
        if device.type == "cuda":
            name = torch.cuda.get_device_name(device)
        free = free_bytes(device)
        values = {"device": str(device), "name": name, "free_bytes": free}
        yield Finding("Device", f"{device} ({name}) has {_gigabytes(free)} free.", values=values)


def check_memory(metadata: ModelMetadata, settings: RunSettings, longest_prompt: int) -> Finding:
    """An estimate for one prompt at a time. Batches take only what is left over."""
    devices = devices_for(settings)
    dtype = choose_dtype(settings.dtype, devices[0])
    weights = _weight_bytes(metadata, dtype, settings.quantize)
    work = longest_prompt * bytes_per_token(metadata.config, dtype.itemsize) + WORKING_BYTES
    free = sum(map(free_bytes, devices))
    precision = settings.quantize or str(dtype).removeprefix("torch.")
    text = (
        f"The job needs about {_gigabytes(weights + work)}: {_gigabytes(weights)} of weights in {precision}, and "
        f"{_gigabytes(work)} for its longest prompt, of about {longest_prompt:,} tokens."
    )
    if weights + work > free:
        text += " That does not fit. Free some memory, or use --dtype bfloat16, --quantize 4bit or a smaller --model."
    values = {"weight_bytes": weights, "working_bytes": work, "free_bytes": free, "longest_prompt": longest_prompt}
    return Finding("Memory", text, weights + work <= free, values)


def _weight_bytes(metadata: ModelMetadata, dtype: torch.dtype, quantize: str | None) -> int:
    with explained(metadata.id), torch.device("meta"):
        network = loader_of(metadata.config).from_config(metadata.config)
    sizes: dict[Any, float] = {weights: weights.numel() * dtype.itemsize for weights in network.parameters()}
    for module in network.modules() if quantize else ():
        if isinstance(module, torch.nn.Linear) and module is not network.get_output_embeddings():
            sizes[module.weight] = module.weight.numel() * _BYTES_PER_QUANTISED_WEIGHT[str(quantize)]
    return int(sum(sizes.values()))


def _gigabytes(count: int) -> str:
    return f"{count / 1e9:,.1f} GB"
