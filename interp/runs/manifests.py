"""What the readers rely on in a run's manifest. Any further key is allowed."""

from typing import Annotated, Any, Literal, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from interp.core.manifest_shapes import ModelEntry, SettingsEntry, SharedEntries
from interp.core.manifests import START_AGAIN, FolderKind
from interp.runs.migrations import migrated_manifest
from interp.runs.schemas import MEASURE_TABLE


class _ModelOfARun(ModelEntry):
    files: str | None
    in_memory: NotRequired[bool]


class _SettingsOfARun(SettingsEntry):
    scale_ffn: list[str]
    scale_head: list[str]
    block_passage: list[str]
    edits: NotRequired[Literal["sound", "published"]]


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


class _Job(TypedDict):
    tables: list[str]
    settings: SettingsEntry


class _Run(SharedEntries):
    model: _ModelOfARun
    settings: _SettingsOfARun
    jobs: NotRequired[list[_Job]]
    rules: NotRequired[_Rules]
    reply_opening: NotRequired[str]
    answer_tokens: NotRequired[Annotated[int, Field(gt=0)]]
    table_options: NotRequired[dict[str, dict[str, int | str | list[str] | None]]]
    seeds: NotRequired[_Seeds]
    generation: NotRequired[_Generation]
    adapter: NotRequired[_AdapterOfARun]
    steering: NotRequired[_SteeringOfARun]
    only_for: NotRequired[str | None]
    conditions: NotRequired[dict[str, _Condition]]
    methods: NotRequired[dict[str, _Method]]
    decoders: NotRequired[dict[str, _Defined]]
    measures: NotRequired[dict[str, _Measure]]


RUN_FOLDER = FolderKind(
    "run",
    _Run,
    after_damage=f"{START_AGAIN} The tables beside it still open with pandas.read_parquet.",
    migrate=migrated_manifest,
)
