"""The settings of `interp detect fit` and `interp detect score`."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field

from interp.citations.settings import CitationOptions
from interp.core.option_values import Number, Whole
from interp.core.options import Effect, Option
from interp.core.settings import Settings
from interp.data.settings import (
    ChatTemplate,
    DatasetName,
    ExampleIds,
    Excluded,
    FileOptions,
    Limit,
    Seed,
    TemplateFolder,
)
from interp.model.settings import AllowTrainedQuestions, BackendName, ModelOptions, WeightOptions, WorkerOptions
from interp.runs.settings import JobSettings


class BaselineOptions(Settings):
    baseline_tokens: Annotated[
        Whole,
        Field(ge=0),
        Option(
            "Detection",
            Effect.PINNED,
            "Tokens of each labelled response that the PKS and ECS baselines read. 0 leaves them out.",
        ),
    ] = 16


class VerdictOptions(Settings):
    precision: Annotated[
        Number | None,
        Field(ge=0.01, le=1),
        Option(
            "Verdicts",
            Effect.SELECTS,
            "The share of 'unsupported' verdicts that should be right; by default 0.7. "
            "A higher one flags fewer responses.",
        ),
    ] = None


class _LogOptions(FileOptions):
    """Every passage of a response is read, so none is retrieved, cut or edited."""

    dataset: DatasetName = "demo"
    limit: Limit = None
    exclude: Excluded = ()
    seed: Seed = 0


class DetectorFitSettings(JobSettings, _LogOptions, ModelOptions, BaselineOptions, VerdictOptions):
    templates: TemplateFolder = None
    chat_template: ChatTemplate = True


class DetectSettings(JobSettings, _LogOptions, WeightOptions, WorkerOptions, CitationOptions, VerdictOptions):
    """The prompts and the quantisation are the detector's own."""

    example: ExampleIds = ()
    backend: BackendName = "auto"
    allow_trained_questions: AllowTrainedQuestions = False

    @classmethod
    def implied_by(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        if given.get("detector") is None:
            return super().implied_by(given)
        from interp.detection.stored import Detector

        return {"model": Detector(given["detector"]).base_model}
