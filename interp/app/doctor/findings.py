"""What the doctor reports."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Finding:
    topic: str
    text: str
    passed: bool | None = None  # None for a fact that is no check
    values: dict[str, Any] = field(default_factory=dict)  # the numbers of the text, for --json
