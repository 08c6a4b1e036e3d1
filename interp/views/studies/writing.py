"""A folder of tables and figures, with an index."""

import importlib
import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

import plotly.graph_objects as go

from interp.errors import InterpError, first_line, missing_extra, unknown_name
from interp.files import atomic, write_text
from interp.views.figures.style import WIDTH
from interp.views.page.rendering import exhibits_page
from interp.views.studies.exhibit import Exhibit
from interp.views.tables.typesetting import as_csv, as_latex, as_markdown, markdown_text

_IMAGES = ("png", "svg", "pdf")


def checked_formats(formats: str | Sequence[str]) -> list[str]:
    names = [name.strip().lower() for name in (formats.split(",") if isinstance(formats, str) else formats)]
    for name in names:
        if name not in ("html", *_IMAGES):
            raise unknown_name("--format", name, ("html", *_IMAGES))
        if name in _IMAGES:
            with missing_extra("notebooks", f"A figure as {name}"):
                importlib.import_module("kaleido")
    return list(dict.fromkeys(names))


def write_exhibits(
    folder: Path, title: str, exhibits: Sequence[Exhibit], formats: Sequence[str], pages: Mapping[str, Path]
) -> Path:
    """Returns the index: index.html, with interactive figures and links to the runs' `pages`, or else README.md."""
    images = [name for name in formats if name in _IMAGES]
    sections = [f"# {markdown_text(title)}"]
    for exhibit in exhibits:
        sheet = exhibit.sheet()
        tables = {"csv": as_csv(exhibit.table), "md": as_markdown(sheet), "tex": as_latex(sheet)}
        for suffix, content in tables.items():
            write_text(folder / f"{exhibit.name}.{suffix}", content)
        pictures = [f"![]({exhibit.name}.{suffix})" for suffix in images if suffix != "pdf"][:1]
        links = " · ".join(f"[{suffix}]({exhibit.name}.{suffix})" for suffix in (*tables, *images))
        sections += [f"## {markdown_text(exhibit.title)}", *(pictures or [markdown_text(exhibit.caption)]), links]
    write_text(folder / "README.md", "\n\n".join(sections) + "\n")
    if "html" in formats:
        links_to = {
            label: Path(os.path.relpath(page, folder)).as_posix() for label, page in pages.items() if page.is_file()
        }
        write_text(folder / "index.html", exhibits_page(title, exhibits, links_to))
    if images:
        write_images(folder, {exhibit.name: exhibit.figure for exhibit in exhibits}, images)
    return folder / ("index.html" if "html" in formats else "README.md")


def write_images(folder: Path, figures: Mapping[str, go.Figure], suffixes: Sequence[str]) -> None:
    import kaleido
    from kaleido.errors import ChromeNotFoundError

    with ExitStack() as drafts:
        jobs = [
            {
                "fig": figure,
                "path": drafts.enter_context(atomic(folder / f"{name}.{suffix}", keep_suffix=True)),
                "opts": {"format": suffix, "width": WIDTH, "height": figure.layout.height, "scale": 1.5},
            }
            for name, figure in figures.items()
            for suffix in suffixes
        ]
        try:
            # Left to itself, kaleido fetches MathJax, and reports a failed figure only in its result.
            kaleido.write_fig_from_object_sync(jobs, kopts={"mathjax": False}, cancel_on_error=True)
        except ChromeNotFoundError as error:
            raise InterpError(
                f"Images need Chrome or Chromium ({first_line(error)}). The tables are written. "
                "Install either, or run plotly_get_chrome, or ask for html."
            ) from error
