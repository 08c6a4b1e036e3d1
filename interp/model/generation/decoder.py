"""`Decoder`: how the next token is chosen."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

from interp.core.extensions import Extension, require_function, require_name


@dataclass(frozen=True, eq=False)
class Decoder(Extension):
    """A rule for the next token of a response. It writes each method's last stage, and greedy decoding the others.

    Args:
        name: What the run's manifest and its page call it.
        function: Takes a `DecodingStep`, and returns scores as a tensor `[row, vocabulary]`.
            In each row the token with the highest score is written.
        version: Change this when the result changes for a reason that interp cannot see, such as an edited file.
    """

    kind: ClassVar[str] = "decoder"

    name: str
    function: Callable[[Any], Any]
    _: KW_ONLY
    version: str | int | None = None

    def __post_init__(self) -> None:
        require_name(self.kind, self.name)
        require_function(self.kind, self.name, self.function)

    def __repr__(self) -> str:
        return f"Decoder({self.name!r})"


GREEDY = Decoder("greedy", lambda step: step.logits)
