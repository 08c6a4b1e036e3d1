"""The second half of a fit: really generating under each setting, on questions that had no part in the ranking."""

from collections.abc import Callable, Sequence
from itertools import product

import pandas as pd

from interp.core import progress
from interp.model.generation.local import LocalGenerator
from interp.model.loaded import Model
from interp.steering.choice import Candidate
from interp.steering.questions import PlainRun

_ROWS_IN_A_BATCH = 256  # the settings of one prompt are its rows, and share its reading
_KEY = ["example_id", "method", "condition"]


def tried(
    model: Model, runs: Sequence[PlainRun], candidates: Sequence[Candidate], batch_size: int | None
) -> pd.DataFrame:
    """Score each candidate as `interp eval` would.

    Returns:
        One row for each `candidate`, by its index, and each response in each cell. It has the steered `value`, the
        `plain` one, and the question's closed-book `confidence`.
    """
    generator = LocalGenerator(model, batch_size or _ROWS_IN_A_BATCH)
    frames = []
    with progress.task("Trying settings", len(candidates) * sum(len(run.for_choosing) for run in runs)) as advance:
        for run in (run for run in runs if run.for_choosing):
            plain = run.run._outcomes[[*_KEY, "cell", "value"]].rename(columns={"value": "plain"})
            plain["confidence"] = plain["example_id"].map(run.confidences)
            for index, responses in _responses(generator, run, candidates, advance).groupby("candidate"):
                outcomes = run.run._outcomes_of(responses.drop(columns="candidate"))
                frames.append(outcomes.merge(plain).assign(candidate=index))
    return pd.concat(frames, ignore_index=True)


def _responses(
    generator: LocalGenerator, run: PlainRun, candidates: Sequence[Candidate], advance: Callable[[int], object]
) -> pd.DataFrame:
    rows = []
    for decoding in dict.fromkeys(asked.decoding for asked in run.for_choosing):
        encoded = [
            (one, run.encoder.encode(one.text, locate=False)) for one in run.for_choosing if one.decoding == decoding
        ]
        pairs = list(product(encoded, range(len(candidates))))
        prompts = [prompt.steered_by(candidates[index].factors) for (_, prompt), index in pairs]
        for arrived in generator.generate(prompts, decoding):
            for place, done in arrived.items():
                (asked, _), index = pairs[place]
                key = asked.stage.key(asked.context.example_id, asked.context.condition)
                rows.append([index, *key, done.text, done.finish_reason])
            advance(len(arrived))
    return pd.DataFrame(rows, columns=["candidate", *_KEY, "stage", "text", "finish_reason"])
