"""What can be known of a model without loading it."""

from pathlib import Path

from interp.core.files import digest

SHORT_NAMES = {
    "llama-3-8b": "meta-llama/Meta-Llama-3-8B-Instruct",
    "llama-3-8b-base": "meta-llama/Meta-Llama-3-8B",
    "llama-2-7b": "meta-llama/Llama-2-7b-chat-hf",
    "llama-2-7b-base": "meta-llama/Llama-2-7b-hf",
    "mistral-7b": "mistralai/Mistral-7B-Instruct-v0.1",
    "mistral-7b-base": "mistralai/Mistral-7B-v0.1",
    "self-rag-7b": "selfrag/selfrag_llama2_7b",
    "self-rag-13b": "selfrag/selfrag_llama2_13b",
    "granite-3.3-2b": "ibm-granite/granite-3.3-2b-instruct",
    "olmo-2-1b": "allenai/OLMo-2-0425-1B-Instruct",
    "smollm2-135m": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "smollm2-135m-base": "HuggingFaceTB/SmolLM2-135M",
    "smollm2-360m": "HuggingFaceTB/SmolLM2-360M-Instruct",
    "smollm2-360m-base": "HuggingFaceTB/SmolLM2-360M",
    "smollm2-1.7b": "HuggingFaceTB/SmolLM2-1.7B-Instruct",
    "smollm3-3b": "HuggingFaceTB/SmolLM3-3B",
}


def model_id(name: str) -> str:
    """A folder's absolute path, or else a Hugging Face id."""
    folder = Path(name).expanduser()
    if name and folder.is_dir():
        return str(folder.resolve())
    return SHORT_NAMES.get(name.lower(), name)


def folder_stamp(id_: str) -> str | None:
    """A value that changes when a local model's files do. None where there are no local weights."""
    folder = Path(id_)
    if not (folder.is_absolute() and any(file.suffix in (".safetensors", ".bin") for file in folder.glob("*"))):
        return None
    files = sorted(file for file in folder.iterdir() if file.is_file())
    return digest([(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files])
