"""Time an account with its head effects against a probe of the same prompts, in turn, with the model loaded.

python analyses/benchmarks/account.py [MODEL] [DATASET] [QUESTIONS]
"""

import statistics
import sys
import time

import interp

REPEATS = 3


def main(name: str = "smollm2-135m", dataset: str = "demo", questions: str = "6") -> None:
    model = interp.load_model(name)
    # The target `gold` generates nothing, so that only the passes are compared.
    settings = {"limit": int(questions), "condition": "counter-all", "target": "gold", "progress": False}
    seconds: dict[str, list[float]] = {"probe": [], "account": []}
    for _ in range(REPEATS + 1):
        for way, found in seconds.items():
            started = time.perf_counter()
            getattr(interp, way)(dataset, model, **settings)
            found.append(time.perf_counter() - started)
    medians = {way: statistics.median(found[1:]) for way, found in seconds.items()}  # the first round imports
    for way, (_, *found) in seconds.items():
        print(f"{way}: {medians[way]:.1f} s ({min(found):.1f} to {max(found):.1f})")
    print(f"ratio: {medians['account'] / medians['probe']:.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
