"""What there is to know about an option beside its type, and how messages spell it."""

from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import count
from typing import Any

from interp.core.errors import InterpError


class Effect(Enum):
    """What an option does to results. `interp.runs.identity` draws every conclusion from this."""

    PINNED = auto()  # It changes the rows, so a run folder holds one value of it.
    CONTENT = auto()  # It names data, weights or prompts, which are pinned by their content.
    SELECTS = auto()  # It chooses which rows are computed, and changes none of them.
    RECIPE = auto()  # It changes the weights that a training arrives at.
    SPEED = auto()  # It changes where and how fast the work is done.


@dataclass(frozen=True)
class Option:
    """It stands in the annotation of a field of `Settings`. The flag, the keyword and the manifest follow from both.

    Attributes:
        group: Its heading in `--help` and in the manual.
        effect: What it does to results.
        help: What it means.
        metavar: What `--help` shows for its value.
        extension: The public class whose values it also takes.
        python_type: The keyword's type, where that takes more than the field's type says.
        none_is: The word with which users ask for the value None.
        of_one_table: Whether it changes one table alone, so that other commands can add to the same folder.
    """

    group: str
    effect: Effect
    help: str
    metavar: str | None = None
    extension: str | None = None
    python_type: str | None = None
    none_is: str | None = None
    of_one_table: bool = False
    place: int = field(default_factory=count().__next__, compare=False)  # a group lists its options as declared

    # `Settings.options` fills these in from the field.
    kind: type = str  # str, int, float, bool, or tuple for a list of names
    choices: tuple[str, ...] = ()
    default: Any = field(default=None, compare=False)
    usual: Any = field(default=None, compare=False)  # the default of its group, which a job may have replaced

    @property
    def shown_default(self) -> Any:
        return self.none_is if self.default is None else self.default


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def no_effect(name: str, reason: str) -> InterpError:
    spelt = "--no-chat-template" if name == "chat_template" else flag(name)
    return InterpError(f"{spelt} has no effect here, since {reason}. Leave it out.")


def spell(part: Any) -> str:
    """A layer, a range or a (layer, head) pair of Python's, as in a flag."""
    if isinstance(part, tuple):
        return ".".join(map(spell, part))
    return f"{part.start}-{part.stop - 1}" if isinstance(part, range) and part.step == 1 else str(part)
