"""Time the building of conditions for nq, with both kinds of edit: whole, and for a tenth of its rows.

python analyses/benchmarks/conditions.py
"""

import statistics
import time

from interp.core.progress import showing
from interp.data.dataset import load_dataset
from interp.runs.engine.plan import make_plan
from interp.runs.settings import RunSettings

DEFAULT = "clean,counter-mix,counter-all"
EVERY = f"{DEFAULT},control,closed-book,gold-only,distracting-4,random-4,retrieved-plus-random-4"


def seconds(rows: list[dict[str, object]], conditions: str, edits: str) -> float:
    settings = RunSettings.of({"limit": "all", "condition": conditions, "edits": edits, "retriever": "bm25"})
    started = time.perf_counter()
    make_plan(rows, settings, with_baselines=False)
    return time.perf_counter() - started


def main() -> None:
    rows = [
        {
            "question": e.question,
            "answers": e.answers,
            "ctxs": [{"title": p.title, "text": p.text, "is_gold": True} for p in e.passages],
        }
        for e in load_dataset("nq", RunSettings()).examples
    ]
    for conditions, part in ((DEFAULT, rows), (EVERY, rows[: len(rows) // 10]), (EVERY, rows)):
        print(f"{len(part):,} questions in {conditions}")
        with showing(False):
            repeats = [{edits: seconds(part, conditions, edits) for edits in ("published", "sound")} for _ in range(4)]
        for edits in repeats[0]:
            first, *later = (repeat[edits] for repeat in repeats)
            spread = f"{min(later):.1f} to {max(later):.1f}"
            print(f"  {edits}: {statistics.median(later):.1f} s ({spread}; the first time: {first:.1f} s)")


if __name__ == "__main__":
    main()
