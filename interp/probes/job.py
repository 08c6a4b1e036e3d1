"""What a worker is given to probe."""

from dataclasses import dataclass
from typing import Any

from interp.data.conditions.context import Context
from interp.model.requests import Request


@dataclass(frozen=True)
class ProbeJob:
    """The prompts of one example under one method. They share whatever they have in common."""

    method: str
    contexts: list[Context]  # that of each request
    requests: list[Request]
    missing: frozenset[Any]  # the keys of the rows that it is for
