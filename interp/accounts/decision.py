"""The token at which the model chooses between the true answer and the false one."""

from dataclasses import dataclass, replace

from interp.data.conditions.context import Ineligible
from interp.data.prompts.tokens import Prompt
from interp.model.requests import Request


@dataclass(frozen=True)
class Decision:
    """A prompt up to the first token at which the gold answer and the substitute differ, and those two tokens."""

    prompt: Prompt
    gold_id: int
    substitute_id: int

    @classmethod
    def of(cls, request: Request) -> "Decision":
        """Raises `Ineligible` if the request has no such token."""
        if len(request.targets) < 2:
            raise Ineligible("it has no gold answer and substitute to decide between")
        gold, substitute = request.targets.values()
        for shared, (gold_id, substitute_id) in enumerate(zip(gold, substitute, strict=False)):
            if gold_id != substitute_id:
                return cls(replace(request.prompt, ids=request.prompt.ids + gold[:shared]), gold_id, substitute_id)
        raise Ineligible("one answer's tokens begin the other's, so no token decides between them")
