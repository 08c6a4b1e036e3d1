"""The limits on one question. Those on a file and its records are in `formats`, and docs/data.md lists them all."""

from collections.abc import Sized

from interp.core.errors import InterpError

MAX_ALIASES = 1_000
MAX_ALIAS_LENGTH = 50_000  # characters
MAX_PASSAGES = 10_000


def require_at_most(limit: int, items: Sized, what: str, where: str) -> None:
    if len(items) > limit:
        raise InterpError(f"{where}: {len(items):,} {what}, where the limit is {limit:,}. Keep fewer.")
