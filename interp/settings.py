"""Every option, declared once. The flags, the Python keywords and the manifest all come from here."""

import dataclasses
import numbers
import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from interp.errors import InterpError, unknown_name
from interp.interventions import Interventions, spell

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"


@dataclass(frozen=True)
class Option:
    """What there is to know about a setting, besides its default."""

    group: str
    help: str
    kind: type = str  # str, int, float, bool, or tuple for a list of names
    metavar: str | None = None
    choices: tuple[str, ...] = ()
    minimum: float | None = None
    maximum: float | None = None
    pinned: bool = False  # it changes results, so a run folder holds one value of it


def _setting(default: Any, group: str, help: str, **details: Any) -> Any:
    return dataclasses.field(default=default, metadata={"option": Option(group, help, **details)})


@dataclass(frozen=True)
class Settings:
    """What to run. Data, corpus and model are pinned by their content rather than by their names."""

    dataset: str = _setting("demo", "Data", "A file, or a name that `interp datasets` lists.", metavar="NAME_OR_FILE")
    limit: int | None = _setting(
        50, "Data", "Size of the seeded sample. A larger one contains the smaller.", metavar="N|all"
    )
    example: tuple[str, ...] = _setting(
        (), "Data", "Take this question instead of a sample. Repeatable.", kind=tuple, metavar="ID"
    )
    exclude: tuple[str, ...] = _setting(
        (),
        "Data",
        "Leave out the questions that this adapter or detector was trained on. Repeatable.",
        kind=tuple,
        metavar="DIR",
    )
    seed: int = _setting(0, "Data", "Seed of the sample and of every edit.", kind=int, pinned=True)
    top_k: int | None = _setting(
        None, "Data", "Passages per question: 5, or 10 for multi-hop data.", kind=int, minimum=1, pinned=True
    )
    field: tuple[str, ...] = _setting(
        (), "Data", "Name a column that is not recognised. Repeatable.",
        kind=tuple, metavar="FIELD=COLUMN", pinned=True,
    )  # fmt: skip
    encoding: str | None = _setting(
        None, "Data", "The file's encoding, where it cannot be told from its content.", pinned=True
    )
    sheet: str | None = _setting(None, "Data", "The sheet to read, where a workbook has several.", pinned=True)

    corpus: str | None = _setting(
        None, "Retrieval", "Passages to retrieve from, and to draw random ones from.", metavar="FILE"
    )
    retriever: str | None = _setting(
        None, "Retrieval", "bm25, a sentence-transformers model or a TREC run. Replaces the file's passages.",
        metavar="bm25|MODEL|FILE",
    )  # fmt: skip

    condition: tuple[str, ...] = _setting(
        ("clean", "counter-mix", "counter-all"), "Conditions",
        "Repeatable or comma-separated. Also control, closed-book, gold-only, distracting-N-POSITION, "
        "random-N-POSITION and retrieved-plus-random-N-POSITION, where POSITION is far, mid or near.",
        kind=tuple, metavar="NAMES",
    )  # fmt: skip
    order: str = _setting(
        "ranked", "Conditions", "Passages as ranked, or with the best one nearest to the question.",
        choices=("ranked", "best-last"), pinned=True,
    )  # fmt: skip
    substitutes: str = _setting(
        "semantic", "Conditions", "How to find a similar name: with small helper models, or by words alone.",
        choices=("semantic", "lexical"), pinned=True,
    )  # fmt: skip

    model: str = _setting(
        DEFAULT_MODEL, "Model", "A Hugging Face id, a folder, or a short name such as llama-3-8b.",
        metavar="ID_OR_FOLDER",
    )  # fmt: skip
    device: str = _setting("auto", "Model", "auto, cpu, mps, cuda or cuda:N. auto spreads the model over all GPUs.")
    dtype: str = _setting(
        "auto", "Model", "auto is float32 on a CPU and bfloat16 on a GPU that has it.",
        choices=("auto", "float32", "bfloat16", "float16"),
    )  # fmt: skip
    quantize: str | None = _setting(
        None, "Model", "Load the weights through bitsandbytes. This changes every score.",
        choices=("4bit", "8bit"), pinned=True,
    )  # fmt: skip
    backend: str = _setting(
        "auto", "Model", "The library that captures. auto is transformers, the fastest; the scores are the same.",
        choices=("auto", "transformers", "transformer-lens", "nnsight"),
    )  # fmt: skip
    workers: int | None = _setting(
        None, "Model", "Run this many copies of the model on Ray, with a GPU each where there are GPUs.",
        kind=int, minimum=1, metavar="N",
    )  # fmt: skip
    ray_address: str | None = _setting(
        None, "Model", "Run the workers on this Ray cluster; by default one for each GPU.", metavar="ADDRESS"
    )

    adapter: str | None = _setting(
        None, "Adapter", "A LoRA adapter for the method's last stage. Its --model and --method become the defaults.",
        metavar="DIR",
    )  # fmt: skip
    allow_trained_questions: bool = _setting(
        False, "Adapter", "Also run on the questions that it was trained on.", kind=bool
    )

    scale_ffn: tuple[str, ...] = _setting(
        (), "Interventions", "Scale what FFNs add, as in 20=0 or 24-29=0.5. Layers count from 0. Repeatable.",
        kind=tuple, metavar="LAYERS=FACTOR", pinned=True,
    )  # fmt: skip
    scale_head: tuple[str, ...] = _setting(
        (), "Interventions", "Scale what attention heads add, as in 20.3=0 or 20.0-3=2. Repeatable.",
        kind=tuple, metavar="LAYERS.HEADS=FACTOR", pinned=True,
    )  # fmt: skip
    block_passage: tuple[str, ...] = _setting(
        (), "Interventions", "Let nothing attend to a passage: its number from 1, or a role such as edited.",
        kind=tuple, metavar="N|ROLE", pinned=True,
    )  # fmt: skip

    method: tuple[str, ...] = _setting(
        ("ralm",), "Prompts",
        "Repeatable or comma-separated. Also instructrag, ideal-rag, ideal-rag-no-standpoints, "
        "ideal-rag-no-knowledge, extract, extract-proof, extract-no-rejection, extract-open, concise and self-rag.",
        kind=tuple, metavar="NAMES",
    )  # fmt: skip
    templates: str | None = _setting(
        None, "Prompts", "A folder whose NAME.txt files replace the package's templates.", metavar="DIR"
    )
    seed_dataset: str | None = _setting(
        None,
        "Prompts",
        "Where demonstrations come from; by default two questions are held out.",
        metavar="NAME_OR_FILE",
    )
    banks: str | None = _setting(None, "Prompts", "Take the demonstrations from this earlier run.", metavar="RUN")
    chat_template: bool = _setting(
        True, "Prompts", "Use the model's chat template, if it has one.", kind=bool, pinned=True
    )

    max_new_tokens: int | None = _setting(
        None, "Generation", "For every stage; by default 15 to 256, by stage.", kind=int, minimum=1, pinned=True
    )
    repetition_penalty: float = _setting(
        1.0, "Generation", "1 is none. It never applies in a probe.", kind=float, minimum=1, pinned=True
    )
    batch_size: int = _setting(32, "Generation", "The most prompts generated at once, locally.", kind=int, minimum=1)
    server: str | None = _setting(
        None,
        "Generation",
        "An OpenAI-compatible server that runs --model. Its key is INTERP_API_KEY, or else OPENAI_API_KEY.",
        metavar="URL",
    )
    server_model: str | None = _setting(
        None, "Generation", "The server's name for the model, if it lists several.", metavar="NAME"
    )
    concurrency: int = _setting(8, "Generation", "The most requests at once to the server.", kind=int, minimum=1)
    timeout: float = _setting(600.0, "Generation", "Seconds to wait for one of its answers.", kind=float, minimum=0.01)

    retrieve: str = _setting(
        "adaptive", "Self-RAG", "Whether self-rag reads the passages: as the model asks, always or never.",
        choices=("adaptive", "always", "never"), pinned=True,
    )  # fmt: skip
    retrieve_threshold: float = _setting(
        0.2, "Self-RAG", "Adaptive retrieves if the model's probability of asking is above this.",
        kind=float, minimum=0, maximum=1, pinned=True,
    )  # fmt: skip

    target: tuple[str, ...] = _setting(
        ("gold",), "Probe", "The tokens to read: gold, substitute, after-rationale or response. Repeatable.",
        kind=tuple, metavar="NAMES", choices=("gold", "substitute", "after-rationale", "response"),
    )  # fmt: skip
    divergence: str = _setting(
        "jsd", "Probe", "PKS as Jensen-Shannon divergence, or as ReDeEP's released code computes it.",
        choices=("jsd", "redeep"), pinned=True,
    )  # fmt: skip
    heads: bool = _setting(False, "Probe", "Also score and rank each head, in one more pass.", kind=bool)

    baseline_tokens: int = _setting(
        16, "Detection", "Tokens of each labelled response that the PKS and ECS baselines read. 0 leaves them out.",
        kind=int, minimum=0, pinned=True,
    )  # fmt: skip

    lora_rank: int = _setting(8, "Training", "The rank of each layer's update.", kind=int, minimum=1)
    lora_alpha: int = _setting(16, "Training", "The update is scaled by alpha / rank.", kind=int, minimum=1)
    lora_dropout: float = _setting(0.05, "Training", "On the adapter's inputs.", kind=float, minimum=0, maximum=0.99)
    epochs: int = _setting(2, "Training", "Passes over the examples.", kind=int, minimum=1)
    learning_rate: float = _setting(
        2.5e-5, "Training", "AdamW's, before its cosine decay.", kind=float, minimum=1e-12, maximum=1
    )
    warmup: float = _setting(0.03, "Training", "The share of steps that warm up.", kind=float, minimum=0, maximum=0.5)
    train_batch_size: int | None = _setting(
        None, "Training", "Examples per step, over all processes; by default a hundredth of them, from 1 to 32.",
        kind=int, minimum=1,
    )  # fmt: skip
    held_out: int | None = _setting(
        None, "Training", "Further questions, for the loss before and after; by default a tenth as many, up to 200.",
        kind=int, minimum=0, metavar="N",
    )  # fmt: skip
    recompute_activations: bool = _setting(False, "Training", "Take less memory, and more time.", kind=bool)
    prepare_only: bool = _setting(False, "Training", "Generate and store the examples, then stop.", kind=bool)

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> "Settings":
        """Check values as a user gives them. `None` stands for the default, but `limit=None` for all."""
        checked: dict[str, Any] = {}
        for name, value in values.items():
            if name not in OPTIONS:
                raise unknown_name("setting", name, OPTIONS)
            if name == "limit":
                checked[name] = _limit(value)
            elif value is not None:
                checked[name] = _checked(name, value)
        return cls(**checked | Interventions.of(checked).as_settings())

    @property
    def interventions(self) -> Interventions:
        return Interventions.of(vars(self))

    def as_json(self) -> dict[str, Any]:
        values = dataclasses.asdict(self)
        return {name: list(value) if isinstance(value, tuple) else value for name, value in values.items()}

    def pinned(self) -> dict[str, Any]:
        return {name: value for name, value in self.as_json().items() if OPTIONS[name].pinned}


