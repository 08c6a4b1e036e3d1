"""`Condition`: a way to choose, arrange or edit the passages of a question."""

import random
from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

from interp.core.errors import InterpError
from interp.core.extensions import Extension, require_function, require_name
from interp.data.conditions.context import Context
from interp.data.conditions.names import CLEAN
from interp.data.records import Passage

Passages = Iterable[Passage | str | Mapping[str, str]]


@dataclass(frozen=True, eq=False)
class Condition(Extension):
    """What the model is shown in place of the retrieved passages. Every score is paired with that of the baseline.

    A function that changes some passages and leaves the others in their places has edited them.
    Those get the role "edited", and attention on them is compared with the same passages unedited.

    Args:
        name: Its value in the column `condition`.
        function: Takes the baseline's `Context` and a `random.Random`, and returns the passages to show.
            Each is a `Passage`, a text, or a dict with `text` and perhaps `title`. The generator is seeded by the
            run's seed, the condition's name and the example. Raise `Ineligible` to leave an example out.
        baseline: The condition to start from and to compare with, or its name if it is built in.
            With None, the function starts from the clean passages, and nothing is compared.
        counterfactual: Whether the passages state `context.substitute` in place of the answer.
            If so, responses also get a follow rate. A condition on a counterfactual baseline is one too.
        version: Change this when the result changes for a reason that interp cannot see, such as an edited file.
    """

    kind: ClassVar[str] = "condition"

    name: str
    function: Callable[[Context, random.Random], Passages]
    _: KW_ONLY
    baseline: "Condition | str | None" = CLEAN
    counterfactual: bool = False
    version: str | int | None = None

    def __post_init__(self) -> None:
        require_name(self.kind, self.name)
        require_function(self.kind, self.name, self.function)
        if not isinstance(self.baseline, Condition | str | None):
            raise InterpError(f"The baseline of {self.name} must be a Condition, a built-in one's name, or None.")

    def __repr__(self) -> str:
        return f"Condition({self.name!r})"
