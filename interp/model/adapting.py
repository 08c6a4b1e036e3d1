"""A model with a LoRA adapter, on the same base weights as the model without."""

import warnings
from typing import Any

from safetensors import safe_open

from interp.core.errors import InterpError, first_line, missing_extra
from interp.model.adapter import WEIGHTS, Adapter, adapter_digest
from interp.model.forward.backends import backend_for
from interp.model.hardware import is_out_of_memory
from interp.model.loaded import Model
from interp.model.network import copy_sharing_weights


def adaptable(model: Model) -> Any:
    """A network that peft may rewrite."""
    if model.backend.is_the_users:
        raise InterpError(f"An adapter cannot be put on a model of {model.backend.name}. Pass the transformers model.")
    if getattr(model.network, "peft_config", None):
        raise InterpError("This model has an adapter already. Pass the model without it.")
    return copy_sharing_weights(model.network)


def adapted(model: Model, adapter: Adapter) -> Model:
    """The adapter is not merged: 16-bit weights would round most of it away."""
    with missing_extra("train", "--adapter"):
        import peft

    network = adaptable(model)
    try:
        if adapter_digest(adapter.path) != adapter.sha256:
            raise ValueError("its files have changed")
        with warnings.catch_warnings(action="ignore"):  # of missing weights, which are an error below
            wrapped = peft.PeftModel.from_pretrained(network, str(adapter.path), torch_device="cpu")
        expected = peft.get_peft_model_state_dict(wrapped, save_embedding_layers=False)
        with safe_open(adapter.path / WEIGHTS, "pt") as file:
            stored = set(file.keys())
        if odd := (expected.keys() - stored) | {key for key in stored - expected.keys() if "lora_" in key}:
            raise ValueError(f"{min(odd)} is missing or has no place")
    except Exception as error:  # peft, safetensors and torch each have errors of their own
        if is_out_of_memory(error):
            raise
        raise InterpError(
            f"Cannot put the adapter {adapter.path} on {model.id}: {first_line(error)}. Check both, on every node."
        ) from error
    backend = backend_for(model.backend.name, wrapped.get_base_model(), model.tokenizer, model.given_family)
    return Model(backend, model.tokenizer, model.revision)
