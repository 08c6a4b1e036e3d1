"""Time interp's ablations against a plain loop of forward passes over the same masks, and learned attention.

python analyses/benchmarks/citations.py [--questions N] [--top-k N] [--dtype NAME]
"""

import argparse
import statistics
import time

import numpy as np
import torch

import interp
from interp.citations.attribution import AttributionTask, Attributor
from interp.citations.sources import Sources, Statements
from interp.citations.weights import BUNDLED_WEIGHTS
from interp.data.methods.built_in import last_stage
from interp.data.methods.prompting import stage_prompt
from interp.data.prompts.templates import Templates
from interp.runs.engine.analysis import RowKey
from interp.runs.settings import RunSettings

MASKS = 64
TOLERANCE = {"float32": 0.01, "bfloat16": 2.0}  # nats, of a whole statement


def responses(model: interp.Model, attributor: Attributor, options: argparse.Namespace) -> list[AttributionTask]:
    """The model's own, to questions that its learned attention has not seen."""
    settings = {"limit": options.questions, "top_k": options.top_k, "exclude": BUNDLED_WEIGHTS}
    run = interp.cite("nq", model, substitutes="lexical", progress=False, **settings)
    found = []
    for row in (
        run.statements().drop_duplicates("example_id").merge(run.contexts[["example_id", "passages"]]).itertuples()
    ):
        passages = [interp.Passage(one["title"], one["text"]) for one in row.passages]
        prompt, closed_book = (
            stage_prompt(Templates(), last_stage("ralm"), row.question, shown, {}) for shown in (passages, ())
        )
        key = RowKey("citations", row.example_id, "clean", "ralm", "response")
        statements = Statements.of(row.response, attributor.encoder, prompt.cue)
        found.append(AttributionTask(key, statements, Sources.of(passages, "sentence"), prompt, closed_book))
    return found


@torch.inference_mode()
def plain_loop(model: interp.Model, attributor: Attributor, cited: AttributionTask) -> np.ndarray:
    """One pass of transformers for each mask. It computes no logits but the response's."""
    target = list(cited.statements.ids)
    found = []
    for mask in attributor.masks(cited, MASKS, "to fit on"):
        ids = [*attributor.encoder.encode(cited.prompt_with(mask), locate=False).ids, *target[:-1]]
        inputs = torch.tensor([ids], device=model.network.device)
        logits = model.network(inputs, use_cache=False, logits_to_keep=len(target)).logits[0]
        found.append(logits.float().log_softmax(-1)[range(len(target)), target].cpu().numpy())
    return cited.by_statement(np.array(found))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--questions", type=int, default=3)
    parser.add_argument("--top-k", type=int, default=2)
    parser.add_argument("--dtype", default="float32", choices=list(TOLERANCE))
    options = parser.parse_args()
    model = interp.load_model("smollm2-360m", dtype=options.dtype)
    attributor = Attributor(model, RunSettings(), interp.CitationWeights(BUNDLED_WEIGHTS))
    ways = {
        "plain loop": lambda cited: plain_loop(model, attributor, cited),
        "ablations": lambda cited: attributor.logprobs(cited, attributor.masks(cited, MASKS, "to fit on")),
        "learned attention": lambda cited: attributor.cite(cited, "learned-attention"),
    }
    seconds: dict[str, list[float]] = {way: [] for way in ways}
    for cited in responses(model, attributor, options):
        values = {}
        for way, work in ways.items():
            started = time.perf_counter()
            values[way] = work(cited)
            seconds[way].append(time.perf_counter() - started)
        difference = np.abs(values["plain loop"] - values["ablations"]).max()
        times = ", ".join(f"{way} {found[-1]:.2f} s" for way, found in seconds.items())
        print(f"{len(cited.sources)} sources: {times}; they differ by {difference:.1e}", flush=True)
        if not difference <= TOLERANCE[options.dtype]:
            raise SystemExit("The ablations do not give the plain loop's values.")
    for slower, faster in (("plain loop", "ablations"), ("ablations", "learned attention")):
        ratios = np.divide(seconds[slower], seconds[faster])
        print(f"{slower} over {faster}: {statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})")


if __name__ == "__main__":
    main()
