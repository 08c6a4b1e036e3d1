"""The settings of the jobs that probe."""

from typing import Annotated, Literal

from pydantic import Field

from interp.core.option_values import NAMES, Names, Switch, Whole
from interp.core.options import Effect, Option
from interp.core.settings import Settings
from interp.data.settings import (
    ConditionNames,
    ConditionOptions,
    DatasetName,
    ExampleIds,
    Excluded,
    FileOptions,
    PromptOptions,
    RetrievalOptions,
    Seed,
    TopK,
)
from interp.model.settings import (
    AdapterOptions,
    DecodingOptions,
    GenerationOptions,
    InterventionOptions,
    LoadingOptions,
    SteeringOptions,
)
from interp.runs.settings import Divergence, JobSettings, PromptedOptions, TargetOptions, Targets


class HeadOptions(Settings):
    heads: Annotated[
        Switch,
        Option("Probe", Effect.SELECTS, "Also score and rank each head, in one more pass."),
    ] = False


class ProbeSettings(JobSettings, PromptedOptions, TargetOptions, HeadOptions):
    """`interp pks`, `css` and `attention`, and `interp.probe`."""


class MapOptions(Settings):
    over: Annotated[
        Literal["layers", "spans", "heads"],
        Option("Patching", Effect.SELECTS, "What to patch in turn: each layer, each span of each layer, or each head."),
    ] = "layers"
    direction: Annotated[
        Literal["denoise", "noise"],
        Option(
            "Patching",
            Effect.SELECTS,
            "denoise puts the baseline's values into the edited run, and noise the edited run's into the baseline.",
        ),
    ] = "denoise"
    at: Annotated[
        Names,
        Option(
            "Patching",
            Effect.SELECTS,
            "The spans to patch at, such as mentions, edits, question or answer. By default layers are patched at "
            "the answer, heads at all positions, and spans at each of a prompt's. Repeatable.",
            metavar="SPANS",
        ),
    ] = ()
    part: Annotated[
        tuple[Literal["residual", "attention", "ffn"], ...],
        NAMES,
        Option(
            "Patching",
            Effect.SELECTS,
            "What to patch of a layer: residual, attention or ffn. By default it is all three over layers, and the "
            "residual over spans. Repeatable.",
            metavar="PARTS",
        ),
    ] = ()
    estimate: Annotated[
        Switch, Option("Patching", Effect.SELECTS, "Estimate the whole map from gradients, by attribution patching.")
    ] = False
    confirm: Annotated[
        Whole,
        Field(ge=0),
        Option("Patching", Effect.SELECTS, "How many of an estimate's largest cells to patch exactly.", metavar="N"),
    ] = 10


class PatchSettings(ProbeSettings, MapOptions):
    condition: ConditionNames = ("counter-all",)


class AttributeSettings(ProbeSettings):
    condition: ConditionNames = ("clean",)


class CaptureSettings(
    JobSettings,
    FileOptions,
    RetrievalOptions,
    ConditionOptions,
    LoadingOptions,
    AdapterOptions,
    InterventionOptions,
    SteeringOptions,
    PromptOptions,
    GenerationOptions,
    DecodingOptions,
):
    """A capture is of one example, and is made in this process."""

    dataset: DatasetName = "demo"
    example: ExampleIds = ()
    exclude: Excluded = ()
    seed: Seed = 0
    top_k: TopK = None
    condition: ConditionNames = ("clean",)
    target: Targets = ("gold",)
    divergence: Divergence = "jsd"
