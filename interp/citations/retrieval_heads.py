"""Finding the heads that look at the sentence which a statement comes from, in any model and without a fit.

The model reads a few invented responses whose sources are known. A head's margin is its attention on a statement's
source, minus its most on any other. A head that rests on an attention sink has a negative margin, and is left out.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

_SHARE_OF_HEADS = 0.05


@dataclass(frozen=True)
class Trial:
    question: str
    passages: tuple[str, ...]
    statements: dict[str, int]  # each with the place of its source, among all the passages' sentences

    @property
    def response(self) -> str:
        return " ".join(self.statements)


# Each passage opens with a short sentence, since sinks gather there.
TRIALS = (
    Trial(
        "What is known about the mill?",
        (
            "It was cold. The mill at Orrin ground barley until 1902. Its wheel is made of elm.",
            "See below. A flood swept away the miller's house. Today the building holds a pottery.",
        ),
        {
            "There is now a pottery in it.": 5,
            "Barley was milled there up to 1902.": 1,
            "Elm was used for the wheel.": 2,
        },
    ),
    Trial(
        "How do I use the kiln?",
        (
            "Welcome. Load the shelves from the bottom. A firing takes about nine hours. Wear gloves to open the lid.",
            "Read on. The key hangs behind the studio door. Members pay twelve crowns for each firing.",
        ),
        {
            "Firing lasts some nine hours.": 2,
            "It costs members twelve crowns.": 6,
            "You will find the key by the door.": 5,
        },
    ),
    Trial(
        "Who was Ada Fenn?",
        (
            "Little is left. Ada Fenn mapped the caves of Lorne. She was born in Tarbet, where her father sold wool.",
            "Times changed. Her maps were printed in Basel. A fall ended her career in 1911.",
        ),
        {"Her father was a wool merchant.": 2, "She stopped working after she fell in 1911.": 5},
    ),
    Trial(
        "What happened at the regatta?",
        (
            "Hello again. Fog delayed the start by an hour. The boat from Keel won by two lengths.",
            "That is life. One crew capsized near the lighthouse. The prize was a silver oar. Nobody was hurt.",
        ),
        {
            "The winners got an oar of silver.": 5,
            "Keel's boat came first.": 2,
            "The race began late because of fog.": 1,
        },
    ),
)


def head_weights(
    attention: Sequence[Float[np.ndarray, "statement source layer head"]],
) -> Float[np.ndarray, "layer head"]:
    """Equal weights, which sum to 1, on the twentieth of the heads with the best margins in the `TRIALS`."""
    margins = [
        on_sources[source] - np.delete(on_sources, source, 0).max(0)
        for trial, own in zip(TRIALS, attention, strict=True)
        for source, on_sources in zip(trial.statements.values(), own, strict=True)
    ]
    mean = np.mean(margins, 0, dtype=np.float64)
    best = np.argsort(-mean, axis=None, kind="stable")[: math.ceil(_SHARE_OF_HEADS * mean.size)]
    weights = np.zeros(mean.shape)
    weights.flat[best] = 1 / len(best)
    return weights
