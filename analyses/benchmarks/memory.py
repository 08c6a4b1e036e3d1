"""Peak memory of `interp pks`, each figure from a fresh process.

python analyses/benchmarks/memory.py examples|tokens|8b
"""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

from models import RANDOM_8B, model_source
from probing import in_a_process, stored_probes


def report(scratch: Path, model: str, questions: int, sentences: int, dtype: str = "float32") -> None:
    folder = Path(tempfile.mkdtemp(dir=scratch))
    with (folder / "questions.jsonl").open("w") as file:
        for number in range(questions):
            text = f"The capital of land {number} is Paris. " + "It lies on a river in the north. " * sentences
            row = {"question": f"What is the capital of land {number}?", "answers": ["Paris"], "substitute": "Lyon"}
            print(json.dumps(row | {"passages": [text]}), file=file)
    settings: dict[str, Any] = {"dataset": file.name, "model": model, "limit": "all", "device": "cpu", "dtype": dtype}
    (folder / "work.json").write_text(json.dumps({"settings": settings, "as_command": True}))
    seconds, _, peak, _ = in_a_process("interp", folder)
    probes = stored_probes(folder)
    tokens = len(probes[0]["prompt_ids"])
    print(f"{questions:5} examples, {len(probes):5} prompts of {tokens:5} tokens: {peak / 1e9:.2f} GB, {seconds:.0f} s")


def main(what: str) -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        if what == "8b":
            report(scratch, model_source(RANDOM_8B, scratch), 1, 70, "bfloat16")
            print(
                f"The weights take {sum(file.stat().st_size for file in scratch.rglob('*.safetensors')) / 1e9:.2f} GB"
            )
            return
        sizes = {"examples": [(100, 1), (1000, 1)], "tokens": [(1, 90), (1, 187), (1, 382), (1, 771)]}[what]
        for questions, sentences in sizes:
            report(scratch, model_source("smollm2-135m", scratch), questions, sentences)


if __name__ == "__main__":
    main(*sys.argv[1:])
