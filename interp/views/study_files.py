"""A folder of tables and figures, with an index."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from interp.errors import unknown_name
from interp.files import write_text
from interp.views.figures.images import IMAGES, require_image_format, write_images
from interp.views.page.rendering import exhibits_page
from interp.views.studies.exhibit import Exhibit
from interp.views.tables.typesetting import as_csv, as_latex, as_markdown, markdown_text


def checked_formats(formats: str | Sequence[str]) -> list[str]:
    names = [name.strip().lower() for name in (formats.split(",") if isinstance(formats, str) else formats)]
    for name in names:
        if name not in ("html", *IMAGES):
            raise unknown_name("--format", name, ("html", *IMAGES))
        if name in IMAGES:
            require_image_format(name)
    return list(dict.fromkeys(names))


def write_exhibits(
    folder: Path, title: str, exhibits: Sequence[Exhibit], formats: Sequence[str], pages: Mapping[str, Path]
) -> Path:
    """Returns the index: index.html, with interactive figures and links to the runs' `pages`, or else README.md."""
    images = [name for name in formats if name in IMAGES]
    sections = [f"# {markdown_text(title)}"]
    for exhibit in exhibits:
        table = exhibit.text_table()
        tables = {"csv": as_csv(exhibit.table), "md": as_markdown(table), "tex": as_latex(table)}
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
