"""The Trainer's checkpoints, of which only a whole one is ever resumed from."""

import shutil
from pathlib import Path
from typing import Any

from transformers import TrainerCallback

from interp.core.files import sync, write_text
from interp.training.processes import ProcessGroup

_WHOLE = "whole"


def latest(folder: Path) -> Path | None:
    whole = [mark.parent for mark in folder.glob(f"checkpoint-*/{_WHOLE}")]
    return max(whole, key=lambda path: int(path.name.rpartition("-")[2]), default=None)


class MarkingWhole(TrainerCallback):  # type: ignore[misc]
    """The Trainer writes a checkpoint file by file, and would take half of one for the latest."""

    def __init__(self, processes: ProcessGroup) -> None:
        self._processes = processes

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._processes.wait()
        if not self._processes.is_main:
            return
        newest = Path(args.output_dir, f"checkpoint-{state.global_step}")
        sync(newest)
        write_text(newest / _WHOLE, "")
        for older in set(newest.parent.glob("checkpoint-*")) - {newest}:
            (older / _WHOLE).unlink(missing_ok=True)
            shutil.rmtree(older)
