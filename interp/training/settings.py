"""The settings of `interp train`."""

from typing import Annotated

from pydantic import Field

from interp.core.option_values import Number, Switch, Whole
from interp.core.options import Effect, Option
from interp.core.settings import Settings
from interp.data.settings import ConditionNames, ContextOptions, Limit, PromptOptions
from interp.model.settings import GenerationOptions, ModelOptions
from interp.runs.settings import JobSettings


class TrainingOptions(Settings):
    lora_rank: Annotated[Whole, Field(ge=1), Option("Training", Effect.RECIPE, "The rank of each layer's update.")] = 8
    lora_alpha: Annotated[
        Whole, Field(ge=1), Option("Training", Effect.RECIPE, "The update is scaled by alpha / rank.")
    ] = 16
    lora_dropout: Annotated[
        Number, Field(ge=0, le=0.99), Option("Training", Effect.RECIPE, "The dropout on the adapter's inputs.")
    ] = 0.05
    epochs: Annotated[Whole, Field(ge=1), Option("Training", Effect.RECIPE, "Passes over the examples.")] = 2
    learning_rate: Annotated[
        Number,
        Field(ge=1e-12, le=1),
        Option("Training", Effect.RECIPE, "AdamW's learning rate, before its cosine decay."),
    ] = 2.5e-5
    warmup: Annotated[
        Number, Field(ge=0, le=0.5), Option("Training", Effect.RECIPE, "The share of steps that warm up.")
    ] = 0.03
    train_batch_size: Annotated[
        Whole | None,
        Field(ge=1),
        Option(
            "Training",
            Effect.RECIPE,
            "Examples per step, over all processes; by default a hundredth of them, from 1 to 32.",
        ),
    ] = None
    held_out: Annotated[
        Whole | None,
        Field(ge=0),
        Option(
            "Training",
            Effect.SELECTS,
            "Further questions, for the loss before and after; by default a tenth as many, up to 200.",
            metavar="N",
        ),
    ] = None
    # It changes no result, but stored studies have it in the names of their adapters, which SPEED would leave out.
    recompute_activations: Annotated[Switch, Option("Training", Effect.SELECTS, "Take less memory, and more time.")] = (
        False
    )
    prepare_only: Annotated[
        Switch, Option("Training", Effect.SELECTS, "Generate and store the examples, then stop.")
    ] = False


class TrainSettings(JobSettings, ContextOptions, ModelOptions, PromptOptions, GenerationOptions, TrainingOptions):
    limit: Limit = 10_000
    condition: ConditionNames = ("clean",)
