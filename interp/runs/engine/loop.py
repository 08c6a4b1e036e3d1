"""The one loop over the model's insides: find the missing rows, make jobs of them, run those, and store the rows."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

from interp.core import progress
from interp.data.conditions.context import Context, Skip
from interp.runs.engine.analysis import Analysis, Row, RowKey
from interp.runs.engine.responses import Responses
from interp.runs.engine.targets import TargetPrompts
from interp.runs.engine.workspace import Workspace
from interp.runs.identity import require_same_options
from interp.runs.schemas import analysis_column, schema_of

_KEY = RowKey._fields[1:]


def fill(workspace: Workspace, analysis: Analysis) -> None:
    """Compute whatever its tables lack, and those that follow from them. If nothing lacks, no model is loaded."""
    _fill_tables(workspace, analysis)
    workspace.writer.flush()
    if follow_up := analysis.follow_up(workspace.plan, workspace.folder):
        fill(workspace, follow_up)


def _fill_tables(workspace: Workspace, analysis: Analysis) -> None:
    analysis.take_up(workspace.folder, workspace.plan.definitions.measure_tables)
    analysis.adapt_to(workspace.manifest.stored["model"])
    _pin_own_options(workspace, analysis)
    missing = _missing_rows(workspace, analysis)
    responses = Responses(workspace)
    if not missing:
        return
    workers = workspace.workers  # before a server is put to work, in case the weights cannot be had
    work = []
    for stage in workspace.plan.probed_stages:
        prompts = TargetPrompts(workspace, responses, stage, analysis.targets, is_paired=analysis.is_paired)
        owed = {(key.example_id, key.condition) for key in missing if key.method == stage.method}
        work.append((prompts, prompts.prepare(owed)))
    if workspace.encoder.places:
        _try_the_places(work)

    with progress.task(analysis.title, len(missing)) as advance:

        def store(row: Row, detail: str | None = None) -> None:
            _store(workspace, row, detail)
            advance(1)

        def jobs() -> Iterator[Any]:
            for prompts, contexts in work:
                for job in analysis.jobs(prompts, contexts, missing):
                    if not isinstance(job, Skip):
                        yield job
                        continue
                    for table in analysis.tables:
                        key = RowKey(table, job.example_id, job.condition, prompts.method, str(job.target))
                        if key in missing:
                            store(Row(key, reason=job.reason), job.detail)

        for row in workers.run(analysis, jobs()):
            store(row)


def _try_the_places(work: Sequence[tuple[TargetPrompts, Sequence[Context]]]) -> None:
    """An intervention that does not fit one of the prompts is refused before the first is read."""
    for prompts, contexts in work:
        for context in contexts:
            list(prompts.requests(context))


def _pin_own_options(workspace: Workspace, analysis: Analysis) -> None:
    """Other commands lack these options, and can still add their own tables to the folder."""
    table = analysis.tables[0]
    stored = workspace.manifest.stored.get("table_options", {})
    if stored.get(table, {}) == analysis.own_options:
        return
    folder = workspace.folder
    if folder.has_rows(table) or (table,) in folder.keys("skipped", ["analysis"]):
        require_same_options(folder.path, stored.get(table, {}), analysis.own_options, analysis.option_group.options())
    workspace.manifest.record(table_options=stored | {table: analysis.own_options})


def _missing_rows(workspace: Workspace, analysis: Analysis) -> set[RowKey]:
    """The rows that the plan asks for, and that are neither stored nor skipped."""
    plan = workspace.plan
    contexts = [context for context in plan.contexts if analysis.applies(context)]
    skipped = workspace.folder.keys("skipped", ["analysis", *_KEY])
    missing = set()
    for table in analysis.tables:
        columns = [name for name in _KEY if name in schema_of(table).names]
        stored = workspace.folder.keys(table, [*columns, *analysis.variant])
        for context, stage, target in product(contexts, plan.probed_stages, analysis.targets):
            key = RowKey.of(table, context, stage.method, target)
            is_stored = (*(getattr(key, name) for name in columns), *analysis.variant.values()) in stored
            if not is_stored and (analysis_column(table), *key[1:]) not in skipped:
                missing.add(key)
    return missing


def _store(workspace: Workspace, row: Row, detail: str | None) -> None:
    key = row.key
    if row.columns is None:
        skip = Skip(
            key.example_id, key.condition, row.reason, key.method, key.target, detail, analysis_column(key.table)
        )
        workspace.writer.add("skipped", [skip.row()])
    else:
        rows = row.columns if isinstance(row.columns, list) else [row.columns]
        workspace.writer.add(key.table, [{**key._asdict(), **columns} for columns in rows])
