"""The settings of the jobs that cite."""

from collections.abc import Mapping
from os import PathLike
from typing import Annotated, Any, Literal

from pydantic import Field

from interp.core.option_values import Text, Whole
from interp.core.options import Effect, Option
from interp.core.settings import Settings
from interp.data.settings import ConditionNames, ContextOptions, Limit, PromptOptions
from interp.model.settings import GenerationOptions, ModelOptions
from interp.runs.settings import JobSettings, PromptedOptions

CiteBy = Annotated[
    Literal["auto", "learned-attention", "retrieval-heads", "attention", "ablation", "leave-one-out"],
    Option(
        "Citations",
        Effect.PINNED,
        "How sources are scored. auto is learned-attention where the model has its weights, and else retrieval-heads. "
        "For a hybrid it is ablation.",
        of_one_table=True,
    ),
]
WeightsFolder = Annotated[
    Text | None,
    Option(
        "Citations",
        Effect.PINNED,
        "The weights of learned attention, from `interp cite fit`. The default model has its own.",
        metavar="DIR",
        python_type="str | PathLike[str]",
        of_one_table=True,
    ),
]
SourceUnit = Annotated[
    Literal["sentence", "passage"],
    Option("Citations", Effect.PINNED, "What can be cited, and removed.", of_one_table=True),
]
AblationCount = Annotated[
    Whole,
    Field(ge=2, le=10_000),
    Option("Citations", Effect.PINNED, "Random ablations of each response to fit on.", of_one_table=True),
]


class AblationOptions(Settings):
    source_unit: SourceUnit = "sentence"
    ablations: AblationCount = 64


class LearnedAttentionOptions(Settings):
    citation_weights: WeightsFolder = None

    @classmethod
    def implied_by(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        if not isinstance(given.get("citation_weights"), str | PathLike):
            return super().implied_by(given)
        from interp.citations.weights import CitationWeights

        return super().implied_by(given) | {"model": CitationWeights(given["citation_weights"]).base_model}


class CitationOptions(LearnedAttentionOptions, AblationOptions):
    cite_by: CiteBy = "auto"


class FaithfulnessOptions(Settings):
    fresh_ablations: Annotated[
        Whole,
        Field(ge=3, le=10_000),
        Option(
            "Faithfulness",
            Effect.PINNED,
            "Other random ablations of each response, on which the scores' predictions are tested.",
            of_one_table=True,
        ),
    ] = 32


class CiteSettings(JobSettings, PromptedOptions, CitationOptions):
    limit: Limit = None
    condition: ConditionNames = ("clean",)


class FaithfulnessSettings(JobSettings, PromptedOptions, LearnedAttentionOptions, AblationOptions, FaithfulnessOptions):
    limit: Limit = 20
    condition: ConditionNames = ("clean",)


class CitationFitSettings(JobSettings, ContextOptions, ModelOptions, PromptOptions, GenerationOptions, AblationOptions):
    limit: Limit = 100
    condition: ConditionNames = ("clean",)
    ablations: AblationCount = 16
