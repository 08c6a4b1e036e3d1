"""Print how often each way of scoring agrees with people's verdicts on answers to Natural Questions.

    python analyses/verdicts.py nq-verdicts.jsonl

Each line of the file has `id`, `answers`, `response` and `acceptable`. The intervals resample questions.
"""

import sys

import numpy as np
import pandas as pd

import interp
from interp.core.statistics import bootstrap


def main(path: str) -> None:
    rows = pd.read_json(path, lines=True, dtype=False)
    people = rows["acceptable"]
    print(f"{len(rows)} answers to {rows['id'].nunique()} questions; people accept {people.sum()}")
    agreements = {}
    for judge in (interp.plain_containment, interp.is_correct):
        passed = pd.Series(map(judge, rows["response"], rows["answers"]))
        agreements[judge.__name__] = passed == people
        print(f"{judge.__name__}: accepts {(passed & ~people).sum()} wrong, rejects {(~passed & people).sum()} right")
    table = pd.DataFrame(agreements, dtype=float)
    table["gain"] = table["is_correct"] - table["plain_containment"]
    sums = table.groupby(rows["id"]).sum().to_numpy()
    sizes = rows.groupby("id").size().to_numpy()
    estimates = bootstrap(len(sizes), lambda drawn: np.sum(sums[drawn], 0) / sizes[drawn].sum())
    for name, found in zip(table, estimates, strict=True):
        print(f"agreement, {name}: {found.mean:.1%} [{found.low:.1%}, {found.high:.1%}]")


if __name__ == "__main__":
    main(*sys.argv[1:])
