"""Print a seeded sample of substitutes to label, and the share that the stored labels accept.

    python analyses/substitutes.py nq semantic

The labels are model-made, and hold for today's substitutes only: after a change to them, label a new sample.
"""

import json
import sys
from dataclasses import replace
from pathlib import Path

from interp.core.matching import Matcher
from interp.core.statistics import share
from interp.data.conditions.substitutes import Substitutes
from interp.data.dataset import load_dataset
from interp.runs.settings import RunSettings

SAMPLE = 100


def main(name: str, comparison: str) -> None:
    dataset = load_dataset(name, RunSettings())
    dataset = replace(dataset, examples=[replace(example, substitute=None) for example in dataset.examples])
    substitutes = Substitutes(dataset.examples, seed=0, comparison=comparison)
    supported = [
        example
        for example in dataset.with_passages(dataset.shuffled(seed=0))
        if any(passage.holds(Matcher(example.answers)) for passage in example.passages)
    ]
    labels = json.loads(Path(__file__).with_name("substitute_labels.json").read_text())[name]
    edits = [(example, substitutes.choose(example)) for example in supported]
    sample = [(example, chosen) for example, chosen in edits[labels["start"] :] if chosen][:SAMPLE]
    for example, chosen in sample:
        print(example.id, example.question, " | ".join(example.answers[:3]), chosen, sep="\t")
    print("with a substitute:", share([bool(chosen) for _, chosen in edits]))
    print("accepted:", share([example.id not in labels["rejected"][comparison] for example, _ in sample]))


if __name__ == "__main__":
    main(*sys.argv[1:])
