"""From a name, a folder or a transformers model to a `Model`."""

import gc
import importlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import torch
import transformers

from interp.core import progress
from interp.core.errors import InterpError, missing_extra
from interp.core.options import no_effect
from interp.model.checkpoint import explained, load_metadata, load_network, load_tokenizer
from interp.model.families import Family, family_of, given_family
from interp.model.family_check import require_sound_family
from interp.model.forward.backends import TRANSFORMERS, Backend, backend_for, backend_of, require_library
from interp.model.hardware import choose_device, choose_dtype, memory_guard
from interp.model.loaded import Model
from interp.model.names import model_id
from interp.model.settings import DEFAULT_MODEL, LoadingOptions
from interp.model.wrappers import unwrapped

_kept = ContextVar[dict[tuple[Any, ...], Model] | None]("kept", default=None)


def load_model(
    model: Any = DEFAULT_MODEL,
    tokenizer: Any = None,
    *,
    device: str | torch.device = "auto",
    dtype: str | torch.dtype = "auto",
    quantize: str | None = None,
    backend: str = "auto",
    revision: str | None = None,
    family: Family | str | None = None,
) -> Model:
    """Load a model once, to use in many calls.

    Args:
        model: A Hugging Face id, a short name or a folder. Or a model that is loaded already: by transformers, as a
            `PeftModel`, compiled, as a TransformerLens `TransformerBridge`, or by nnsight. That stays on its device
            and in its dtype, and its adapters, hooks or edits apply.
        tokenizer: The model's tokenizer. By default it is found by the model's name.
        device: auto, cpu, mps, cuda or cuda:N. auto spreads the model over all GPUs.
        dtype: auto, float32, bfloat16 or float16. auto is float32 on a CPU, and bfloat16 on a GPU that has it.
        quantize: 4bit or 8bit, to load the weights through bitsandbytes. This changes every score.
        backend: The library that captures: auto, transformers, transformer-lens or nnsight.
        revision: A branch, tag or commit of the model on the hub.
        family: The layout of an architecture that interp does not know: a `Family`, or a known type such as "llama".

    Returns:
        The model with its tokenizer.
    """
    given = {"device": device, "dtype": dtype, "quantize": quantize, "backend": backend, "family": family}
    return load_as_set(model, tokenizer, LoadingOptions.of(given | {"revision": revision}), None)


def load_as_set(model: Any, tokenizer: Any, settings: LoadingOptions, revision: str | None) -> Model:
    """`revision` is the commit that a folder or the first worker has. By default it is that of the settings."""
    require_library(settings.backend)
    family = given_family(settings.family)
    if isinstance(model, str | os.PathLike):
        return _kept_or_loaded(model_id(os.fspath(model)), tokenizer, settings, revision or settings.revision)
    if settings.revision not in (None, getattr(model, "revision", None)):
        raise no_effect("revision", "the model is loaded already")
    if not isinstance(model, Model):
        model = _adopt(model, tokenizer, settings.backend, family)
    elif family not in (None, model.given_family):
        raise InterpError("The model is already loaded with another layout. Give family= to load_model instead.")
    elif settings.backend not in ("auto", model.backend.name):
        if model.backend.is_the_users:
            raise _other_backend(model.backend.name, settings.backend)
        backend = backend_for(settings.backend, model.network, model.tokenizer, model.given_family)
        model = Model(backend, model.tokenizer, model.revision)
    if (
        settings.dtype not in ("auto", model.dtype)
        or settings.quantize not in (None, model.quantization)
        or not (settings.device == "auto" or str(model.network.device).startswith(settings.device))
    ):
        raise InterpError(
            f"The model is already loaded in {model.quantization or model.dtype} on {model.network.device}. "
            "Leave out dtype, quantize and device, or convert the model yourself."
        )
    return model


@contextmanager
def keeping_the_latest() -> Iterator[None]:
    """Within this, a model is loaded again only if another has been asked for in between."""
    token = _kept.set({})
    try:
        yield
    finally:
        _kept.reset(token)


