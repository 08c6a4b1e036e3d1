"""What the readers rely on in a study's manifest. Any further key is allowed."""

from typing_extensions import TypedDict

from interp.core.manifests import FolderKind


class _Labels(TypedDict, extra_items=str | int | float):  # type: ignore[call-arg]
    grid: str
    model: str
    dataset: str


class _Cell(TypedDict):
    labels: _Labels
    work: list[str]
    selection: dict[str, list[str | int]]
    stamp: str
    folder: str
    page: str


class _Study(TypedDict):
    title: str
    figures: str | None
    planned: int
    cells: dict[str, _Cell]


STUDY_FOLDER = FolderKind(
    "study", _Study, after_damage="Delete it and repeat `interp run`, which keeps the finished runs."
)
