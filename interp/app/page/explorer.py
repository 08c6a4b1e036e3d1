"""The data of the page's explorer: the list of all examples, and their details in bundles that open on demand."""

import base64
import gzip
import json
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any

import pandas as pd

from interp.app.page.details import Details
from interp.app.page.listing import lines_of, listing
from interp.app.run_tables import RunTables
from interp.core.files import digest

MOST_EXAMPLES = 200  # in a bundle
_MOST_CHARACTERS = 48_000_000  # of all bundles. A browser reads that in about a second
_ORDERS = ("label_free_score", "risk", "css", "moved")  # the first that a run has sorts its list


def explorer(run: RunTables, asked: Sequence[str] = ()) -> dict[str, Any] | None:
    """None if the run has no result yet. Every example is listed, and those that were `asked` for have details."""
    lines = lines_of(run)
    if lines.empty:
        return None
    is_false = lines["condition"].isin(run._counterfactual)
    lines = pd.concat([lines[is_false], lines[~is_false]], ignore_index=True)  # the finding is about those
    data = listing(run, lines)
    shown = {column["key"] for column in data["columns"]}
    order = next((key for key in _ORDERS if key in shown), None)
    bundles = list(_bundles(run, _by_priority(lines, order, asked), len(asked)))
    places = {id_: number for number, (ids, _) in enumerate(bundles) for id_ in ids}
    count = len(data["questions"])
    selection = f"All {count:,} examples." if count > 1 else "The one example."
    if len(places) < count:
        selection = (
            f"All {count:,} examples are listed, and {len(places):,} of them can be opened. "
            "To add another, run: interp report FOLDER --example ID"
        )
    data |= {
        "selection": selection,
        "order": order,
        "unit": run.pks_unit,
        "methods": {method: run._stages.outlines.get(method) for method in sorted(set(lines["method"]))},
        "bundle_of_question": [places.get(id_) for id_, *_ in data["questions"]],
    }
    return {"data": data, "bundles": [content for _, content in bundles]}


def _by_priority(lines: pd.DataFrame, order: str | None, asked: Sequence[str]) -> list[str]:
    """If not all have room, half of the places go to the top of the list, and half to a random draw."""
    ranked = lines.sort_values(order, ascending=False, kind="stable") if order else lines
    top = list(dict.fromkeys(ranked["example_id"]))
    mixed = (id_ for pair in zip_longest(top, sorted(top, key=digest)) for id_ in pair)
    return list(dict.fromkeys([*asked, *mixed]))


def _bundles(run: RunTables, ids: Sequence[str], needed: int) -> Iterator[tuple[Sequence[str], Any]]:
    """The first stays plain JSON, so that a small run's text can be searched for. The others are gzip, in base64."""
    details = Details(run)
    room = _MOST_CHARACTERS
    for first in range(0, len(ids), MOST_EXAMPLES):
        own = ids[first : first + MOST_EXAMPLES]
        content: Any = [[id_, details.of(id_)] for id_ in own]
        text = json.dumps(content, separators=(",", ":"))
        if first:
            content = base64.b64encode(gzip.compress(text.encode(), 4, mtime=0)).decode()
        room -= len(content if first else text)
        if room < 0 and first >= max(1, needed):
            return
        yield own, content
