"""Starting or joining Ray, and sharing out its CPUs and GPUs."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import ray
from ray._private import ray_constants
from ray._private.node import Node

from interp.core.errors import InterpError, first_line
from interp.core.overrides import environment_with, overridden
from interp.runs.settings import RunSettings


@contextmanager
def connected(settings: RunSettings) -> Iterator[None]:
    """A Ray that the user has started in this process is used, and left running."""
    if ray.is_initialized():
        yield
        return
    try:
        if settings.ray_address:
            _join(settings.ray_address)
        else:
            _start(settings.workers or 1)
        yield
    finally:
        ray.shutdown()


def _join(address: str) -> None:
    try:
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, ValueError, RuntimeError, ImportError) as error:
        raise InterpError(
            f"Cannot reach a Ray cluster at {address}: {first_line(error)}. Check --ray-address with `ray status`, "
            "or leave it out to start the workers on this machine."
        ) from error


@contextmanager
def on_loopback_only() -> Iterator[None]:
    """Ray, started within this, listens on loopback, and has no dashboard, usage reports or cloud detection."""
    with (
        environment_with(RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0"),
        overridden(ray_constants, "ENABLE_RAY_CLUSTER", False),  # it read that flag on import
        # Whatever the flags say, the dashboard's process starts and asks cloud metadata services where it runs.
        overridden(Node, "start_api_server", lambda *_, **__: None),
    ):
        yield


def _start(workers: int) -> None:
    import torch

    with on_loopback_only():
        ray.init(
            "local",
            num_cpus=max(workers, torch.get_num_threads()),
            include_dashboard=False,
            object_store_memory=2**28,  # only token ids and scores pass through it
            log_to_driver=False,
            logging_level=logging.ERROR,
        )


def share_out(nodes: Sequence[Mapping[str, float]], settings: RunSettings) -> tuple[int, int, int]:
    """How many workers, and the CPUs and GPUs of each. Ray would wait for ever for more than there are."""
    if settings.device not in ("auto", "cpu", "cuda"):
        raise InterpError(
            f"--device {settings.device} cannot be shared among workers. Use auto, cpu or cuda, and choose "
            "GPUs with CUDA_VISIBLE_DEVICES."
        )
    gpus = 0 if settings.device == "cpu" else int(sum(node.get("GPU", 0) for node in nodes))
    cpus = [int(node.get("CPU", 0)) for node in nodes]
    if gpus or settings.device == "cuda":
        count = settings.workers or max(gpus, 1)
        if count <= gpus:
            return count, 0, 1
        raise InterpError(f"{count} workers need a GPU each, and Ray has {gpus}. Lower --workers, or use --device cpu.")
    count = settings.workers or max(sum(map(bool, cpus)), 1)
    for each in range(max(cpus, default=0), 0, -1):
        if sum(on_node // each for on_node in cpus) >= count:
            return count, each, 0
    raise InterpError(f"{count} workers need a CPU each, and Ray has {sum(cpus)}. Lower --workers.")