OPTIONS: dict[str, Option] = {field.name: field.metadata["option"] for field in dataclasses.fields(Settings)}

# The groups of settings, or single ones, that each kind of work takes.
CONTEXT_GROUPS = ("Data", "Retrieval", "Conditions")
TRAINING_GROUPS = (*CONTEXT_GROUPS, "Model", "Prompts", "Generation", "Training")
RESPONSE_GROUPS = (*CONTEXT_GROUPS, "Model", "Adapter", "Interventions", "Prompts", "Generation", "Self-RAG")
PROBE_GROUPS = (*CONTEXT_GROUPS, "Model", "Adapter", "Interventions", "Prompts", "Generation", "Probe")
DIAL_GROUPS = tuple(group for group in RESPONSE_GROUPS if group != "Interventions")
_OF_RESPONSES = ("dataset", "limit", "exclude", "seed", "field", "encoding", "sheet")
FIT_GROUPS = (*_OF_RESPONSES, "Model", "templates", "chat_template", "Detection")
SCORE_GROUPS = (
    *_OF_RESPONSES,
    "model",
    "device",
    "dtype",
    "backend",
    "workers",
    "ray_address",
    "allow_trained_questions",
)
STUDY_GROUPS = ("dataset", "limit", "seed", "Model", "Generation")
TRAINING_DEFAULTS: dict[str, Any] = {"limit": 10_000, "condition": ("clean",)}
ATTRIBUTE_DEFAULTS: dict[str, Any] = {"condition": ("clean",)}
PATCH_DEFAULTS: dict[str, Any] = {"condition": ("counter-all",)}
DIAL_DEFAULTS = PATCH_DEFAULTS
DIAL_FACTORS = "0,0.5,1,1.5"


