"""Checking that a server runs the model that the prompts are made for. Token ids mean nothing to another."""

import re
from pathlib import PurePosixPath
from typing import Any

from interp.core.errors import InterpError, InterpWarning, warn
from interp.model.generation.connection import Connection
from interp.model.generation.served_model import ServedModel, ask_for_tokens
from interp.model.metadata import ModelMetadata
from interp.model.names import SHORT_NAMES

_CHECK_TEXT = "The river rises in the hills, passes 1,250 farms and three towns, and reaches the Baltic at Gdansk."
_IN_THE_HUBS_CACHE = re.compile(r"models--[^/]+?--([^/]+)")
_HUB_ID = re.compile(r"\w[\w.-]*/[\w.-]+")
_SIZE = re.compile(r"(?i)\d[bm](?![a-z])")
# Words that say how the weights are stored, and not which they are.
_STORAGE = re.compile(
    r"(?i)[-_.](hf|gguf|awq|gptq|bnb|dynamic|quantized|w\d+a\d+|\d+bit|int\d|b?fp?\d+|i?q\d(_[a-z0-9]{1,3})*|\d+-of-\d+)"
    r"(?![a-z0-9])"
)


def require_same_model(connection: Connection, served: ServedModel, ours: ModelMetadata, *, is_chosen: bool) -> None:
    """Refuse a server that shows another model or tokenizer, and warn of what it does not show.

    Args:
        connection: The server.
        served: What it says of its model.
        ours: The model of --model.
        is_chosen: Whether the user named the served model. Then another name is only a warning.
    """
    server = connection.url
    theirs = served.root or served.name
    is_named_alike = served.is_listed and have_same_name(theirs, ours.id)
    remedy = "Give --model the one that it serves."
    if not (is_named_alike or is_chosen) and served.is_listed and _names_a_model(theirs, served, ours):
        raise InterpError(
            f"{server} serves {theirs}, not {ours.id}. {remedy} If they are the same, say so with "
            f"--server-model {served.name}."
        )
    width = getattr(ours.config.get_text_config(), "hidden_size", None)
    if served.width and width and served.width != width:
        raise InterpError(f"{server} serves a model of width {served.width:,}, and {ours.id} has {width:,}. {remedy}")
    ids = ask_for_tokens(connection, served.name, _CHECK_TEXT)
    if ids and not _spell(ours.tokenizer, ids, _CHECK_TEXT):
        raise InterpError(f"{server} has another tokenizer than {ours.id}, so it would misread every prompt. {remedy}")
    if not is_named_alike:
        known = "It has the same tokenizer" if ids else "It does not show its tokenizer"
        warn(f"{server} calls its model {theirs}. {known}; make sure that it is {ours.id}.", InterpWarning)


def have_same_name(first: str, second: str) -> bool:
    """Whatever the owner, the folder and the file format. A maker's name in front may be left out."""
    shorter, longer = sorted(map(_bare_name, (first, second)), key=len)
    letters, other_letters = (re.sub(r"[\W_]", "", name.lower()) for name in (shorter, longer))
    return letters == other_letters or (bool(_SIZE.search(shorter)) and other_letters.endswith(letters))


def _bare_name(name: str) -> str:
    name = SHORT_NAMES.get(name.lower(), name).replace("\\", "/")
    cached = _IN_THE_HUBS_CACHE.search(name)
    return _STORAGE.sub("", cached[1] if cached else PurePosixPath(name).name.partition(":")[0])


def _names_a_model(theirs: str, served: ServedModel, ours: ModelMetadata) -> bool:
    """An alias such as `default`, or a folder such as /mnt/weights, may stand for any model."""
    is_hub_id = bool(_HUB_ID.fullmatch(theirs)) and not theirs.endswith(".gguf")
    both_are_folders = (
        served.root and theirs.startswith("/") and ours.id.startswith("/") and not theirs.endswith(".gguf")
    )
    return is_hub_id or bool(both_are_folders or _SIZE.search(_bare_name(theirs)))


def _spell(tokenizer: Any, ids: list[int], text: str) -> bool:
    """A server may cut the text otherwise. What counts is that each id means the same to both."""
    if not all(0 <= id_ < len(tokenizer) for id_ in ids):
        return False
    return "".join(tokenizer.decode(ids, skip_special_tokens=True).split()) == "".join(text.split())
