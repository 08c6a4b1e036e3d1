"""The files that a paper takes: each table in three formats, and each figure at its size with its caption apart."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd
import plotly.graph_objects as go

from interp.core.files import write_text
from interp.display.figures.paper import PaperFigure
from interp.display.text_table import TextTable
from interp.display.typesetting import as_csv, as_latex, as_markdown, latex_label, latex_text, printed_as_csv

TABLE_FORMATS = ("csv", "md", "tex")


def write_table(folder: Path, name: str, table: TextTable, values: pd.DataFrame | None = None) -> None:
    """The CSV has the `values` if they are given, and else the printed numbers."""
    write_text(folder / f"{name}.csv", printed_as_csv(table) if values is None else as_csv(values))
    write_text(folder / f"{name}.md", as_markdown(table))
    write_text(folder / f"{name}.tex", as_latex(table, name))


def paper_images(folder: Path, figures: Mapping[str, PaperFigure], suffixes: Sequence[str]) -> dict[Path, go.Figure]:
    """Writes each figure's NAME.figure.tex, and returns the images that are yet to be written."""
    for name, one in figures.items() if {"pdf", "png"} & set(suffixes) else ():
        kind = "figure*" if one.spans_both_columns else "figure"
        lines = [
            r"% Needs \usepackage{graphicx}",
            rf"\begin{{{kind}}}[tp]",
            r"\centering",
            rf"\includegraphics[width=\linewidth,height=0.85\textheight,keepaspectratio]{{{name}}}",
            rf"\caption{{{latex_text(one.caption)}}}",
            latex_label("fig", name),
            rf"\end{{{kind}}}",
        ]
        write_text(folder / f"{name}.figure.tex", "\n".join(lines) + "\n")
    return {folder / f"{name}.{suffix}": one.figure for name, one in figures.items() for suffix in suffixes}


def write_preview(folder: Path, files: Sequence[str]) -> Path:
    """A document of all those LaTeX files, to see them as they will be printed."""
    lines = [
        "% Compile it in this folder: pdflatex all.tex",
        r"\documentclass[twocolumn]{article}",
        r"\usepackage[textwidth=6.75in,columnsep=0.15in,textheight=9in]{geometry}",
        r"\usepackage{booktabs,graphicx}",
        r"\begin{document}",
        r"\noindent Tables and figures from interp.",
        *(rf"\input{{{name}}}\clearpage" for name in files),
        r"\end{document}",
    ]
    write_text(folder / "all.tex", "\n".join(lines) + "\n")
    return folder / "all.tex"
