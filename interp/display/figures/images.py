"""Figures as image files."""

import importlib
import os
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

import plotly.graph_objects as go

from interp.core.errors import InterpError, first_line, missing_extra, unknown_name
from interp.core.files import atomic
from interp.display.figures.style import WIDTH

IMAGES = ("png", "svg", "pdf")
_USUAL_HEIGHT = 460


def save_figure(figure: go.Figure, path: str | os.PathLike[str], *, width: int = WIDTH) -> Path:
    """Write a figure as an image, without any network. It needs the `notebooks` extra, and Chrome or Chromium.

    Args:
        figure: What a `plot_` method returns, or any other Plotly figure.
        path: The file. Its suffix is .pdf, .svg or .png.
        width: In pixels. The height is the figure's own.

    Returns:
        The file's path.
    """
    path = Path(path).expanduser()
    require_image_format(path.suffix.lower().removeprefix("."))
    write_images({path: figure}, width)
    return path


def require_image_format(name: str) -> None:
    """Also that images can be made at all, which is to be known before any long work."""
    if name not in IMAGES:
        raise unknown_name("image format", name, IMAGES)
    with missing_extra("notebooks", f"A figure as {name}"):
        importlib.import_module("kaleido")
        from choreographer.browsers import Chromium
    if not (os.environ.get("BROWSER_PATH") or Chromium.find_browser(skip_local=False)):
        raise InterpError(
            f"A figure as {name} needs Chrome or Chromium, and neither is installed. "
            "Install either, or run plotly_get_chrome, or give --format html."
        )


def write_images(figures: Mapping[Path, go.Figure], width: int = WIDTH) -> None:
    """A figure that has a width of its own is for a paper, and its PDF or SVG has exactly that size."""
    import kaleido
    from kaleido.errors import ChromeNotFoundError

    with ExitStack() as drafts:
        jobs = []
        for path, figure in figures.items():
            suffix = path.suffix.lower().removeprefix(".")
            options = {"format": suffix, "width": width, "height": figure.layout.height or _USUAL_HEIGHT, "scale": 1.5}
            if figure.layout.meta and figure.layout.width:
                options |= {"width": figure.layout.width, "scale": 4 if suffix == "png" else 1}
            jobs.append({"fig": figure, "path": drafts.enter_context(atomic(path, keep_suffix=True)), "opts": options})
        try:
            # Left to itself, kaleido fetches MathJax, and reports a failed figure only in its result.
            kaleido.write_fig_from_object_sync(jobs, kopts={"mathjax": False}, cancel_on_error=True)
        except ChromeNotFoundError as error:
            raise InterpError(
                f"Chrome or Chromium did not start ({first_line(error)}). Any tables are written. "
                "Check BROWSER_PATH, or run plotly_get_chrome."
            ) from error
