"""The processes that train together: one, or those that `accelerate launch` has started."""

import os
from datetime import timedelta

import torch
from accelerate import PartialState

from interp.core.errors import InterpError
from interp.model.hardware import choose_device
from interp.runs.settings import RunSettings

PATIENCE = timedelta(days=7)  # the others wait while the first generates the completions


class ProcessGroup:
    def __init__(self, settings: RunSettings) -> None:
        device = choose_device(settings.device)
        if device.index:
            raise InterpError(f"Training starts at cuda:0. Set CUDA_VISIBLE_DEVICES={device.index}, not --device.")
        self.size = 1
        self.is_main = True
        self.settings = settings
        self._state = None
        if int(os.environ.get("WORLD_SIZE", "1")) > 1:
            if settings.workers or settings.ray_address:
                raise InterpError(
                    "Ray workers cannot share the GPUs with `accelerate launch`. Run the command with --workers and "
                    "--prepare-only first, then launch it without both."
                )
            self._state = PartialState(cpu=device.type == "cpu", timeout=PATIENCE)
            self.size = self._state.num_processes
            self.is_main = self._state.is_main_process
            self.settings = settings.replaced(device="cpu" if device.type == "cpu" else str(self._state.device))

    def wait(self) -> None:
        if self._state:
            torch.distributed.barrier()

    def close(self) -> None:
        if self._state and torch.distributed.is_initialized():
            torch.distributed.destroy_process_group()
