"""The options of a run itself, the base of each job's settings, and `RunSettings`, which the loop reads."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import Field

from interp.core.extensions import Extension
from interp.core.option_values import AT_LEAST_ONE, EXTENSIONS, NAMES, Number, Switch, Whole
from interp.core.options import Effect, Option, no_effect
from interp.core.settings import Settings, as_json
from interp.data.settings import ContextOptions, PromptOptions
from interp.model.settings import (
    AdapterOptions,
    DecodingOptions,
    GenerationOptions,
    InterventionOptions,
    ModelOptions,
    SteeringOptions,
)

Group = TypeVar("Group", bound=Settings)

Targets = Annotated[
    tuple[Literal["gold", "substitute", "after-rationale", "response", "decision"], ...],
    NAMES,
    AT_LEAST_ONE,
    Option(
        "Probe",
        Effect.SELECTS,
        "The tokens to read: gold, substitute, after-rationale, response, or decision, which is where the model's "
        "own response gives its answer. Repeatable.",
        metavar="NAMES",
    ),
]
Divergence = Annotated[
    Literal["jsd", "redeep"],
    Option("Probe", Effect.PINNED, "PKS as Jensen-Shannon divergence, or as ReDeEP's released code computes it."),
]
Known = Annotated[
    Switch, Option("Probe", Effect.SELECTS, "Also answer each question closed-book, to tell known facts from unknown.")
]


class SelfRagOptions(Settings):
    retrieve: Annotated[
        Literal["adaptive", "always", "never"],
        Option("Self-RAG", Effect.PINNED, "Whether self-rag reads the passages: as the model asks, always or never."),
    ] = "adaptive"
    retrieve_threshold: Annotated[
        Number,
        Field(ge=0, le=1),
        Option("Self-RAG", Effect.PINNED, "Adaptive retrieves if the model's probability of asking is above this."),
    ] = 0.2


class SampleOptions(Settings):
    samples: Annotated[
        Whole,
        Field(ge=1, le=1000),
        Option(
            "Decoding",
            Effect.SELECTS,
            "Sample this many responses to each prompt. A question's score is the mean of its responses'.",
            metavar="N",
        ),
    ] = 1


class CellOptions(Settings):
    per_cell: Annotated[
        Whole | None,
        Field(ge=1),
        Option(
            "Cells",
            Effect.SELECTS,
            "In place of --limit: answer closed-book until this many questions are known and as many are not, "
            "and run those.",
            metavar="N",
        ),
    ] = None


class TargetOptions(Settings):
    """What is read inside the model."""

    target: Targets = ("gold",)
    divergence: Divergence = "jsd"
    known: Known = False
    measure: Annotated[
        tuple[str | Extension, ...],
        EXTENSIONS,
        Option(
            "Probe",
            Effect.SELECTS,
            "Also compute a measure of your own: file.py:name or module:name. Repeatable.",
            metavar="FILE.py:NAME",
            extension="Measure",
        ),
    ] = ()


class PromptedOptions(
    ContextOptions,
    ModelOptions,
    AdapterOptions,
    InterventionOptions,
    SteeringOptions,
    PromptOptions,
    GenerationOptions,
    DecodingOptions,
):
    """Those of every job that puts a data set's questions to a model."""


class RunSettings(PromptedOptions, SampleOptions, SelfRagOptions, CellOptions, TargetOptions):
    """Every option that the loop reads. One that the job does not have stands at its default.

    Attributes:
        own: The options of the job's feature, each with its name and its value. The loop only stores and pins them.
    """

    # No job takes it as a flag or a keyword. It comes from the `with` blocks around a call.
    intervene: Annotated[
        tuple[Extension, ...],
        Option("Interventions", Effect.PINNED, "What `Model.intervene` does to the model."),
    ] = ()
    own: tuple[tuple[str, Option, Any], ...] = ()

    def group(self, group: type[Group]) -> Group:
        """One group of the feature's own options. Any that the job does not have stand at their defaults."""
        return group.model_construct(**{name: value for name, _, value in self.own if name in group.options()})

    def with_group(self, group: Settings) -> Self:
        """A copy that has this group of a feature's options, in place of any values that it had for them."""
        options = group.options()
        kept = [entry for entry in self.own if entry[0] not in options]
        return self.replaced(own=(*kept, *((name, option, getattr(group, name)) for name, option in options.items())))

    @property
    def all_options(self) -> dict[str, Option]:
        return self.options() | {name: option for name, option, _ in self.own}

    def as_json(self) -> dict[str, Any]:
        return super().as_json() | {name: as_json(value) for name, _, value in self.own}


class JobSettings(Settings):
    """The base of one job's settings. Its fields are all that the job takes, as flags and as keywords."""

    @classmethod
    def of_a_call(cls, given: Mapping[str, Any], own_arguments: Mapping[str, Any]) -> Self:
        job = super().of_a_call(given, own_arguments)
        run = job.for_the_run()
        if run.limit and "limit" in cls.options() and job.is_given("limit"):
            if run.per_cell:
                raise no_effect("limit", "--per-cell chooses the questions")
            if len(run.example) > run.limit:
                raise no_effect("limit", "--example names more questions")
        return job

    def for_the_run(self) -> RunSettings:
        shared = RunSettings.options()
        values = {name: value for name, value in vars(self).items() if name in shared}
        own = tuple(
            (name, option, getattr(self, name)) for name, option in self.options().items() if name not in shared
        )
        return RunSettings.model_construct(**values, own=own)
