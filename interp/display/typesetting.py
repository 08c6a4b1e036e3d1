"""Tables as CSV, Markdown and LaTeX, in which text stays text."""

import csv
import io
import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress, pairwise
from typing import Any

import pandas as pd

from interp.core.text import printable
from interp.display.formatting import UNDEFINED
from interp.display.text_table import TextTable

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_MARKDOWN = re.compile(r"[\\`*_{}<>|~&$#]|\](?=[(\[:])|:(?=//)")
_NUMBER = r"[+-]?\d[\d,]*(?:\.\d+)?"
# A number, then perhaps its interval, then perhaps a star or a remark in brackets.
_ESTIMATE = re.compile(rf"(<?{_NUMBER})(?: \[({_NUMBER}), ({_NUMBER})\])?(\*?(?: \(.*\))?)")
_LATEX = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # or one that opens a row is an option of the line break before it
    "]": "{]}",
    "*": "{*}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
    "–": "--",
    "−": "$-$",
    "Δ": r"$\Delta$",
}
_IN_PDFLATEX = re.compile(r"[ -~À-ÏÑ-Ýà-ïñ-ýÿß—‘’“”…]")  # what its default fonts can set
_LINES_IN_A_FLOAT = 40  # LaTeX cuts off a float that is higher than its page
_FLOATS_WAITING = 8  # it also holds only so many before it must place them
_CHARACTERS_IN_A_WRAPPED_LINE = 32
_CHARACTERS_IN_A_COLUMN = 60  # of a two-column paper, in small type
_LONGEST_UNWRAPPED = 60


@dataclass(frozen=True)
class _Estimate:
    value: str = ""
    low: str = ""
    high: str = ""
    remark: str = ""


def _estimates(cells: Sequence[str]) -> list[_Estimate] | None:
    """The parts of a column's cells, if it is one of numbers."""
    found = []
    for cell in cells:
        if match := _ESTIMATE.fullmatch(cell):
            found.append(_Estimate(*(part.strip() for part in match.groups(""))))
        elif cell in ("", UNDEFINED):
            found.append(_Estimate())
        else:
            return None
    return found if any(one.value for one in found) else None


def _columns(table: TextTable) -> list[tuple[str, Sequence[str], list[_Estimate] | None]]:
    """Each one's heading, its cells, and their parts if they are numbers. The first holds labels, and an id is text."""
    cells = list(zip(*table.rows, strict=True)) or [()] * len(table.columns)
    return [
        (heading, own, _estimates(own) if index and heading not in ("id", "question") else None)
        for index, (heading, own) in enumerate(zip(table.headings, cells, strict=True))
    ]


# CSV


