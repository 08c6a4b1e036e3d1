"""What a server says of the model that it runs."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import httpx

from interp.core.errors import InterpError
from interp.model.generation.connection import Connection, TryAgain

VLLM = "vllm"
LLAMA_CPP = "llamacpp"
_REQUESTS_AT_ONCE = 8
_REQUESTS_AT_ONCE_TO_VLLM = 256  # it batches as many as fit, and queues the rest


@dataclass(frozen=True)
class ServedModel:
    """None stands for what the server does not tell."""

    name: str  # what requests must call it
    is_listed: bool = False
    kind: str | None = None  # the server's program, as it names itself
    root: str | None = None  # the id or the folder that it was loaded from
    window: int | None = None
    width: int | None = None
    slots: int | None = None

    @property
    def requests_to_fill_it(self) -> int:
        if self.slots:
            return 2 * self.slots  # one running and one waiting
        return _REQUESTS_AT_ONCE_TO_VLLM if self.kind == VLLM else _REQUESTS_AT_ONCE


def ask_for_model(connection: Connection, expected: str, chosen: str | None) -> ServedModel:
    """The model that was `chosen` with --server-model; else the only one that is listed; else the `expected` one."""
    with connection.client() as client:
        listing = connection.persistently(lambda: connection.send(client, f"{connection.url}/models"))
        entries: dict[str, Any] = {}
        with suppress(ValueError, LookupError, TypeError):
            entries = {str(entry["id"]): entry for entry in listing.json()["data"]}
        if not chosen and len(entries) > 1 and expected not in entries:
            raise InterpError(
                f"{connection.url} serves {', '.join(list(entries)[:9])}. Choose one with --server-model."
            )
        name = chosen or (next(iter(entries)) if len(entries) == 1 else expected)
        # llama-server answers to any name with its one model.
        entry = entries.get(name, next(iter(entries.values())) if len(entries) == 1 else {})
        kind = _at(entry, str, "owned_by")
        properties = _optional(connection, client, "props") if kind == LLAMA_CPP else None
    return ServedModel(
        name,
        is_listed=bool(entry),
        kind=kind,
        root=_at(entry, str, "root") or _at(properties, str, "model_path"),
        window=_at(entry, int, "max_model_len") or _at(properties, int, "default_generation_settings", "n_ctx"),
        width=_at(entry, int, "meta", "n_embd"),
        slots=_at(properties, int, "total_slots"),
    )


def ask_for_tokens(connection: Connection, name: str, text: str) -> list[int] | None:
    """The server's own ids of a text. The first three keys are vLLM's, and the other two llama-server's."""
    body = {"model": name, "prompt": text, "add_special_tokens": False, "content": text, "add_special": False}
    with connection.client() as client:
        ids = _at(_optional(connection, client, "tokenize", body), list, "tokens")
    return ids if ids and all(isinstance(id_, int) for id_ in ids) else None


def _optional(connection: Connection, client: httpx.Client, path: str, body: dict[str, Any] | None = None) -> Any:
    """The answer of an endpoint that not every server has, and that a gateway may forbid."""
    with suppress(TryAgain, InterpError, ValueError):
        return connection.send(client, f"{connection.root}/{path}", body).json()
    return None


def _at(answer: Any, kind: type, *path: str) -> Any:
    for key in path:
        answer = answer.get(key) if isinstance(answer, dict) else None
    return answer if isinstance(answer, kind) else None
