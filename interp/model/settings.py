"""The options that say which model runs, what is done to it, and how it writes."""

from collections.abc import Mapping
from os import PathLike
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from interp.core.extensions import Extension
from interp.core.option_values import EXTENSION, Names, Number, Switch, Text, Whole
from interp.core.options import Effect, Option, flag
from interp.core.settings import Settings
from interp.model.interventions import Interventions, normal_scales

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"

_DTYPE_NAME = BeforeValidator(lambda dtype: str(dtype).removeprefix("torch."))
SCALES = AfterValidator(lambda assignments, info: normal_scales(flag(info.field_name), assignments))

ModelName = Annotated[
    Text,
    Option(
        "Model",
        Effect.CONTENT,
        "A Hugging Face id, a folder, or a short name such as llama-3-8b.",
        metavar="ID_OR_FOLDER",
    ),
]
Revision = Annotated[
    Text | None,
    Option("Model", Effect.CONTENT, "The model's branch, tag or commit on the hub.", metavar="COMMIT"),
]
Device = Annotated[
    Text,
    Option(
        "Model",
        Effect.SPEED,
        "auto, cpu, mps, cuda or cuda:N. auto spreads the model over all GPUs.",
        python_type="str | torch.device",
    ),
]
Dtype = Annotated[
    Literal["auto", "float32", "bfloat16", "float16"],
    _DTYPE_NAME,
    Option(
        "Model",
        Effect.CONTENT,
        "auto is float32 on a CPU and bfloat16 on a GPU that has it.",
        python_type="str | torch.dtype",
    ),
]
Quantize = Annotated[
    Literal["4bit", "8bit"] | None,
    Option("Model", Effect.PINNED, "Load the weights through bitsandbytes. This changes every score."),
]
BackendName = Annotated[
    Literal["auto", "transformers", "transformer-lens", "nnsight"],
    Option(
        "Model", Effect.SPEED, "The library that captures. auto is transformers, the fastest; the scores are the same."
    ),
]
FamilyName = Annotated[
    str | Extension | None,
    EXTENSION,
    Option(
        "Model",
        Effect.CONTENT,
        "The layout of an architecture that interp does not know: a known type such as llama, or your own as "
        "file.py:name or module:name.",
        metavar="NAME",
        extension="Family",
    ),
]
AdapterFolder = Annotated[
    Text | None,
    Option(
        "Adapter",
        Effect.CONTENT,
        "A LoRA adapter for the method's last stage. Its --model and --method become the defaults.",
        metavar="DIR",
        python_type="str | PathLike[str]",
    ),
]
AllowTrainedQuestions = Annotated[
    Switch,
    Option(
        "Adapter", Effect.SELECTS, "Also run on the questions that an adapter, a detector or a steering was trained on."
    ),
]
MaxNewTokens = Annotated[
    Whole | None,
    Field(ge=1),
    Option("Generation", Effect.PINNED, "The most tokens of any stage; by default 15 to 256, by stage."),
]
RepetitionPenalty = Annotated[
    Number,
    Field(ge=1),
    Option("Generation", Effect.PINNED, "The penalty on repeated tokens; 1 is none. It never applies in a probe."),
]
BatchSize = Annotated[
    Whole | None,
    Field(ge=1),
    Option(
        "Generation",
        Effect.SPEED,
        "The most prompts at once, locally. By default a CPU generates 32, and a GPU takes what it has room for.",
    ),
]


class WeightOptions(Settings):
    model: ModelName = DEFAULT_MODEL
    revision: Revision = None
    device: Device = "auto"
    dtype: Dtype = "auto"
    family: FamilyName = None


class LoadingOptions(WeightOptions):
    """All that `load_model` takes."""

    quantize: Quantize = None
    backend: BackendName = "auto"


class WorkerOptions(Settings):
    workers: Annotated[
        Whole | None,
        Field(ge=1),
        Option(
            "Model",
            Effect.SPEED,
            "Run this many copies of the model on Ray, with a GPU each where there are GPUs.",
            metavar="N",
        ),
    ] = None
    ray_address: Annotated[
        Text | None,
        Option(
            "Model",
            Effect.SPEED,
            "Run the workers on this Ray cluster; by default one for each GPU.",
            metavar="ADDRESS",
        ),
    ] = None


class ModelOptions(LoadingOptions, WorkerOptions):
    """The model, and where it runs."""


