"""Time and peak memory of `interp cite` and `interp detect score` on logs of two lengths, page included.

python analyses/benchmarks/logs.py [RESPONSES ...]

All three models are tiny and random, so what is measured is interp's own work around them. Each command runs in a
process of its own. The second run of each adds a tenth more rows to the same folder.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import interp
from interp.core import helper_models

COMMANDS = (("cite",), ("detect", "score"))
PASSAGES = 5
STATEMENTS = 4
TINY = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}


def write_log(path: Path, count: int) -> None:
    """Passages of the demo, with a response that copies some of their sentences. No two rows are alike."""
    texts = [passage["text"] for row in interp.contexts("demo", limit="all")["passages"] for passage in row]
    draw = random.Random(0)
    with path.open("w") as file:
        for number in range(count):
            passages = [f"{text} This is note {number}." for text in draw.sample(texts, PASSAGES)]
            response = " ".join(text.partition(". ")[0].rstrip(".") + "." for text in passages[:STATEMENTS])
            row = {"id": number, "question": f"What does file {number} say?", "passages": passages}
            file.write(json.dumps(row | {"response": response}) + "\n")


def save_tiny_models(folder: Path) -> None:
    """They keep the tokenizers of the real ones."""
    import transformers

    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    config = transformers.LlamaConfig(vocab_size=49152, max_position_embeddings=4096, **TINY)
    transformers.LlamaForCausalLM(config).save_pretrained(folder / "reader")
    transformers.AutoTokenizer.from_pretrained(name).save_pretrained(folder / "reader")
    labels = {"id2label": dict(enumerate(["entailment", "neutral", "contradiction"]))}
    labels["label2id"] = {label: place for place, label in labels["id2label"].items()}
    tokenizer = transformers.AutoTokenizer.from_pretrained(helper_models.ENCODER.name)
    for helper in (helper_models.ENCODER, helper_models.ENTAILMENT):
        config = transformers.BertConfig(**TINY, **labels)
        getattr(transformers, helper.auto_class).from_config(config).save_pretrained(folder / helper.auto_class)
        tokenizer.save_pretrained(folder / helper.auto_class)


def run_command(folder: Path, arguments: list[str]) -> None:
    """This is the child process. A random encoder finds everything alike, so it is told that all is a claim."""
    from interp.app.cli import main
    from interp.citations.evidence import hub_models as text_models
    from interp.citations.evidence.claims import Claim, ClaimFinder

    def load_tiny(helper: helper_models.Helper, purpose: str) -> tuple[object, object]:
        return helper_models.load_helper(helper._replace(name=str(folder / helper.auto_class)), purpose)

    text_models.load_helper = load_tiny
    ClaimFinder.claims = lambda _, statements, question: [Claim(one.plain, False) for one in statements]
    sys.argv = ["interp", *arguments]
    main()


def measured(folder: Path, arguments: list[str]) -> tuple[float, float]:
    """The seconds, and the peak memory in MB."""
    started = time.perf_counter()
    command = [sys.executable, __file__, "--child", str(folder), *arguments]
    with (folder / "output").open("w") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit((folder / "output").read_text()[-2000:])
    return time.perf_counter() - started, usage.ru_maxrss / 1024


def main(counts: list[int]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        subprocess.run([sys.executable, __file__, "--models", scratch], check=True, capture_output=True)
        for count in counts:
            for command in COMMANDS:
                log = folder / "log.jsonl"
                out = folder / f"{command[0]}-{count}"
                arguments = [*command, "--dataset", str(log), "--model", str(folder / "reader"), "--out", str(out)]
                for rows, title in ((count, f"{count:,} responses"), (count + count // 10, "a tenth more")):
                    write_log(log, rows)
                    seconds, peak = measured(folder, arguments)
                    print(f"{' '.join(command)}, {title}: {seconds:.0f} s, {peak:,.0f} MB", flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--child"]:
        run_command(Path(sys.argv[2]), sys.argv[3:])
    elif sys.argv[1:2] == ["--models"]:
        save_tiny_models(Path(sys.argv[2]))
    else:
        main([int(count) for count in sys.argv[1:]] or [2_000, 20_000])
