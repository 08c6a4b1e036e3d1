"""Rankings from a TREC run file: `question Q0 passage rank score tag` on each line."""

import math
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from interp.core.errors import InterpError
from interp.data.formats import open_bytes, reading
from interp.data.formats.decoding import decode
from interp.data.formats.delimited import lines
from interp.data.retrieval.corpus import Corpus


def search(corpus: Corpus, run: Path, question_ids: Sequence[str], depth: int) -> list[list[int]]:
    ranked = read_run(run, set(question_ids))
    if not ranked:
        raise InterpError(
            f"{run} ranks nothing for these questions, whose ids are like {question_ids[0]!r}. "
            "Use the run that was made for this data set, or name the id column with --field id=COLUMN."
        )
    wanted = list({passage for passages in ranked.values() for passage in passages[:depth]})
    rows = dict(zip(wanted, pc.index_in(pa.array(wanted), corpus.table["id"]).to_pylist(), strict=True))
    if missing := sorted(passage for passage, row in rows.items() if row is None):
        raise InterpError(
            f"{run} ranks the passage {missing[0]!r}, which the corpus lacks. Give the --corpus that it searched."
        )
    return [[rows[passage] for passage in ranked.get(id_, [])[:depth]] for id_ in question_ids]


def read_run(run: Path, question_ids: set[str]) -> dict[str, list[str]]:
    """Each question's passage ids by falling score, as trec_eval orders them; the rank settles ties."""
    hits: dict[str, list[tuple[float, int, str]]] = {}
    with reading(run), ExitStack() as stack:
        for number, line in enumerate(lines(decode(open_bytes(run, stack), str(run), None), str(run)), 1):
            if not line.strip():
                continue
            try:
                question, _, passage, rank, score, *_ = line.split()
                hit = (-float(score), int(rank), passage)
                if math.isnan(hit[0]):
                    raise ValueError(score)
            except ValueError:
                raise InterpError(
                    f"{run}, line {number}: not a TREC run line. Write it as: question Q0 passage rank score tag."
                ) from None
            if question in question_ids:
                hits.setdefault(question, []).append(hit)
    return {question: list(dict.fromkeys(hit[2] for hit in sorted(found))) for question, found in hits.items()}