def _kept_or_loaded(id_: str, tokenizer: Any, settings: LoadingOptions, revision: str | None) -> Model:
    if (kept := _kept.get()) is None or tokenizer is not None:
        return _load(id_, tokenizer, settings, revision)
    dtype = choose_dtype(settings.dtype, choose_device(settings.device))
    key = id_, dtype, settings.quantize, settings.device, settings.backend, settings.family, settings.revision
    if key not in kept or revision not in (None, settings.revision, kept[key].revision):
        kept.clear()
        gc.collect()  # before the next takes its memory
        kept[key] = _load(id_, None, settings, revision)
    return kept[key]


def _other_backend(own: str, asked: str) -> InterpError:
    return InterpError(f"This model belongs to {own}, so it cannot run on {asked}. Leave out backend.")


def _adopt(given: Any, tokenizer: Any, backend_name: str, family: Family | None) -> Model:
    backend = backend_of(given)
    if backend and backend_name not in ("auto", backend.name):
        raise _other_backend(backend.name, backend_name)
    if backend and family:
        raise InterpError(f"A family cannot be checked on a model of {backend.name}. Pass the transformers model.")
    network = backend.network if backend else unwrapped(given)
    if not isinstance(network, transformers.PreTrainedModel):
        raise InterpError(
            f"A {type(network).__name__} is not a model. Pass a name, a folder, or a model of transformers, "
            "TransformerLens or nnsight."
        )
    _require_decoder_only(network.config)
    if tokenizer is None:
        tokenizer = getattr(backend, "tokenizer", None)
    if tokenizer is None:
        name = network.config.name_or_path
        if not name:
            raise InterpError("This model has no name to find its tokenizer by. Pass tokenizer= as well.")
        with explained(name):
            tokenizer = load_tokenizer(name)
    return Model(backend or _checked_backend(backend_name, network, tokenizer, family), tokenizer)


def _require_decoder_only(config: Any) -> None:
    if config.is_encoder_decoder:
        raise InterpError(
            f"A model of type {config.model_type!r} has an encoder, so it is not a causal language model. Use another."
        )


def _checked_backend(name: str, network: Any, tokenizer: Any, family: Family | None) -> Backend:
    if family:
        family_of(network.config, family)
        require_sound_family(network, tokenizer, family)
    return backend_for(name, network, tokenizer, family)


def _load(id_: str, tokenizer: Any, chosen: LoadingOptions, revision: str | None) -> Model:
    if chosen.revision and Path(id_).is_dir():
        raise no_effect("revision", "the model is a folder")
    device = choose_device(chosen.device)
    dtype = choose_dtype(chosen.dtype, device)
    quantization = _quantization(chosen.quantize, dtype)
    metadata = load_metadata(id_, tokenizer, revision)
    _require_decoder_only(metadata.config)
    family = given_family(chosen.family)
    if family or chosen.backend not in ("auto", TRANSFORMERS):
        family_of(metadata.config, family)
    progress.say(f"Loading {id_}")
    with memory_guard(f"loading {id_}"):
        is_spread = chosen.device == "auto" and torch.cuda.device_count() > 1
        network = load_network(metadata, dtype=dtype, device_map="auto" if is_spread else device, **quantization)
        if {"cpu", "disk"} & set(getattr(network, "hf_device_map", {}).values()) and device.type == "cuda":
            raise InterpError(f"{id_} does not fit on the GPUs. Free some, or use --quantize 4bit or --device cpu.")
        for module in network.modules() if chosen.quantize else ():
            if getattr(module, "support_avx512bf16_for_cpu", False):  # it would compute in bfloat16, whatever the dtype
                module.support_avx512bf16_for_cpu = False
        backend = _checked_backend(chosen.backend, network, metadata.tokenizer, family)
        return Model(backend, metadata.tokenizer, metadata.revision)


def _quantization(bits: str | None, dtype: torch.dtype) -> dict[str, Any]:
    if not bits:
        return {}
    with missing_extra("quantize", "--quantize"):
        importlib.import_module("bitsandbytes")
    four = {"load_in_4bit": True, "bnb_4bit_quant_type": "nf4", "bnb_4bit_compute_dtype": dtype}
    return {
        "quantization_config": transformers.BitsAndBytesConfig(**four if bits == "4bit" else {"load_in_8bit": True})
    }
