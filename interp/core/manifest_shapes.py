"""What the readers rely on in the entries that several kinds of manifest have. Any further key is allowed."""

from typing import Any, NotRequired

from typing_extensions import TypedDict


class Versioned(TypedDict):
    format_version: int
    kind: NotRequired[str]


class ModelEntry(TypedDict):
    id: str
    layers: int
    hooks: list[str]
    revision: str | None
    dtype: str | None
    quantization: str | None
    device: str | None
    fingerprint: str | None


class DataEntry(TypedDict):
    name: str
    source: str
    sha256: str
    questions: int
    columns: dict[str, str]
    unused_columns: NotRequired[list[str]]
    top_k: int
    retriever: str | None


class SettingsEntry(TypedDict):
    dataset: str
    method: list[str]
    seed: int
    divergence: str
    chat_template: bool
    retriever: str | None


class SharedEntries(TypedDict):
    data: DataEntry
    templates: dict[str, str]
    packages: dict[str, Any]


class FitEntry(TypedDict):
    sha256: str
    questions: list[str]
