"""Filling templates. They may extend `frame.html`, and import the tables and figures of `parts.html`."""

import os
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

import jinja2
from markupsafe import Markup

from interp.core.text import printable
from interp.display.typesetting import as_latex, printed_as_csv


def link_to(page: Path, folder: Path) -> str | None:
    """Relative, so that the folders can move together. None if there is no such page."""
    if not page.is_file():
        return None
    return "./" + quote(Path(os.path.relpath(page.resolve(), folder.resolve())).as_posix())


def _figure_json(figure: Any) -> Markup:
    """With every `<` as an escape, so that no text can end the script that holds it."""
    return Markup(figure.to_json().replace("<", "\\u003c"))


def _shown(value: Any) -> Any:
    """No control character reaches a page."""
    return printable(value) if type(value) is str else value


@cache
def template(package: str, name: str) -> jinja2.Template:
    """`package` is the one that has the file beside its modules."""
    loader = jinja2.ChoiceLoader([jinja2.PackageLoader(owner, "") for owner in (package, __package__)])
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, finalize=_shown
    )
    environment.filters |= {"figure_json": _figure_json, "csv": printed_as_csv, "latex": as_latex, "query": urlencode}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template(name)
