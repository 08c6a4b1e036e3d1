"""What the readers rely on in each kind of manifest. Any further key is allowed."""

from typing import Annotated, Any, Literal, NotRequired

from pydantic import Field, TypeAdapter
from typing_extensions import TypedDict

from interp.runs.schemas import MEASURE_TABLE


class Versioned(TypedDict):
    format_version: int
    kind: NotRequired[str]


class _Model(TypedDict):
    id: str
    layers: int
    hooks: list[str]
    revision: str | None
    dtype: str | None
    quantization: str | None
    device: str | None
    fingerprint: str | None


class _ModelOfARun(_Model):
    files: str | None
    in_memory: NotRequired[bool]


class _Data(TypedDict):
    name: str
    source: str
    sha256: str
    questions: int
    columns: dict[str, str]
    unused_columns: NotRequired[list[str]]
    top_k: int
    retriever: str | None


class _Settings(TypedDict):
    dataset: str
    method: list[str]
    seed: int
    divergence: str
    chat_template: bool
    retriever: str | None


class _SettingsOfARun(_Settings):
    scale_ffn: list[str]
    scale_head: list[str]
    block_passage: list[str]
    edits: NotRequired[Literal["sound", "published"]]


class _SettingsOfADetector(_Settings):
    baseline_tokens: int
    quantize: str | None


class _Shared(TypedDict):
    data: _Data
    templates: dict[str, str]
    packages: dict[str, Any]


class _Seeds(TypedDict):
    source: str
    ids: list[str]
    sha256: str


class _Server(TypedDict, total=False):
    kind: str
    root: str
    window: int
    penalises: str


class _Generation(TypedDict):
    served_model: str | None
    server: NotRequired[_Server]


class _AdapterOfARun(TypedDict):
    path: str
    sha256: str
    trained_on: list[Any] | None


class _SteeringOfARun(TypedDict):
    path: str
    sha256: str
    toward: str
    heads: list[list[int | float]]
    threshold: float | None
    trained_on: list[str]


class _DetectionOfARun(TypedDict):
    detector: str | None
    threshold: float | None
    precision: float | None
    recall: float | None


class _Rules(TypedDict):
    contexts: int
    scores: int


class _Defined(TypedDict):
    fingerprints: list[str]


class _Condition(_Defined):
    baseline: str | None
    counterfactual: bool


class _Stage(TypedDict):
    name: str
    stored_under: str
    per_condition: bool


class _Method(_Defined):
    stages: list[_Stage]
    rationale: bool


class _Measured(_Defined):
    table: Annotated[str, Field(pattern=f"^{MEASURE_TABLE.pattern}$")]


class _Measure(_Measured):
    unit: str
    description: str
    replaced: NotRequired[list[_Measured]]


class _Run(_Shared):
    model: _ModelOfARun
    settings: _SettingsOfARun
    rules: NotRequired[_Rules]
    reply_opening: NotRequired[str]
    answer_tokens: NotRequired[Annotated[int, Field(gt=0)]]
    table_options: NotRequired[dict[str, dict[str, int | str | list[str] | None]]]
    seeds: NotRequired[_Seeds]
    generation: NotRequired[_Generation]
    adapter: NotRequired[_AdapterOfARun]
    steering: NotRequired[_SteeringOfARun]
    detection: NotRequired[_DetectionOfARun]
    conditions: NotRequired[dict[str, _Condition]]
    methods: NotRequired[dict[str, _Method]]
    decoders: NotRequired[dict[str, _Defined]]
    measures: NotRequired[dict[str, _Measure]]


class _Training(TypedDict):
    method: str
    conditions: list[str]
    recipe: dict[str, Any]
    examples: int
    questions: list[str]


class _TrainingResult(TypedDict):
    weights_sha256: str
    losses: list[Any]
    held_out_loss: dict[str, Any] | None


class _Adapter(_Shared):
    model: _Model
    settings: _Settings
    training: _Training
    result: NotRequired[_TrainingResult]


class _Fit(TypedDict):
    sha256: str
    questions: list[str]


class _Detector(_Shared):
    model: _Model
    settings: _SettingsOfADetector
    training: _Fit


class _CitationWeights(_Shared):
    model: _Model
    training: _Fit


class _FitOfASteering(_Fit):
    recipe: str
    heads_in_a_layer: int
    counts: dict[str, dict[str, int]]
    relations: dict[str, list[str]]
    trials: list[dict[str, int | float | bool | None]]


class _Steering(TypedDict):
    model: _Model
    data: list[_Data]
    training: _FitOfASteering


class _Labels(TypedDict, extra_items=str | int | float):  # type: ignore[call-arg]
    grid: str
    model: str
    dataset: str


class _Cell(TypedDict):
    labels: _Labels
    work: list[str]
    selection: dict[str, list[str]]
    stamp: str
    folder: str
    page: str


class _Study(TypedDict):
    title: str
    figures: str | None
    planned: int
    cells: dict[str, _Cell]


VERSIONED = TypeAdapter(Versioned)
SHAPES: dict[str, TypeAdapter[Any]] = {
    "run": TypeAdapter(_Run),
    "adapter": TypeAdapter(_Adapter),
    "detector": TypeAdapter(_Detector),
    "steering": TypeAdapter(_Steering),
    "citation-weights": TypeAdapter(_CitationWeights),
    "study": TypeAdapter(_Study),
}
