"""Figures as image files."""

import importlib
import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

import plotly.graph_objects as go

from interp.errors import InterpError, first_line, missing_extra, unknown_name
from interp.files import atomic
from interp.views.figures.style import WIDTH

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
    _write({path: figure}, width)
    return path


def require_image_format(name: str) -> None:
    if name not in IMAGES:
        raise unknown_name("image format", name, IMAGES)
    with missing_extra("notebooks", f"A figure as {name}"):
        importlib.import_module("kaleido")


def write_images(folder: Path, figures: Mapping[str, go.Figure], suffixes: Sequence[str]) -> None:
    _write({folder / f"{name}.{suffix}": figure for name, figure in figures.items() for suffix in suffixes}, WIDTH)


def _write(figures: Mapping[Path, go.Figure], width: int) -> None:
    import kaleido
    from kaleido.errors import ChromeNotFoundError

    with ExitStack() as drafts:
        jobs = []
        for path, figure in figures.items():
            height = figure.layout.height or _USUAL_HEIGHT
            options = {"format": path.suffix.lower().removeprefix("."), "width": width, "height": height, "scale": 1.5}
            jobs.append({"fig": figure, "path": drafts.enter_context(atomic(path, keep_suffix=True)), "opts": options})
        try:
            # Left to itself, kaleido fetches MathJax, and reports a failed figure only in its result.
            kaleido.write_fig_from_object_sync(jobs, kopts={"mathjax": False}, cancel_on_error=True)
        except ChromeNotFoundError as error:
            raise InterpError(
                f"Images need Chrome or Chromium ({first_line(error)}). Any tables are written. "
                "Install either, or run plotly_get_chrome, or ask for html."
            ) from error
