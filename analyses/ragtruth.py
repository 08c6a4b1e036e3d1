"""The bundled detector's data and figures: RAGTruth's three tasks, split by source.

python analyses/ragtruth.py write DATA_FOLDER OUT_FOLDER
python analyses/ragtruth.py report FOLDER

`write` makes two logs. The detector is fitted on fit.jsonl, and rest.jsonl has held-out sources that it never sees.
`report` takes the --out of `interp detect fit` or of `interp detect score`, and leaves out the tuning sources.
"""

import gzip
import hashlib
import json
import sys
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from interp.core import statistics
from interp.data.dataset import load_responses
from interp.data.records import Example, Passage
from interp.detection.results import read_risks
from interp.detection.text_tables import all_tables
from interp.display.formatting import interval
from interp.display.terminal import console, print_text_table
from interp.runs.settings import RunSettings

FILES = {
    "qa": "ragtruth-qa-test.jsonl.gz",
    "summary": "ragtruth-summary.jsonl.gz",
    "record": "ragtruth-data2txt.jsonl.gz",
}
# How many sources of each part are in the fit. The reading model takes a minute of one core for each.
IN_THE_FIT = {"qa": {"tuning": 150, "held-out": 150}} | {
    task: {"tuning": 8, "held-out": 24} for task in ("summary", "record")
}


def write(data: Path, out: Path) -> None:
    logs: dict[str, list[dict[str, Any]]] = {"fit": [], "rest": []}
    for task, file in FILES.items():
        with warnings.catch_warnings(action="ignore"):  # about columns that are not needed here
            examples = load_responses(data / file, RunSettings()).examples
        if task == "record":
            examples = _with_records_as_published(examples, data / file)
        by_source: dict[str, list[Example]] = {}
        for example in sorted(examples, key=_hash):
            by_source.setdefault(example.asked, []).append(example)
        room = dict(IN_THE_FIT[task])
        for own in by_source.values():
            part = _part_of(own[0])
            room[part] -= 1
            if room[part] >= 0 or part == "held-out":
                logs["fit" if room[part] >= 0 else "rest"] += [_row(example, task, part) for example in own]
    out.mkdir(parents=True, exist_ok=True)
    for name, rows in logs.items():
        (out / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


def _with_records_as_published(examples: Sequence[Example], file: Path) -> list[Example]:
    """The reader takes a decimal number for text, and so puts it in quotes."""
    with gzip.open(file, "rt", encoding="utf-8") as lines:
        rows = list(map(json.loads, lines))
    records = {str(row["source_id"]): json.dumps(row["source"], ensure_ascii=False) for row in rows}
    return [replace(one, passages=(Passage("", records[one.instruction_source]),)) for one in examples]


def _hash(example: Example) -> int:
    return int(hashlib.sha256(example.passages[0].text.encode()).hexdigest()[:8], 16)


def _part_of(example: Example) -> str:
    """Features and rules were chosen on a third of the sources."""
    return "tuning" if _hash(example) % 2 == 0 and _hash(example) < 2**32 * 2 / 3 else "held-out"


def _row(example: Example, task: str, part: str) -> dict[str, Any]:
    assert example.label
    return {
        "id": f"{task}-{example.id}",
        "question": example.question,
        "passages": [passage.text for passage in example.passages],
        "response": example.response,
        "label": [{"start": start, "end": end} for start, end in example.label.spans],
        "task": task,
        "part": part,
        "writer": json.loads(example.log_columns or "{}")["model"],
    }


def report(folder: Path) -> None:
    responses, sentences = read_risks(folder)
    held_out = responses[responses["part"] == "held-out"]
    out = console()
    for task, rows in [("all tasks", held_out), *held_out.groupby("task")]:
        out.rule(f"{task}: {rows['question_key'].nunique()} sources")
        for table in all_tables(rows, sentences):
            print_text_table(out, table)
        faithful = rows[~rows["label"].astype(bool)]
        share = statistics.share(faithful["reason"] == "contradicted")
        percent = interval(share.mean * 100, share.low * 100, share.high * 100, 1)
        print(f"Faithful responses that are called contradicted (%): {percent}, n = {share.n}")


if __name__ == "__main__":
    {"write": write, "report": report}[sys.argv[1]](*map(Path, sys.argv[2:]))
