"""The settings of the jobs that probe."""

from typing import Annotated

from interp.core.option_values import Switch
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


class PatchSettings(ProbeSettings):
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
