"""Each cited statement's check against its evidence. Two helper models do the reading, beside the one that cites."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from interp.citations.attribution import TARGET
from interp.citations.evidence.checks import Checker
from interp.citations.schemas import CITATIONS, EVIDENCE
from interp.core.text import Span
from interp.data.conditions.context import Context, Skip
from interp.data.records import Passage, Turn
from interp.runs.engine.analysis import Analysis, Prompts, Row, RowKey, one_by_one
from interp.runs.folder import RunFolder
from interp.runs.settings import RunSettings

if TYPE_CHECKING:
    from interp.model.loaded import Model


@dataclass(frozen=True)
class _Job:
    key: RowKey
    question: str
    passages: tuple[Passage, ...]
    response: str
    spans: list[Span]
    history: tuple[Turn, ...]


class Evidence(Analysis):
    """It takes the statements as the citations have stored them, so that the two tables always agree."""

    title = "Checking evidence"
    tables = (EVIDENCE,)
    is_paired = False

    def __init__(self, settings: RunSettings, folder: RunFolder) -> None:
        super().__init__(settings)
        self.targets = (TARGET,)
        columns = ["example_id", "condition", "method", "statement_start", "statement_end"]
        self._spans: dict[tuple[str, str], dict[str, list[Span]]] = defaultdict(dict)
        for example_id, condition, method, start, end in sorted(folder.keys(CITATIONS, columns)):
            self._spans[example_id, condition].setdefault(method, []).append((start, end))

    def applies(self, context: Context) -> bool:
        return (context.example_id, context.condition) in self._spans

    def jobs(self, prompts: Prompts, contexts: Sequence[Context], missing: Set[RowKey]) -> Iterator[_Job | Skip]:
        for context in contexts:
            key = RowKey.of(EVIDENCE, context, prompts.method, TARGET)
            if key not in missing:
                continue
            if spans := self._spans[key.example_id, key.condition].get(key.method):
                yield _Job(key, context.question, context.passages, prompts.response(context), spans, context.history)
            else:
                yield Skip(key.example_id, key.condition, "only other methods have citations", key.method, TARGET)

    def start(self, model: "Model") -> Callable[[Iterable[_Job]], Iterator[Row]]:
        device = str(model.network.device)

        def rows(job: _Job) -> Iterator[Row]:
            checks = checker_on(device).check(job.question, job.passages, job.response, job.spans, job.history)
            places = (
                {"statement_number": number, "statement_start": start, "statement_end": end}
                for number, (start, end) in enumerate(job.spans, 1)
            )
            yield Row(job.key, [place | check.as_row() for place, check in zip(places, checks, strict=True)])

        return one_by_one(rows)


@cache
def checker_on(device: str) -> Checker:
    """One for each device, so that a notebook's second call loads nothing."""
    from interp.citations.evidence.hub_models import HubModels

    return Checker(HubModels(device))
