"""The settings of `interp account`."""

from typing import Annotated

from pydantic import Field

from interp.core.option_values import Names, Whole
from interp.core.options import Effect, Option
from interp.core.settings import Settings
from interp.data.settings import ConditionNames
from interp.model.settings import SCALES
from interp.runs.settings import JobSettings, Known, PromptedOptions, Targets

CONFIRMED_HEADS = 8


class AccountOptions(Settings):
    confirm_heads: Annotated[
        Whole,
        Field(ge=0),
        Option(
            "Account",
            Effect.PINNED,
            "Really silence this many heads of each prompt: those with the largest estimated effects.",
            of_one_table=True,
        ),
    ] = CONFIRMED_HEADS
    scale_attention_to_substitute: Annotated[
        Names,
        SCALES,
        Option(
            "Account",
            Effect.PINNED,
            "Multiply heads' scores, before the softmax, from the deciding position to the substitute's mentions, "
            "as in 10.7=5. Repeatable.",
            metavar="LAYERS.HEADS=FACTOR",
            python_type="str | Iterable[str] | Mapping[Any, float]",
            of_one_table=True,
        ),
    ] = ()


class _ReadOptions(Settings):
    target: Targets = ("decision",)
    known: Known = False


class AccountSettings(JobSettings, PromptedOptions, _ReadOptions, AccountOptions):
    condition: ConditionNames = ("clean", "counter-all")
