"""The settings of the jobs that belong to no one feature, and every option that any job has."""

from interp.accounts.settings import AccountSettings
from interp.citations.settings import CiteSettings, FaithfulnessSettings
from interp.core.options import Option
from interp.core.settings import Settings
from interp.data.settings import (
    ChatTemplate,
    ConditionNames,
    ConditionOptions,
    ContextOptions,
    DatasetName,
    FileOptions,
    Limit,
    PromptOptions,
    RetrievalOptions,
    Seed,
    TopK,
)
from interp.detection.settings import DetectorFitSettings
from interp.model.settings import (
    AdapterOptions,
    BatchSize,
    DecodingOptions,
    GenerationOptions,
    LoadingOptions,
    ModelOptions,
    SteeringOptions,
)
from interp.probes.settings import HeadOptions, PatchSettings
from interp.runs.settings import (
    CellOptions,
    JobSettings,
    PromptedOptions,
    RunSettings,
    SampleOptions,
    SelfRagOptions,
    TargetOptions,
)
from interp.training.settings import TrainSettings

DIAL_FACTORS = "0,0.5,1,1.5"


class ContextSettings(JobSettings, ContextOptions):
    """`interp contexts`."""


class ListingSettings(ContextSettings, PromptOptions):
    """`interp.contexts`. A method with demonstrations holds their questions out."""


class ResponseSettings(JobSettings, PromptedOptions, SampleOptions, SelfRagOptions, CellOptions):
    """`interp eval`."""


class EvaluateSettings(ResponseSettings, TargetOptions, HeadOptions):
    """`interp.evaluate` and a study's runs, which may probe too."""


class ExplainSettings(JobSettings, PromptedOptions, SelfRagOptions, TargetOptions, HeadOptions):
    """`interp explain`."""


class DialSettings(
    JobSettings,
    ContextOptions,
    ModelOptions,
    AdapterOptions,
    SteeringOptions,
    PromptOptions,
    GenerationOptions,
    DecodingOptions,
    SampleOptions,
    SelfRagOptions,
):
    """The dial sets the interventions itself."""

    condition: ConditionNames = ("counter-all",)


class DoctorSettings(JobSettings, FileOptions, RetrievalOptions, ConditionOptions, LoadingOptions):
    dataset: DatasetName = "demo"
    limit: Limit = 50
    seed: Seed = 0
    top_k: TopK = None
    chat_template: ChatTemplate = True
    batch_size: BatchSize = None


class _QuestionOptions(Settings):
    dataset: DatasetName = "demo"
    limit: Limit = 50
    seed: Seed = 0


class StudySettings(_QuestionOptions, ModelOptions, GenerationOptions):
    """What `interp run` may put in place of a study's own settings. Only those that are given count."""


def _every_option() -> dict[str, Option]:
    """Each with the default of its group."""
    options = dict(RunSettings.options())
    del options["intervene"]  # it is no flag and no keyword
    for job in (
        EvaluateSettings,
        PatchSettings,
        AccountSettings,
        CiteSettings,
        FaithfulnessSettings,
        DetectorFitSettings,
        TrainSettings,
    ):
        options |= {name: option for name, option in job.options().items() if name not in options}
    return options


OPTIONS = _every_option()
