"""All of a model but its weights."""

import sys
from typing import Any

from interp.model.families import FAMILIES, Family


class ModelMetadata:
    def __init__(self, id_: str, revision: str | None, config: Any, generation_config: Any, tokenizer: Any) -> None:
        self.id = id_
        self.revision = revision
        self.tokenizer = tokenizer
        self.config = config
        self._config = config.get_text_config()
        self._generation_config = generation_config

    @property
    def context_window(self) -> int:
        family = FAMILIES.get(self.config.model_type, Family())  # a server may run any type
        return getattr(self._config, family.context_window, None) or sys.maxsize

    @property
    def end_ids(self) -> set[int]:
        """The tokenizer and the configs may each name other end tokens, and any of them ends a response."""
        named = (
            getattr(part, "eos_token_id", None)
            for part in (self.tokenizer, self.config, self._config, self._generation_config)
        )
        return {id_ for ids in named if ids is not None for id_ in (ids if isinstance(ids, list) else [ids])}

    def describe(self) -> dict[str, Any]:
        """The manifest's entry."""
        return {
            "id": self.id,
            "revision": self.revision,
            "type": self.config.model_type,
            "layers": self._config.num_hidden_layers,
            "dtype": None,
            "quantization": None,
            "device": None,
            "hooks": [],
            "fingerprint": None,
        }
