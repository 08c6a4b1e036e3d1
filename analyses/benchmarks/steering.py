"""Time plain, steered and contrast generation on the same questions, in turn, with the model loaded.

python analyses/benchmarks/steering.py STEERING DATASET [QUESTIONS] [DTYPE]
"""

import statistics
import sys

import interp

REPEATS = 3


def main(folder: str, dataset: str, questions: str = "32", dtype: str = "auto") -> None:
    steering = interp.Steering(folder)
    model = interp.load_model(steering.base_model, dtype=dtype)
    common = {"limit": int(questions), "condition": "clean", "exclude": steering, "progress": False}
    ways = {"plain": {}, "heads": {"steer": steering}, "contrast 0.5": {"contrast": 0.5}}
    seconds: dict[str, list[float]] = {way: [] for way in ways}
    tokens = {}
    for _ in range(REPEATS):
        for way, settings in ways.items():
            costs = interp.evaluate(dataset, model, **common, **settings).costs.query("stage == 'answer'")
            seconds[way].append(costs["seconds"].sum())
            tokens[way] = costs["new_tokens"].sum()
    for way, found in seconds.items():
        median = statistics.median(found)
        ratio = median / statistics.median(seconds["plain"])
        print(f"{way}: {median:.1f} s ({min(found):.1f} to {max(found):.1f}), {tokens[way]} tokens, ratio {ratio:.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
