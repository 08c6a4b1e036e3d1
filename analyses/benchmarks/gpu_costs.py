"""Count what keeps a GPU waiting, without a GPU: operator calls, reads to the host and serial host time for each probe.

python analyses/benchmarks/gpu_costs.py [--dataset nq] [--questions 120]

The model has Llama-3-8B's depth and vocabulary, which decide the counts, but is only 16 wide. It runs on the tests'
simulated GPU. A batch lasts from its pass to the next one's. The first and the last batch are left out.
"""

import argparse
import sys
import tempfile
import time
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch
from probing import Work, written_out
from transformers import AutoTokenizer, LlamaConfig, LlamaForCausalLM

import interp
from interp.model.names import model_id

sys.path.insert(0, str(Path(__file__).parents[2]))
from tests.simulated_gpus import SimulatedGpus, simulated_gpus

TOKENIZER = model_id("smollm2-135m")


@dataclass(frozen=True)
class Mark:
    """The counts when a pass begins."""

    kernels: int
    reads: int
    host_seconds: float
    serial_seconds: float
    tokens: int


class TimedGpus(SimulatedGpus):
    """Its clock stands still during operations, which a real GPU would do while the host goes on."""

    def __init__(self) -> None:
        super().__init__()
        self.marks: list[Mark] = []
        self._simulating = 0.0
        self._serial = 0.0
        self.idle_since: float | None = None

    def clock(self) -> float:
        return time.thread_time() - self._simulating

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        now = self.clock()
        reads = len(self.reads)
        if getattr(function, "__name__", "") == "embedding":
            self._serial += now - (self.idle_since or now)
            self.idle_since = None
            self.marks.append(Mark(len(self.kernels), reads, now, self._serial, args[0].numel()))
        result = super().__torch_function__(function, types, args, kwargs)
        if len(self.reads) > reads and self.idle_since is None:  # the GPU has run dry, until the next pass
            self.idle_since = now
        self._simulating += self.clock() - now
        return result


def narrow_8b() -> LlamaForCausalLM:
    config = LlamaConfig(
        vocab_size=128256,
        hidden_size=16,
        intermediate_size=16,
        num_hidden_layers=32,
        num_attention_heads=2,
        num_key_value_heads=1,
        max_position_embeddings=8192,
    )
    torch.manual_seed(0)
    return LlamaForCausalLM(config).bfloat16()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--dataset", default="nq")
    parser.add_argument("--questions", type=int, default=120)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        settings = {"dataset": options.dataset, "model": TOKENIZER}
        questions = written_out(Work(options.questions), settings, Path(scratch) / "questions.jsonl")
        network = narrow_8b()
        tokenizer = AutoTokenizer.from_pretrained(TOKENIZER)
        with simulated_gpus(TimedGpus()) as gpus:
            model = interp.load_model(network.to("cuda:0"), tokenizer)
            interp.probe(questions, model, limit=1, out=Path(scratch) / "imports", progress=False)
            gpus.marks.clear()
            began = gpus.clock()
            run = interp.probe(questions, model, limit=options.questions, out=Path(scratch) / "run", progress=False)
            ended = gpus.clock()
        report(gpus.marks, len(run.probes), began, gpus.idle_since, ended)


def report(marks: list[Mark], probes: int, began: float, last_read: float, ended: float) -> None:
    if len(marks) < 3:
        sys.exit("There was no full batch. Give more --questions.")
    tokens = sum(mark.tokens for mark in marks) / probes
    print(f"{probes} probes in {len(marks)} passes, with {tokens:.0f} tokens fed for each.")
    print("For each probe in a full batch: the mean, and the range over the batches.")
    rows = {"operator calls": "kernels", "reads to the host": "reads", "serial host time, ms": "serial_seconds"}
    for label, name in rows.items():
        unit = 1000 if name.endswith("seconds") else 1
        each = [
            unit * (getattr(after, name) - getattr(before, name)) / (before.tokens / tokens)
            for before, after in pairwise(marks[1:])
        ]
        print(f"  {label:22}{sum(each) / len(each):8.2f}  ({min(each):.2f} to {max(each):.2f})")
    before = 1000 * (marks[0].host_seconds - began) / probes
    after = 1000 * (ended - last_read) / probes
    print(f"Also serial, in ms a probe: {before:.1f} before the first pass, and {after:.1f} after the last read.")


if __name__ == "__main__":
    main()
