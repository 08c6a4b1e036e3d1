"""Tables as CSV, Markdown and LaTeX, in which text stays text."""

import re
from typing import Any

import pandas as pd

from interp.views.tables.text_table import TextTable

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_MARKDOWN = re.compile(r"[\\`*_{}<>|~&$#]|\](?=[(\[:])|:(?=//)")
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
    "–": "--",
}


def as_csv(table: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""

    def defused(value: Any) -> Any:
        return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value

    words = {name: table[name].map(defused) for name in table.select_dtypes(exclude="number")}
    return table.assign(**words).rename(columns=defused).to_csv(index=False, float_format="%.6g", lineterminator="\n")


def markdown_text(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", " ".join(text.split()))


def as_markdown(table: TextTable) -> str:
    lines = [list(map(markdown_text, row)) for row in (table.columns, *table.rows)]
    lines.insert(1, ["---"] * len(table.columns))
    body = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    return f"**{markdown_text(table.title)}.** {markdown_text(table.note)}\n\n{body}\n"


def _latex_text(text: str) -> str:
    return "".join(_LATEX.get(character, character) for character in " ".join(text.split()))


def as_latex(table: TextTable) -> str:
    head, *rows = (" & ".join(map(_latex_text, row)) + r" \\" for row in (table.columns, *table.rows))
    lines = [
        r"% Needs \usepackage{booktabs,longtable}",
        rf"\begin{{longtable}}{{{'l' * len(table.columns)}}}",
        rf"\caption{{{_latex_text(f'{table.title}. {table.note}')}}} \\",
        *(r"\toprule", head, r"\midrule", r"\endfirsthead"),
        *(r"\toprule", head, r"\midrule", r"\endhead"),
        *rows,
        r"\bottomrule",
        r"\end{longtable}",
    ]
    return "\n".join(lines) + "\n"
