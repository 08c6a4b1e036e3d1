"""A folder of a study's tables and figures, with an index."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from interp.app.page.rendering import page_of
from interp.app.studies.figures.study_figure import StudyFigure
from interp.core.errors import unknown_name
from interp.core.files import write_text
from interp.display.figures.images import IMAGES, require_image_format, write_images
from interp.display.figures.paper import PaperFigure
from interp.display.page.rendering import link_to
from interp.display.paper_files import TABLE_FORMATS, paper_images, write_table
from interp.display.typesetting import markdown_text

FOR_A_PAPER = ("pdf", "svg")  # a PNG is for a screen, and has its caption in it


def checked_formats(formats: str | Sequence[str]) -> list[str]:
    names = [name.strip().lower() for name in (formats.split(",") if isinstance(formats, str) else formats)]
    for name in names:
        if name not in ("html", *IMAGES):
            raise unknown_name("--format", name, ("html", *IMAGES))
        if name in IMAGES:
            require_image_format(name)
    return list(dict.fromkeys(names))


def write_study_figures(
    folder: Path,
    title: str,
    study_figures: Sequence[StudyFigure],
    formats: Sequence[str],
    pages: Mapping[str, Path],
    paper_figures: Mapping[str, PaperFigure] | None = None,
) -> Path:
    """Returns the index: index.html, with interactive figures and links to the runs' `pages`, or else README.md."""
    images = [name for name in formats if name in IMAGES]
    sections = [f"# {markdown_text(title)}"]
    for one in study_figures:
        write_table(folder, one.name, one.text_table(), one.table)
        shown = f"![]({one.name}.png)" if "png" in images else markdown_text(one.caption)
        links = " · ".join(f"[{suffix}]({one.name}.{suffix})" for suffix in (*TABLE_FORMATS, *images))
        sections += [f"## {markdown_text(one.title)}", shown, links]
    write_text(folder / "README.md", "\n\n".join(sections) + "\n")
    if "html" in formats:
        links_to = {label: link for label, page in pages.items() if (link := link_to(page, folder))}
        write_text(
            folder / "index.html", page_of(__package__, "study.html", title, study_figures=study_figures, runs=links_to)
        )
    figures = {folder / f"{one.name}.png": one.figure for one in study_figures if "png" in images}
    figures |= paper_images(folder, paper_figures or {}, [name for name in images if name in FOR_A_PAPER])
    if figures:
        write_images(figures)
    return folder / ("index.html" if "html" in formats else "README.md")