def _defused(value: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""
    if not isinstance(value, str):
        return value
    return printable(f"'{value}" if _FORMULA.match(value) else value)


def as_csv(table: pd.DataFrame, float_format: str | None = "%.6g") -> str:
    words = {name: table[name].map(_defused) for name in table.select_dtypes(exclude="number")}
    return (
        table.assign(**words)
        .rename(columns=_defused)
        .to_csv(index=False, float_format=float_format, lineterminator="\n")
    )


def printed_as_csv(table: TextTable) -> str:
    """The table as it is printed, but with an interval's ends in columns of their own, so that all are numbers."""
    columns: list[list[str]] = []
    for heading, cells, estimates in _columns(table):
        if estimates is None:
            columns.append(list(map(_defused, [heading, *cells])))
            continue
        for part, suffix in (("value", ""), ("low", " low"), ("high", " high")):
            numbers = [getattr(one, part).replace(",", "").removeprefix("+") for one in estimates]
            if any(numbers):
                columns.append([_defused(heading + suffix), *numbers])
        if any(one.remark for one in estimates):
            columns.append([_defused(f"{heading} note"), *(one.remark for one in estimates)])
    written = io.StringIO()
    csv.writer(written, lineterminator="\n").writerows(zip(*columns, strict=True))
    return written.getvalue()


# Markdown


def _one_line(text: str) -> str:
    return " ".join(printable(text).split())


def markdown_text(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", _one_line(text))


def as_markdown(table: TextTable) -> str:
    lines = [list(map(markdown_text, row)) for row in (table.headings, *table.rows)]
    lines.insert(1, ["---"] * len(table.columns))
    body = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    return f"**{markdown_text(table.title)}.** {markdown_text(table.note)}\n\n{body}\n"


# LaTeX


def latex_text(text: str) -> str:
    """A character that pdfLaTeX cannot set is there for XeLaTeX and LuaLaTeX, and else shows as its code point."""

    def spelt(character: str) -> str:
        if character in _LATEX or _IN_PDFLATEX.match(character):
            return _LATEX.get(character, character)
        return rf"{{\ifdefined\Umathchar {character}\else(U+{ord(character):04X})\fi}}"

    return "".join(map(spelt, _one_line(text)))


def latex_label(kind: str, name: str) -> str:
    return rf"\label{{{kind}:{re.sub('[^A-Za-z0-9-]+', '-', name)}}}"


def _latex_number(number: str, decimals: int) -> str:
    """Padded to that many decimals, so that the points of a column stand above each other."""
    if not number:
        return "--"
    missing = decimals - len(number.partition(".")[2])
    padding = rf"\phantom{{{'' if '.' in number else '.'}{'0' * missing}}}" if missing else ""
    return f"${number.replace(',', '{,}').replace('<', '{<}')}{padding}$"


def _latex_column(heading: str, cells: Sequence[str], estimates: list[_Estimate] | None) -> tuple[str, list[str]]:
    """Its specification, then its heading and its cells."""
    if estimates is None:
        is_long = max(map(len, cells), default=0) > _LONGEST_UNWRAPPED
        return "p{6cm}" if is_long else "l", list(map(latex_text, [heading, *cells]))
    decimals = max(len(one.value.partition(".")[2]) for one in estimates)
    values = [_latex_number(one.value, decimals) for one in estimates]
    tails = [(f"$[{one.low}, {one.high}]$" if one.low else "") + latex_text(one.remark) for one in estimates]
    if not any(tails):
        return "r", [latex_text(heading), *values]
    rows = [f"{value} & {tail}" for value, tail in zip(values, tails, strict=True)]
    return r"r@{\,}l", [rf"\multicolumn{{2}}{{c}}{{{latex_text(heading)}}}", *rows]


def _floats(table: TextTable) -> list[tuple[int, int]]:
    """The first row of each float, and the row after its last. A row with wrapped text takes several lines."""
    wraps = [max(map(len, cells), default=0) > _LONGEST_UNWRAPPED for _, cells, _ in _columns(table)]
    firsts = [0]
    filled = 0
    for index, row in enumerate(table.rows):
        wrapped = (textwrap.wrap(cell, _CHARACTERS_IN_A_WRAPPED_LINE) for cell in compress(row, wraps))
        lines = max([1, *map(len, wrapped)])
        if filled and filled + lines > _LINES_IN_A_FLOAT:
            firsts.append(index)
            filled = 0
        filled += lines
    return list(pairwise([*firsts, len(table.rows)]))


def as_latex(table: TextTable, name: str = "results") -> str:
    """A float with the label tab:NAME. A wide one spans both columns of a paper, and a long one is continued."""
    columns = [_latex_column(*column) for column in _columns(table)]
    head, *rows = (" & ".join(cells) + r" \\" for cells in zip(*(cells for _, cells in columns), strict=True))
    width = sum(max(map(len, column)) + 2 for column in zip(table.headings, *table.rows, strict=True))
    kind = "table*" if width > _CHARACTERS_IN_A_COLUMN else "table"
    lines = [r"% Needs \usepackage{booktabs,graphicx}"]
    for number, (first, stop) in enumerate(_floats(table), 1):
        caption = f"{table.title}, continued." if first else f"{table.title}. {table.note}"
        lines += [
            rf"\begin{{{kind}}}[tp]",
            r"\centering\small",
            rf"\caption{{{latex_text(caption)}}}",
            *([] if first else [latex_label("tab", name)]),
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{''.join(specification for specification, _ in columns)}}}",
            *(r"\toprule", head, r"\midrule"),
            *rows[first:stop],
            r"\bottomrule",
            r"\end{tabular}}",
            rf"\end{{{kind}}}",
            *([] if number % _FLOATS_WAITING else [r"\clearpage"]),
        ]
    return "\n".join(lines) + "\n"
