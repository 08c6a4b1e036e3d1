"""Printing the named data sets."""

import pandas as pd

from interp.display.terminal import console, print_json, text


def print_datasets(table: pd.DataFrame, as_json: bool) -> None:
    if as_json:
        print_json(table)
        return
    out = console()
    for row in table.itertuples():
        out.print(text(row.name, "bold"), text(row.description))
        here = "no; it is downloaded on first use" if pd.isna(row.path) else row.path
        for label, content in (("licence", row.licence), ("source", row.source), ("here", here)):
            out.print(text(f"  {label:8}", "dim"), text(content), soft_wrap=True)
