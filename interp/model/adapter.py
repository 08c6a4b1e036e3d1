"""An adapter's folder: what it was trained on, and which model it fits. Reading it needs neither torch nor peft."""

import json
import os
from pathlib import Path
from typing import Any, NotRequired

import pandas as pd
from typing_extensions import TypedDict

from interp.core.errors import InterpError, first_line
from interp.core.files import digest, file_digest
from interp.core.fitted import Fitted
from interp.core.manifest_shapes import ModelEntry, SettingsEntry, SharedEntries
from interp.core.manifests import FolderKind

CONFIG = "adapter_config.json"
WEIGHTS = "adapter_model.safetensors"
EXAMPLES = "examples.parquet"
CHECKPOINTS = "checkpoints"


class _Training(TypedDict):
    method: str
    conditions: list[str]
    recipe: dict[str, Any]
    examples: int
    questions: list[str]


class _TrainingResult(TypedDict):
    weights_sha256: str
    losses: list[Any]
    held_out_loss: dict[str, Any] | None


class _Adapter(SharedEntries):
    model: ModelEntry
    settings: SettingsEntry
    training: _Training
    result: NotRequired[_TrainingResult]


ADAPTER_FOLDER = FolderKind("adapter", _Adapter)


class Adapter(Fitted):
    """A LoRA adapter in PEFT's format. It can stand wherever its path can.

    `manifest` is empty for one that interp did not train.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        super().__init__(path, ADAPTER_FOLDER)
        if self.manifest and "result" not in self.manifest:
            raise InterpError(f"The training in {self.path} is unfinished. Repeat its `interp train` command to go on.")
        for name in (CONFIG, WEIGHTS):
            if not (self.path / name).is_file():
                raise InterpError(f"{self.path} holds no adapter: it has no {name}. Give the --out of `interp train`.")
        try:
            self._config = json.loads((self.path / CONFIG).read_text(encoding="utf-8"))
            plain = self._config["peft_type"] == "LORA" and not self._config.get("alora_invocation_tokens")
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InterpError(f"{self.path / CONFIG} is damaged ({first_line(error)}). Restore it.") from error
        if not plain:
            raise InterpError(f"{self.path} is not a plain LoRA adapter, and no other kind is supported.")
        self.sha256 = adapter_digest(self.path)
        if self.manifest and self.manifest["result"]["weights_sha256"] != file_digest(self.path / WEIGHTS):
            raise InterpError(f"{self.path / WEIGHTS} has changed since it was trained. Restore it, or train again.")

    def __repr__(self) -> str:
        return f"Adapter({str(self.path)!r}: {self.method or 'any method'} on {self.base_model})"

    @property
    def method(self) -> str | None:
        return self.manifest.get("training", {}).get("method")

    @property
    def base_model(self) -> str:
        return super().base_model or self._config.get("base_model_name_or_path") or ""

    def examples(self) -> pd.DataFrame:
        """Read what it was trained on.

        Returns:
            One row for each training and held-out example, with the token ids of its prompt and its completion.
        """
        return pd.read_parquet(self.path / EXAMPLES)


def adapter_digest(folder: Path) -> str:
    return digest([file_digest(folder / name) for name in (CONFIG, WEIGHTS)])
