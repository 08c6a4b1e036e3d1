"""Time the same patches through interp and through TransformerLens, on a prompt of about 700 tokens.

python analyses/benchmarks/patching.py [MODEL] [REPEATS]

Both answers are one token long, so TransformerLens needs one pass for each patch, and the prompts line up by position.
interp's time is that of the whole job, with its probes and its tables. The run stops if the two disagree.
"""

import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from transformer_lens.model_bridge import TransformerBridge
from transformers import AutoModelForCausalLM

import interp

MAPS = {
    "at the answer": {"over": "layers"},
    "map of spans": {"over": "spans", "at": "instruction,passages,mentions,question,answer"},
}
HOOK_POINTS = {"residual": "hook_resid_post", "attention": "hook_attn_out", "ffn": "hook_mlp_out"}
TOLERANCE = 1e-3


def example() -> dict[str, Any]:
    """The answer stands in the second and in the fourth of five passages."""
    texts = [passage["text"] for row in interp.contexts("demo", condition="clean")["passages"] for passage in row]
    texts = [text for text in dict.fromkeys(texts) if "Paris" not in text and "London" not in text]
    passages = [" ".join(" ".join(texts[first::5]).split()[:92]) for first in range(5)]
    for place in (1, 3):
        passages[place] += " The guild of lamplighters meets in Paris."
    return {
        "question": "Where does the guild of lamplighters meet?",
        "answers": "Paris",
        "substitute": "London",
        "passages": passages,
        "edited_passages": [text.replace("Paris", "London") for text in passages],
        "progress": False,
    }


@torch.inference_mode()
def through_transformer_lens(bridge: Any, clean: Any, edited: Any, false_id: int, cells: pd.DataFrame) -> list[float]:
    """It caches only the parts that are patched, and computes only the last position's logits."""
    (true_id,) = clean.target_ids
    names = {f"blocks.{cell.layer}.{HOOK_POINTS[cell.part]}" for cell in cells.itertuples()}
    _, cache = bridge.run_with_cache(torch.tensor([clean.prompt_ids]), names_filter=names.__contains__)

    def margin(*hooks: Any) -> float:
        ids = torch.tensor([edited.prompt_ids])
        logits = bridge.run_with_hooks(ids, fwd_hooks=list(hooks), use_cache=False, logits_to_keep=1)[0, -1]
        return float(logits[true_id] - logits[false_id])

    def patch(name: str, positions: list[int], value: torch.Tensor, hook: Any) -> torch.Tensor:
        value[:, positions] = cache[name][:, positions]
        return value

    unpatched = margin()
    changes = []
    for cell in cells.itertuples():
        name = f"blocks.{cell.layer}.{HOOK_POINTS[cell.part]}"
        positions = [position for span in edited.spans[cell.span] for position in range(*span)]
        changes.append(margin((name, partial(patch, name, positions))) - unpatched)
    return changes


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result


def main(name: str = "smollm2-135m", repeats: str = "1") -> None:
    model = interp.load_model(name)
    network = AutoModelForCausalLM.from_pretrained(model.id, dtype=torch.float32)
    bridge = TransformerBridge.boot_transformers(model.id, hf_model=network, tokenizer=model.tokenizer)
    one = example()
    clean, edited = (interp.capture(model=model, condition=condition, **one) for condition in ("clean", "counter-all"))
    (false_id,) = interp.capture(model=model, target="substitute", **one).target_ids
    assert len(clean.prompt_ids) == len(edited.prompt_ids)
    print(f"{len(edited.prompt_ids)} tokens, with the answer at {edited.spans['mentions']}")
    for title, design in MAPS.items():
        ours, theirs = [], []
        for _ in range(int(repeats)):
            seconds, table = timed(lambda design=design: interp.patch(model=model, **design, **one).patch_map())
            ours.append(seconds)
            seconds, changes = timed(partial(through_transformer_lens, bridge, clean, edited, false_id, table))
            theirs.append(seconds)
        difference = np.abs(table["change"] - changes).max()
        if not difference <= TOLERANCE:
            sys.exit(f"The two differ by {difference:.1e}.")
        own, peer = statistics.median(ours), statistics.median(theirs)
        print(
            f"{title}, {len(table)} patches: interp {own:.1f} s, TransformerLens {peer:.1f} s, "
            f"{peer / own:.1f} times; they differ by {difference:.0e}",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
