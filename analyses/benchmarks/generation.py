"""Time few-shot generation: interp's runner, left-padded `generate`, and `generate_batch`.

python analyses/benchmarks/generation.py [MODEL]
"""

import statistics
import sys
import time
from collections.abc import Callable

import torch
from transformers import ContinuousBatchingConfig, GenerationConfig

import interp
from interp.data.methods.built_in import BANKS
from interp.data.methods.prompting import demonstration, stage_prompt
from interp.data.prompts.tokens import Prompt, PromptEncoder
from interp.model.generation import Decoding
from interp.model.generation.local import LocalGenerator
from interp.runs.engine.plan import make_plan
from interp.runs.settings import RunSettings

PROMPTS, NEW_TOKENS, REPEATS = 12, 48, 3
STANDPOINT = (
    "two of the documents bear on the question, and they state the same thing. The others are about other subjects."
)


def few_shot_prompts(model: interp.Model) -> list[Prompt]:
    """IDEAL-RAG's `external` prompts for demo, with a fixed text as each demonstration's standpoint."""
    plan = make_plan(
        "demo", RunSettings(method=("ideal-rag",), condition=("clean",), limit=PROMPTS), with_baselines=False
    )
    stage, encoder = BANKS["external"], PromptEncoder(model.tokenizer)
    shown = [demonstration(plan.templates, stage, seed, {}, STANDPOINT) for seed in plan.seeds.questions]
    return [
        encoder.encode(stage_prompt(plan.templates, stage, c.question, c.passages, {}, shown)) for c in plan.contexts
    ]


def runners(model: interp.Model, prompts: list[Prompt]) -> dict[str, Callable[[], list[str]]]:
    """No end token, so that all three write the same number of tokens."""
    network, width = model.network, max(len(prompt.ids) for prompt in prompts)
    network.generation_config = GenerationConfig(do_sample=False, max_new_tokens=NEW_TOKENS, pad_token_id=0)

    def spelt(rows: list[list[int]]) -> list[str]:
        return [
            model.tokenizer.decode(row, skip_special_tokens=True, clean_up_tokenization_spaces=False).strip()
            for row in rows
        ]

    def ours() -> list[str]:
        arrivals = LocalGenerator(model, PROMPTS).generate(prompts, Decoding(NEW_TOKENS, ()))
        done = {index: completion.text for arrived in arrivals for index, completion in arrived.items()}
        return [done[index] for index in range(len(prompts))]

    def left_padded() -> list[str]:
        ids = torch.tensor([[0] * (width - len(p.ids)) + list(p.ids) for p in prompts], device=network.device)
        mask = torch.tensor([[0] * (width - len(p.ids)) + [1] * len(p.ids) for p in prompts], device=network.device)
        with torch.inference_mode():
            return spelt(network.generate(ids, attention_mask=mask)[:, width:].tolist())

    def continuous() -> list[str]:
        results = network.generate_batch(
            [list(prompt.ids) for prompt in prompts],
            GenerationConfig(do_sample=False, max_new_tokens=NEW_TOKENS, eos_token_id=-1),
            ContinuousBatchingConfig(page_size=32, num_blocks=512, max_batch_tokens=512),
        )
        return spelt([result.generated_tokens for result in results.values()])

    return {"left-padded generate": left_padded, "generate_batch": continuous, "interp": ours}


def main(name: str = "smollm2-135m") -> None:
    model = interp.load_model(name)
    prompts = few_shot_prompts(model)
    print(
        f"{model}: {PROMPTS} prompts of {statistics.mean(len(p.ids) for p in prompts):.0f} tokens, "
        f"{prompts[0].shared} shared"
    )
    seconds: dict[str, list[float]] = {}
    texts = {}
    for _ in range(REPEATS):
        for label, run in runners(model, prompts).items():
            started = time.perf_counter()
            texts[label] = run()
            seconds.setdefault(label, []).append(time.perf_counter() - started)
    for label, times in seconds.items():
        ratio = statistics.median(seconds["left-padded generate"]) / statistics.median(times)
        same = sum(a == b for a, b in zip(texts[label], texts["left-padded generate"], strict=True))
        print(
            f"{label:22}{statistics.median(times):6.1f} s ({min(times):.1f} to {max(times):.1f})  {ratio:.2f}x  "
            f"same text: {same}/{PROMPTS}"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
