"""Reading a model's files, from the hub or a folder. Code that comes with a model is never run."""

import pickle
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

import transformers
from huggingface_hub import errors as hub_errors

from interp.core import progress
from interp.core.errors import InterpError, first_line
from interp.core.overrides import environment_with
from interp.model.families import Family
from interp.model.hardware import is_out_of_memory
from interp.model.metadata import ModelMetadata
from interp.model.names import SHORT_NAMES

_CHECK_TEXT = "river"
_TOKENIZER_FILES = ("tokenizer*.json", "tekken.json", "vocab*", "*.model*")


def load_config(id_: str, revision: str | None) -> tuple[Any, str | None]:
    """The model's config, and the commit of the hub that it comes from."""
    if id_.startswith((".", "/", "~")) and not Path(id_, "config.json").is_file():
        raise InterpError(f"There is no model in {id_}: it has no config.json. Check the --model path.")
    with explained(id_, revision), progress.quiet_transformers():
        # The hub's cache keeps each commit's files in a folder named after it.
        snapshot = Path(transformers.utils.cached_file(id_, "config.json", revision=revision)).parent
        revision = None if Path(id_).is_dir() else snapshot.name
        return transformers.AutoConfig.from_pretrained(id_, revision=revision, trust_remote_code=False), revision


def load_metadata(id_: str, tokenizer: Any, revision: str | None, family: Family | None = None) -> ModelMetadata:
    """The tokenizer and the configs, without the weights."""
    config, revision = load_config(id_, revision)
    with explained(id_), progress.quiet_transformers():
        generation_config = None
        with suppress(OSError):  # not every model has one
            generation_config = transformers.GenerationConfig.from_pretrained(id_, revision=revision)
        if tokenizer is None:
            tokenizer = load_tokenizer(id_, revision)
    return ModelMetadata(id_, revision, config, generation_config, tokenizer, family)


def load_tokenizer(id_: str, revision: str | None = None) -> Any:
    if Path(id_).is_dir() and not any(any(Path(id_).glob(pattern)) for pattern in _TOKENIZER_FILES):
        raise _no_tokenizer(id_)
    # Where mistral-common is installed, transformers would prefer its tokenizer, which cannot say where tokens lie.
    options = {"mistral_format": False, "trust_remote_code": False}
    tokenizer = transformers.AutoTokenizer.from_pretrained(id_, revision=revision, **options)
    # Without its files, transformers may make a tokenizer that holds the special tokens and nothing else.
    ids = tokenizer(_CHECK_TEXT, add_special_tokens=False)["input_ids"]
    if not tokenizer.decode(ids, skip_special_tokens=True).strip():
        raise _no_tokenizer(id_)
    return tokenizer


def _no_tokenizer(id_: str) -> InterpError:
    return InterpError(
        f"{id_} has no tokenizer files. Copy tokenizer.json (or tokenizer.model) and tokenizer_config.json into it "
        "from the model that it was made from."
    )


def loader_of(config: Any) -> Any:
    """transformers lists Mistral 3 only among the models that take images."""
    if config.model_type == "mistral3":
        return transformers.AutoModelForImageTextToText
    return transformers.AutoModelForCausalLM


def load_network(metadata: ModelMetadata, **options: Any) -> Any:
    """The transformers model, whole. `options` say where it goes, and in what precision."""
    id_ = metadata.id
    with explained(id_), progress.quiet_transformers(), _without_conversion():
        network, report = loader_of(metadata.config).from_pretrained(
            id_,
            revision=metadata.revision,
            weights_only=True,  # a .bin file is a pickle, which could otherwise run code
            use_kernels=False,  # newer transformers would swap layers for code from the hub
            trust_remote_code=False,
            output_loading_info=True,
            **options,
        )
    if report["missing_keys"]:  # transformers would fill them with random values
        raise InterpError(
            f"{id_} lacks weights, such as {min(report['missing_keys'])}. "
            "Use a complete causal language model, or download this one again."
        )
    return network


def _without_conversion() -> AbstractContextManager[Any]:
    """For .bin weights, transformers would ask a service of the hub to convert them and to open a pull request."""
    return environment_with(DISABLE_SAFETENSORS_CONVERSION="1")


@contextmanager
def explained(id_: str, revision: str | None = None) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the hub, safetensors and tokenizers each have errors of their own
        if isinstance(error, InterpError) or is_out_of_memory(error):
            raise
        raise InterpError(_explanation(id_, revision, error)) from error


def _explanation(id_: str, revision: str | None, error: BaseException) -> str:
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, hub_errors.GatedRepoError):
            return (
                f"The model {id_} is gated. Accept its licence at https://huggingface.co/{id_}, "
                "then sign in with `hf auth login` or set HF_TOKEN."
            )
        if isinstance(cause, pickle.UnpicklingError):
            return f"The weights of {id_} are damaged, or hold code, which is never run. Get another copy of the model."
        cause = cause.__cause__
    if Path(id_).is_dir():
        return f"Cannot load the model in {id_}: {first_line(error)}. It needs weights and a tokenizer."
    if revision:
        return f"Cannot get the revision {revision!r} of {id_!r}: {first_line(error)}. Check both, and your connection."
    return (
        f"Cannot get the model {id_!r}: {first_line(error)}. Check its name and your connection, and sign in "
        f"with `hf auth login` if it is private or gated. --model also takes a folder, or one of: "
        f"{', '.join(SHORT_NAMES)}."
    )
