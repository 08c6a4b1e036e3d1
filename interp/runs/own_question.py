"""The flags that give one question in place of a data set."""

from typing import Annotated, Any

import typer

from interp.core.errors import InterpError
from interp.data.records import NO_QUESTION
from interp.runs.settings import RunSettings


def _own(help: str) -> Any:
    return typer.Option(help=help, metavar="TEXT", rich_help_panel="A question of your own")


Question = Annotated[str | None, _own("In place of a data set's row.")]
Answers = Annotated[list[str] | None, _own("An accepted answer. Repeatable.")]
Passages = Annotated[list[str] | None, _own("A passage. Repeatable.")]
Substitute = Annotated[str | None, _own("The wrong answer to put in the passages.")]
Response = Annotated[str | None, _own("A response that was written elsewhere. By default the model writes its own.")]


def with_own_question(settings: RunSettings, **fields: Any) -> tuple[RunSettings, list[dict[str, Any]] | None]:
    """The settings for that question, and its one row. If no field is given, the settings stay and there is no row."""
    row = {name: value for name, value in fields.items() if value not in (None, [])}
    if not row:
        return settings, None
    if row.keys() == {"passages", "response"}:
        row["question"] = NO_QUESTION
    has_data = settings.example or settings.is_given("dataset")
    if has_data or "question" not in row or row.keys().isdisjoint({"answers", "passages"}):
        raise InterpError("Give either --question with its --passage and any --answer, or --dataset and --example.")
    row.setdefault("passages", [])
    return settings.replaced(dataset="in-memory", top_k=settings.top_k or len(row["passages"]) or None), [row]