def settings_in(groups: Collection[str]) -> list[str]:
    return [name for name, option in OPTIONS.items() if option.group in groups or name in groups]


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _limit(value: object) -> int | None:
    if value is None or value == "all":
        return None
    if not str(value).isdecimal() or int(str(value)) < 1:
        raise InterpError(f"--limit must be a whole number from 1 up, or 'all', not {value!r}.")
    return int(str(value))


def _checked(name: str, value: Any) -> Any:
    option = OPTIONS[name]
    if option.kind is tuple:
        value = _names(name, value)
    elif option.kind is str:
        # torch.device and torch.dtype are welcome as they are.
        value = os.fspath(value) if isinstance(value, os.PathLike) else str(value)
        value = value.removeprefix("torch.") if name == "dtype" else value
    else:
        value = _scalar(name, value, option)
    for choice in value if option.kind is tuple else [value]:
        if option.choices and choice not in option.choices:
            raise unknown_name(flag(name), choice, option.choices)
    return value


def _scalar(name: str, value: Any, option: Option) -> Any:
    accepted, wanted = {
        bool: (bool, "True or False"),
        int: (numbers.Integral, "a whole number"),
        float: (numbers.Real, "a number"),
    }[option.kind]
    if not isinstance(value, accepted) or isinstance(value, bool) != (option.kind is bool):
        raise InterpError(f"{flag(name)} must be {wanted}, not {value!r}.")
    if option.minimum is not None and not option.kind(value) >= option.minimum:
        raise InterpError(f"{flag(name)} must be at least {option.minimum}, not {value}.")
    if option.maximum is not None and option.kind(value) > option.maximum:
        raise InterpError(f"{flag(name)} must be at most {option.maximum}, not {value}.")
    return option.kind(value)


def _names(name: str, value: Any) -> tuple[str, ...]:
    if isinstance(value, Mapping):
        value = [f"{spell(key)}={column}" for key, column in value.items()]
    given = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    items = [os.fspath(item) if isinstance(item, os.PathLike) else str(item) for item in given]
    if name in ("field", "example", "exclude"):  # a column's name, an id or a path may hold commas
        return tuple(sorted(set(items)))
    names = tuple(dict.fromkeys(part.strip() for item in items for part in item.split(",") if part.strip()))
    if not names and OPTIONS[name].group != "Interventions":
        raise InterpError(f"{flag(name)} needs at least one name.")
    return names
