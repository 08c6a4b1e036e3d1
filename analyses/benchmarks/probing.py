"""Time the same token ids through interp, nnsight, TransformerLens, transformers hooks and a plain pass.

python analyses/benchmarks/probing.py [WORK ...]
python analyses/benchmarks/probing.py --device cuda --model random-8b --questions 200 short
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from models import model_source
from transformers import AutoConfig, AutoTokenizer
from ways import PEERS, PLAIN

import interp

SCORES = ("logprobs", "pks", "attention")
TOLERANCE = {"float32": 1e-3, "bfloat16": 0.5}  # float32 log-probabilities drift by 1e-4 over thousands of tokens
# Every way gets this. By default glibc hands each large tensor back, and page faults cost the peers the most.
KEEPING_FREED_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**34)}


@dataclass(frozen=True)
class Work:
    questions: int
    settings: dict[str, Any] = field(default_factory=dict)
    as_command: bool = False  # every way is timed from its process's start to its end
    target_tokens: int = 0


WORKS = {
    "short": Work(6),
    "long": Work(1, {"top_k": 25, "condition": "clean"}),
    "command": Work(20, as_command=True),
    "long-target": Work(1, {"target": "response"}, target_tokens=150),
    "few-shot": Work(3, {"dataset": "demo", "method": "ideal-rag", "max_new_tokens": 110}),
}


def prepare(work: Work, common: dict[str, Any], folder: Path) -> list[dict[str, Any]]:
    """One untimed run of interp. It gives the ids, the values to agree with, and any standpoints."""
    settings = common | {"limit": work.questions} | work.settings
    if not work.as_command and "dataset" not in work.settings:
        settings["dataset"] = str(written_out(work, settings, folder / "questions.jsonl"))
    (folder / "work.json").write_text(json.dumps({"settings": settings, "as_command": work.as_command}))
    in_a_process("interp", folder)
    probes = stored_probes(folder)
    ids = [{name: probe[name] for name in ("prompt_ids", "target_ids", "passage_spans")} for probe in probes]
    (folder / "probes.json").write_text(json.dumps(ids))
    return probes


def written_out(work: Work, settings: dict[str, Any], path: Path) -> Path:
    """Questions with their passages and substitutes, so that finding those is not timed."""
    contexts = interp.contexts(settings["dataset"], limit=10 * work.questions, top_k=settings.get("top_k", 5))
    edited = contexts[contexts.condition == "counter-all"].set_index("example_id").substitute
    clean = contexts[(contexts.condition == "clean") & contexts.example_id.isin(edited.index)].head(work.questions)
    tokenizer = AutoTokenizer.from_pretrained(settings["model"])
    with path.open("w") as file:
        for row in clean.itertuples():
            passages = [{"title": passage["title"], "text": passage["text"]} for passage in row.passages]
            words = tokenizer.encode(" ".join(passage["text"] for passage in passages), add_special_tokens=False)
            line = {"question": row.question, "answers": list(row.answers), "substitute": edited[row.example_id]}
            line |= {"passages": passages, "response": tokenizer.decode(words[: work.target_tokens]) or None}
            print(json.dumps(line), file=file)
    return path


def stored_probes(folder: Path) -> list[dict[str, Any]]:
    return json.loads(interp.open_run(folder / "run").probes.to_json(orient="records"))


def in_a_process(way: str, folder: Path) -> tuple[float, float, int, int]:
    """The seconds of the process and of its measuring alone; its peak bytes, and those after loading."""
    started = time.perf_counter()
    script = Path(__file__).with_name("ways.py")
    environment = os.environ | KEEPING_FREED_MEMORY
    done = subprocess.run([sys.executable, script, way, folder], capture_output=True, text=True, env=environment)
    whole = time.perf_counter() - started
    if done.returncode:
        sys.exit(f"{way} failed:\n{done.stderr}")
    return whole, *json.loads((folder / "cost.json").read_text())


def measured(way: str, work: Work, folder: Path, probes: list[dict[str, Any]]) -> tuple[float, int, int, float]:
    """Seconds, peak bytes, those above weights and imports, and the largest difference from the untimed run."""
    if way == "interp":
        shutil.rmtree(folder / ("run" if work.as_command else "run/probes"))
    whole, measuring, peak, loaded = in_a_process(way, folder)
    values = stored_probes(folder) if way == "interp" else json.loads((folder / "values.json").read_text())
    difference = max(
        np.abs(np.subtract(found[name], expected[name])).max()
        for found, expected in zip(values, probes, strict=True)
        for name in (SCORES[:1] if way == PLAIN else SCORES)
    )
    return whole if work.as_command else measuring, peak, peak - loaded, difference


def operations(config: Any, probes: list[dict[str, Any]], lens: bool) -> float:
    """Those of a causal pass over every prompt and of the lens, whether or not a way finds some to skip."""
    width, layers = config.hidden_size, config.num_hidden_layers
    queries, keys = config.num_attention_heads * config.head_dim, config.num_key_value_heads * config.head_dim
    weights = width * (2 * queries + 2 * keys + 3 * config.intermediate_size)
    total = 0
    for probe in probes:
        read = len(probe["target_ids"])
        fed = len(probe["prompt_ids"]) + read - 1
        total += layers * fed * (weights + queries * fed) + read * (2 * layers * lens + 1) * width * config.vocab_size
    return 2 * total


def product_rate(device: str, dtype: str) -> float:
    """Operations a second in a large product, at best. On AMD's processors oneDNN is far faster than torch's `@`."""
    size = 2048 if device == "cpu" else 8192
    matrix = torch.randn(size, size, device=device, dtype=getattr(torch, dtype))
    products = [lambda: matrix @ matrix]
    if device == "cpu" and torch.backends.mkldnn.is_available():
        products.append(lambda: torch.ops.mkldnn._linear_pointwise(matrix, matrix, None, "none", [], ""))
    times = []
    for product in products * 8:
        started = time.perf_counter()
        product()[0, 0].item()
        times.append(time.perf_counter() - started)
    return 2 * size**3 / min(times)


def compare(name: str, work: Work, common: dict[str, Any], repeats: int, folder: Path) -> None:
    config = AutoConfig.from_pretrained(common["model"])
    probes, rates = prepare(work, common, folder), []
    results: dict[str, list[tuple[float, int, int, float]]] = {way: [] for way in ("interp", *PEERS, PLAIN)}
    for _ in range(repeats):
        rates.append(product_rate(common["device"], common["dtype"]))
        for way, found in results.items():
            found.append(measured(way, work, folder, probes))
            print(f"{name}, {way}: {found[-1][0]:.1f} s", file=sys.stderr)
            if not found[-1][-1] <= TOLERANCE[common["dtype"]]:
                sys.exit(f"{way} differs from interp by {found[-1][-1]:.1e}.")
    rate = statistics.median(rates)
    medians = {way: statistics.median(seconds for seconds, *_ in found) for way, found in results.items()}
    prompt, target = (statistics.mean(len(probe[part]) for probe in probes) for part in ("prompt_ids", "target_ids"))
    print(
        f"\n{name}: {len(probes)} prompts of {prompt:.0f} + {target:.0f} tokens; products at {rate / 1e9:.0f} GFLOP/s"
    )
    print(f"{'':20}{'seconds':>8}{'range':>16}{'ratio':>7}{'peak GB':>9}{'added':>7}{'of rate':>9}{'differs by':>12}")
    for way, found in results.items():
        seconds, peaks, added, differences = zip(*found, strict=True)
        ratio = min(medians[peer] for peer in PEERS) / medians[way]
        share = operations(config, probes, lens=way != PLAIN) / medians[way] / rate
        print(
            f"{way:20}{medians[way]:8.1f}{f'{min(seconds):.1f} to {max(seconds):.1f}':>16}{ratio:7.2f}"
            f"{max(peaks) / 1e9:9.2f}{max(added) / 1e9:7.2f}{share:9.0%}{max(differences):12.0e}",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("works", nargs="*", metavar="WORK", help=f"of {', '.join(WORKS)}; by default all")
    parser.add_argument("--model", default="smollm2-135m", help="a Llama model, or random-8b")
    parser.add_argument("--dataset", default="nq")
    parser.add_argument("--device", default="cpu", choices=("cpu", "cuda"))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--questions", type=int, help="in place of each work's own number; a GPU needs hundreds")
    options = parser.parse_args()
    if unknown := set(options.works) - set(WORKS):
        parser.error(f"there is no work called {min(unknown)}")
    with tempfile.TemporaryDirectory() as scratch:
        common = {"model": model_source(options.model, Path(scratch)), "dataset": options.dataset}
        common |= {"device": options.device, "dtype": "float32" if options.device == "cpu" else "bfloat16"}
        for name in options.works or WORKS:
            work = replace(WORKS[name], questions=options.questions or WORKS[name].questions)
            compare(name, work, common, options.repeats, Path(tempfile.mkdtemp(dir=scratch)))


if __name__ == "__main__":
    main()
