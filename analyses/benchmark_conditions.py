"""Time the building of every kind of condition for nq: whole, and for a tenth of its rows.

python analyses/benchmark_conditions.py
"""

import statistics
import time

from interp.data.dataset import load_dataset
from interp.engine.plan import make_plan
from interp.progress import showing
from interp.settings import Settings

CONDITIONS = (
    "clean,counter-mix,counter-all,control,closed-book,gold-only,distracting-4,random-4,retrieved-plus-random-4"
)


def seconds(rows: list[dict[str, object]]) -> float:
    started = time.perf_counter()
    make_plan(rows, Settings.of({"limit": "all", "condition": CONDITIONS, "retriever": "bm25"}), with_baselines=False)
    return time.perf_counter() - started


def main() -> None:
    rows = [
        {
            "question": e.question,
            "answers": e.answers,
            "ctxs": [{"title": p.title, "text": p.text, "is_gold": True} for p in e.passages],
        }
        for e in load_dataset("nq", Settings()).examples
    ]
    for part in (rows[: len(rows) // 10], rows):
        with showing(False):
            first, *later = (seconds(part) for _ in range(4))
        print(f"{len(part):,} questions: {statistics.median(later):.1f} s (the first time: {first:.1f} s)")


if __name__ == "__main__":
    main()
