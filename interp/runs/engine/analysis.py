"""`Analysis`: what the engine needs to know in order to fill some tables."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from interp.core.errors import InterpError
from interp.core.settings import Settings
from interp.data.conditions.context import Context, Ineligible, Skip
from interp.data.prompts.templates import PromptText
from interp.data.prompts.tokens import PromptEncoder
from interp.model.requests import Request
from interp.runs.engine.plan import Plan
from interp.runs.folder import RunFolder
from interp.runs.settings import RunSettings

if TYPE_CHECKING:
    from interp.model.loaded import Model

TOO_LONG = "longer than the model's context window"


class RowKey(NamedTuple):
    table: str
    example_id: str
    condition: str
    method: str
    target: str

    @classmethod
    def of(cls, table: str, context: Context, method: str, target: str) -> "RowKey":
        return cls(table, context.example_id, context.condition, method, target)


@dataclass(frozen=True)
class Row:
    """The columns of a row beside its key, or else the reason why there is none. Some keys have a list of rows."""

    key: RowKey
    columns: Mapping[str, Any] | list[dict[str, Any]] | None = None
    reason: str = ""


class Prompts(Protocol):
    """The prompts of one method's last stage, with all that earlier stages have written."""

    @property
    def method(self) -> str: ...

    @property
    def encoder(self) -> PromptEncoder: ...

    @property
    def context_window(self) -> int: ...

    def text(self, context: Context) -> PromptText | None:
        """None if an earlier stage's prompt was too long."""

    def requests(self, context: Context, *, with_mentions: bool = False) -> Iterator[Request | Skip]:
        """The token ids of the prompt and of every target of the run."""

    def response(self, context: Context) -> str:
        """The data's, or else the model's. Raises `Ineligible` if there is none."""

    def baselines(self, context: Context) -> list[Context]:
        """The context's baseline, then that one's, and so on."""


class Analysis(ABC):
    """Work on the model's insides. Its jobs are made where the run folder is, and computed where the weights are."""

    title: str  # of its progress bar
    tables: tuple[str, ...]
    own_options: Mapping[str, Any] = {}  # those that change its first table alone, as the manifest holds them
    option_group: type[Settings] = Settings  # the class that declares those
    computes_pks = False
    is_paired = True  # whether a condition reads its baseline's response, so that both have the same tokens
    reads_logs = False  # whether it takes a file without gold answers, and keeps that file's own columns
    variant: Mapping[str, str] = {}  # where a table holds several kinds of rows, the columns that tell its own
    selection: Mapping[str, Sequence[str]] = {}  # the values that pick its results out of those

    def __init__(self, settings: RunSettings) -> None:
        self.targets: Sequence[str] = settings.target
        self.batch_size = settings.batch_size

    def applies(self, context: Context) -> bool:
        """Whether its tables have a row for this context."""
        return True

    def require_suitable(self, plan: Plan) -> None:  # noqa: B027
        """Refuse a run that it cannot serve, before any model is loaded."""

    def take_up(self, folder: RunFolder, measure_tables: Mapping[str, str]) -> None:  # noqa: B027
        """Go on from what the folder holds. `measure_tables` names the table of each of the user's measures."""

    def adapt_to(self, model: Mapping[str, Any]) -> None:  # noqa: B027
        """Settle what depends on the model, which is given as the manifest describes it."""

    def follow_up(self, plan: Plan, folder: RunFolder) -> "Analysis | None":
        """The analysis that builds on this one's stored rows, if there is one."""
        return None

    @abstractmethod
    def jobs(self, prompts: Prompts, contexts: Sequence[Context], missing: Set[RowKey]) -> Iterator[Any]:
        """The jobs that give the missing rows, and a `Skip` for each target that cannot be read."""

    @abstractmethod
    def start(self, model: "Model") -> Callable[[Iterable[Any]], Iterator[Row]]:
        """Called once in each worker. Returns the function from jobs to their rows, which may batch them."""


@dataclass(frozen=True)
class Job:
    """The requests that give the rows of one prompt. The first is that prompt's own."""

    keys: list[RowKey]
    requests: list[Request]


class PerPromptAnalysis(Analysis):
    """An analysis with one table, and one job for each prompt."""

    locates_spans = False  # whether its prompts need all their named spans

    def jobs(self, prompts: Prompts, contexts: Sequence[Context], missing: Set[RowKey]) -> Iterator[Job | Skip]:
        for context in contexts:
            for request in prompts.requests(context, with_mentions=self.locates_spans):
                if isinstance(request, Skip):
                    yield request
                    continue
                keys = [RowKey.of(self.tables[0], context, prompts.method, target) for target in request.wanted]
                keys = [key for key in keys if key in missing]
                if not keys:
                    continue
                wanted = replace(request, wanted=tuple(key.target for key in keys))
                try:
                    yield Job(keys, self.requests_for(prompts, context, wanted))
                except Ineligible as reason:
                    yield from (
                        Skip(key.example_id, key.condition, str(reason), key.method, key.target) for key in keys
                    )

    @abstractmethod
    def requests_for(self, prompts: Prompts, context: Context, request: Request) -> list[Request]:
        """What the model must read for this request's rows. Raises `Ineligible` if they cannot be had."""


class PassageAnalysis(PerPromptAnalysis):
    """An analysis of a prompt's passages, which has no row for a context without any."""

    def applies(self, context: Context) -> bool:
        return bool(context.passages)

    def require_suitable(self, plan: Plan) -> None:
        if not any(map(self.applies, plan.contexts)):
            raise InterpError(f"{self.title} needs a --condition with passages, such as clean.")


def one_by_one(rows_of: Callable[[Any], Iterator[Row]]) -> Callable[[Iterable[Any]], Iterator[Row]]:
    """For an analysis whose jobs share no pass."""
    return lambda jobs: (row for job in jobs for row in rows_of(job))


def counterpart(prompts: Prompts, context: Context, request: Request, *, with_mentions: bool = False) -> Request:
    """The request for the same targets in another context."""
    for found in prompts.requests(context, with_mentions=with_mentions):
        if isinstance(found, Request) and found.targets == request.targets:
            return found
    raise Ineligible(TOO_LONG)


def require_passages_in(request: Request) -> None:
    if not request.prompt.passage_spans:
        raise Ineligible("the method's last prompt holds no passages")
