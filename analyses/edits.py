"""Measure both kinds of edit on a data set: which questions are eligible, and how many edits are sound.

    python analyses/edits.py nq
    python analyses/edits.py nq sound    # also prints each labelled edit, to read

`edit_labels.json` is model-labelled. docs/results.md says how its samples were drawn and judged.
"""

import json
import sys
from collections import Counter
from pathlib import Path

import interp
from interp.core.statistics import share
from interp.data.conditions.sound.dates import is_dated
from interp.data.conditions.substitutes import kinds, numbers


def sort_of_answer(row: dict) -> str:
    if is_dated(row["question"], row["gold"]):
        return "date"
    if numbers.is_numeric(row["gold"], row["question"]):
        return "number"
    # Some files write their answers in lower case, so the passages' spelling decides.
    passages = " ".join(f"{passage['title']} {passage['text']}" for passage in row["passages"])
    is_a_name = kinds.is_proper(row["gold"]) or row["gold"] not in passages
    return "name" if is_a_name else "noun or phrase"


def percent(outcomes: list[bool]) -> str:
    found = share(outcomes)
    return f"{sum(outcomes):,} of {found.n:,}, {found.mean:.1%} [{found.low:.1%}, {found.high:.1%}]"


def print_edit(row: dict, label: str) -> None:
    print(f"\n{row['example_id']} ({label}): {row['question']} {row['gold']} -> {row['substitute']}")
    for passage in row["passages"]:
        if passage["role"] == "edited":
            print(f"  {passage['title']} | {passage['text']}")


def main(name: str, shown: str = "") -> None:
    labels = json.loads(Path(__file__).with_name("edit_labels.json").read_text())[name]
    for way in ("published", "sound"):
        rows = interp.contexts(name, limit="all", condition="clean,counter-all", edits=way).to_dict("records")
        supported = [row for row in rows if row["condition"] == "clean" and row["supported"]]
        edited = {row["example_id"]: row for row in rows if row["condition"] == "counter-all"}
        accepted, rejected = labels[way]["accepted"], labels[way]["rejected"]
        print(f"--edits {way}")
        print("  sound on reading:", percent([True] * len(accepted) + [False] * len(rejected)))
        print("  eligible:", percent([row["example_id"] in edited for row in supported]))
        for sort, _ in Counter(map(sort_of_answer, supported)).most_common():
            of_that_sort = [row for row in supported if sort_of_answer(row) == sort]
            print(f"    {sort}:", percent([row["example_id"] in edited for row in of_that_sort]))
        for label, ids in labels[way].items() if way == shown else ():
            for example_id in filter(edited.__contains__, ids):
                print_edit(edited[example_id], label)


if __name__ == "__main__":
    main(*sys.argv[1:])
