"""Feeding every reader damaged input, under caps. For a long campaign: python -m tests.fuzzing CASES SEED"""

import gzip
import json
import os
import random
import resource
import signal
import sys
import tempfile
from collections import Counter
from pathlib import Path

import interp
from interp.app.studies.grid import read_design
from interp.data.dataset import load_responses
from interp.data.prompts.templates import Templates
from interp.data.retrieval.corpus import Corpus
from interp.data.retrieval.trec import read_run
from interp.runs.settings import RunSettings
from tests import tiny
from tests.data.test_formats import FILES

SECONDS, MORE_MEMORY = 20, 2**30
PIECES = [
    *(bytes([mark]) for mark in b"\"',;\t\n\r[]{}:=\\\0\xff-.09"),
    b"[" * 5000,
    b"9" * 5000,
    b"\\ud800",
    b"\xef\xbb\xbf",
]
VALUES = [None, True, -1, 10**30, 1.5, "", "x", "[", "\ud800", [], {}, [[]], [None], [{}], {"a": []}, [["a", None]]]
CONDITIONS = "clean,counter-mix,counter-all,control,random-1,distracting-1"


def questions(path):
    interp.contexts(path, condition=CONDITIONS, substitutes="lexical", progress=False)


def samples():
    """A reader with one sound input: bytes, or rows to write as JSON Lines."""
    yield from ((questions, content.encode() if isinstance(content, str) else content) for content in FILES.values())
    exported = interp.contexts("demo", limit=1, progress=False).to_json(orient="records")
    hotpot = {"question": "Q?", "answer": "5", "context": [["T", ["It is 5."]]], "supporting_facts": [["T", 0]]}
    labelled = {"response": "It is so.", "labels": [{"start": 0, "end": 2, "text": "It"}]}
    nested = {"source_id": 1, "source": {"question": "Q?", "passages": "passage 1: So."}, "responses": [labelled]}
    for _ in range(4):
        yield from ((questions, rows) for rows in (tiny.DEMO[:2], json.loads(exported), [hotpot]))
        yield lambda path: load_responses(path, RunSettings()), [nested]
        yield lambda path: Corpus.of_file(str(path)), [{"id": 1, "title": "T", "text": "So."}]
    yield lambda path: read_run(path, {"q"}), b"q Q0 p 1 2.5 tag\nq Q0 r 2 1e0 tag\n"
    yield lambda path: Templates(str(path.parent)), b"{passages}\nQuestion: {question}\n[[reply]]\nAnswer:"
    yield lambda path: RunSettings.of({"scale_head": path.read_text("latin-1")}), b"20-21.0-3=0.5,4.1=2"
    for study in sorted((Path(__file__).parents[1] / "analyses").glob("*-small.toml")):
        yield lambda path: read_design(path, {}), study.read_bytes()


def spliced(content, draw):
    for _ in range(draw.randint(1, 3)):
        at, other = draw.randint(0, len(content)), draw.randint(0, len(content))
        piece = draw.choice([b"", draw.choice(PIECES), draw.choice(PIECES), draw.randbytes(2), content[other:][:30]])
        content = content[:at] + piece + content[at + draw.choice([0, 1, 1, 5, 40, len(content)]) :]
    return content


def retyped(value, draw):
    if not (isinstance(value, dict | list) and value) or draw.random() < 0.15:
        return draw.choice(VALUES)
    copy, key = value.copy(), draw.choice(list(value) if isinstance(value, dict) else range(len(value)))
    copy[key] = retyped(value[key], draw)
    return copy


def damaged(sound, draw):
    if not isinstance(sound, bytes):
        rows = retyped(sound, draw)
        return "".join(json.dumps(row) + "\n" for row in (rows if isinstance(rows, list) else [rows])).encode()
    return spliced(gzip.compress(sound, mtime=0) if draw.random() < 0.1 else sound, draw)


def fuzz(cases, seed):
    """How many cases were read and refused; and each other outcome, with a case that shows it."""
    outcomes, faults = Counter(), {}
    with tempfile.TemporaryDirectory() as folder:
        os.environ["INTERP_CACHE_DIR"] = folder
        inputs, path = list(samples()), Path(folder, "ralm.txt")
        cap = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize() + MORE_MEMORY
        resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
        for case in range(cases):
            draw = random.Random(f"{seed} {case}")
            read, sound = draw.choice(inputs)
            path.write_bytes(content := damaged(sound, draw))
            signal.alarm(SECONDS)  # unhandled, it ends the process
            try:
                read(path)
                outcomes["read"] += 1
            except interp.InterpError:
                outcomes["refused"] += 1
            except Exception as error:
                faults.setdefault(repr(error)[:120], f"case {case}: {content[:200]!r}")
        signal.alarm(0)
    return {**outcomes, "faults": faults}


if __name__ == "__main__":
    print(json.dumps(fuzz(*map(int, sys.argv[1:])), indent=1))
