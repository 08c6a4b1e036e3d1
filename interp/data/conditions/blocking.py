"""Which passages --block-passage names."""

from collections.abc import Sequence

from interp.core.errors import InterpError
from interp.data.conditions.context import Context
from interp.data.records import ROLES, Passage


def blocked_passages(names: Sequence[str], passages: Sequence[Passage]) -> tuple[int, ...]:
    return tuple(index for index, passage in enumerate(passages) if str(index + 1) in names or passage.role in names)


def require_blocked_passages(names: Sequence[str], contexts: Sequence[Context]) -> None:
    for name in names:
        if not any(blocked_passages([name], context.passages) for context in contexts):
            raise InterpError(
                f"--block-passage {name} names no passage of this run. Give a number from 1, as in the prompt "
                f"and the column passage_number, or a role that `interp contexts` shows: {', '.join(ROLES)}."
            )