class AdapterOptions(Settings):
    adapter: AdapterFolder = None
    allow_trained_questions: AllowTrainedQuestions = False

    @classmethod
    def implied_by(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        if not isinstance(given.get("adapter"), str | PathLike):
            return super().implied_by(given)
        from interp.model.adapter import Adapter

        adapter = Adapter(given["adapter"])
        return super().implied_by(given) | {"model": adapter.base_model or None, "method": adapter.method}


class InterventionOptions(Settings):
    scale_ffn: Annotated[
        Names,
        SCALES,
        Option(
            "Interventions",
            Effect.PINNED,
            "Scale what FFNs add, as in 20=0 or 24-29=0.5. Layers count from 0. Repeatable.",
            metavar="LAYERS=FACTOR",
            python_type="str | Iterable[str] | Mapping[Any, float]",
        ),
    ] = ()
    scale_head: Annotated[
        Names,
        SCALES,
        Option(
            "Interventions",
            Effect.PINNED,
            "Scale what attention heads add, as in 20.3=0 or 20.0-3=2. Repeatable.",
            metavar="LAYERS.HEADS=FACTOR",
            python_type="str | Iterable[str] | Mapping[Any, float]",
        ),
    ] = ()
    block_passage: Annotated[
        Names,
        AfterValidator(lambda passages: tuple(sorted(passages))),
        Option(
            "Interventions",
            Effect.PINNED,
            "Let nothing attend to a passage: its passage_number, which counts from 1, or a role such as edited.",
            metavar="N|ROLE",
            python_type="int | str | Iterable[int | str]",
        ),
    ] = ()

    @property
    def interventions(self) -> Interventions:
        return Interventions.of(vars(self))


class SteeringOptions(Settings):
    steer: Annotated[
        Text | None,
        Option(
            "Steering",
            Effect.CONTENT,
            "Scale the heads that `interp steer fit` chose, in each method's last stage. "
            "Its --model becomes the default.",
            metavar="DIR",
            python_type="str | PathLike[str]",
        ),
    ] = None
    gate: Annotated[
        Switch, Option("Steering", Effect.PINNED, "Steer only where the model is sure of its answer without passages.")
    ] = False
    random_heads: Annotated[
        Whole | None,
        Field(ge=0),
        Option(
            "Steering",
            Effect.PINNED,
            "The control: scale as many other heads of the same layers instead, drawn with this seed.",
            metavar="SEED",
        ),
    ] = None

    @classmethod
    def implied_by(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        if not isinstance(given.get("steer"), str | PathLike):
            return super().implied_by(given)
        from interp.model.steering import Steering

        return super().implied_by(given) | {"model": Steering(given["steer"]).base_model}


class LocalGenerationOptions(Settings):
    max_new_tokens: MaxNewTokens = None
    repetition_penalty: RepetitionPenalty = 1.0
    batch_size: BatchSize = None


class GenerationOptions(LocalGenerationOptions):
    server: Annotated[
        Text | None,
        Option(
            "Generation",
            Effect.CONTENT,
            "An OpenAI-compatible server that runs --model. Its key is INTERP_API_KEY.",
            metavar="URL",
        ),
    ] = None
    server_model: Annotated[
        Text | None,
        Option("Generation", Effect.CONTENT, "The server's name for the model, if it lists several.", metavar="NAME"),
    ] = None
    concurrency: Annotated[
        Whole | None,
        Field(ge=1),
        Option(
            "Generation",
            Effect.SPEED,
            "The most requests at once to the server. By default enough to fill vLLM or llama-server, and else 8.",
        ),
    ] = None
    timeout: Annotated[
        Number, Field(ge=0.01), Option("Generation", Effect.SPEED, "Seconds to wait for one of the server's answers.")
    ] = 600.0


class DecodingOptions(Settings):
    decoder: Annotated[
        str | Extension,
        EXTENSION,
        Option(
            "Decoding",
            Effect.PINNED,
            "How each method's last stage chooses its tokens: greedy, cad, adacad, signed-contrast, "
            "or your own as file.py:name or module:name.",
            metavar="NAME",
            extension="Decoder",
        ),
    ] = "greedy"
    contrast: Annotated[
        Number | None,
        Field(ge=0, le=100),
        Option(
            "Decoding",
            Effect.PINNED,
            "Decode from TAU x the log-probabilities with passages + (1 - TAU) x those without. 0 is closed-book, "
            "1 is plain, and more follows the passages harder.",
            metavar="TAU",
        ),
    ] = None
    temperature: Annotated[
        Number,
        Field(ge=0, le=100),
        Option("Decoding", Effect.PINNED, "Sample each method's last stage at this temperature. 0 is greedy."),
    ] = 0.0
    top_p: Annotated[
        Number,
        Field(gt=0, le=1),
        Option(
            "Decoding", Effect.PINNED, "Sample only among the likeliest tokens that have this probability together."
        ),
    ] = 1.0
