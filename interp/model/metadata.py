"""All of a model but its weights."""

import sys
from typing import Any

from interp.model.families import FAMILIES, Family


class ModelMetadata:
    """A model's name, configs and tokenizer. `given_family` is its layout, where the user has given one."""

    def __init__(
        self,
        id_: str,
        revision: str | None,
        config: Any,
        generation_config: Any,
        tokenizer: Any,
        given_family: Family | None = None,
    ) -> None:
        self.id = id_
        self.revision = revision
        self.tokenizer = tokenizer
        self.config = config
        self.given_family = given_family
        self._config = config.get_text_config()
        self._generation_config = generation_config

    @property
    def layer_count(self) -> int:
        return getattr(self._config, "num_hidden_layers", 0)

    @property
    def head_count(self) -> int:
        return self._config.num_attention_heads

    @property
    def context_window(self) -> int:
        family = self.given_family or FAMILIES.get(self.config.model_type, FAMILIES["llama"])  # a server runs any type
        return max(0, getattr(self._config, family.context_window, None) or 0) or sys.maxsize  # XLNet's is -1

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
        entry = {
            "id": self.id,
            "revision": self.revision,
            "type": self.config.model_type,
            "layers": self.layer_count,
            "dtype": None,
            "quantization": None,
            "device": None,
            "hooks": [],
            "fingerprint": None,
        }
        if self.given_family:
            entry["family"] = self.given_family.describe()
        return entry
