"""How fast this machine probes and generates, and how long the whole job would take."""

import time
from collections.abc import Iterable, Iterator, Sequence

from interp.app.doctor.findings import Finding
from interp.data.prompts.tokens import Prompt
from interp.model.generation import Decoding
from interp.model.generation.local import LocalGenerator
from interp.model.loaded import Model
from interp.runs.engine.analysis import Row

SECONDS_OF_PROBING = 15.0
_NEW_TOKENS = 8


def until_time_is_up(jobs: Iterable[object]) -> Iterator[object]:
    """Only whole jobs are timed. Those that have been handed out are finished."""
    began = time.perf_counter()
    for job in jobs:
        yield job
        if time.perf_counter() - began > SECONDS_OF_PROBING:
            return


def probing_rate(rows: Iterable[Row], total: int) -> Finding:
    """`rows` are computed as they are taken. `total` is about how many the whole job has."""
    began = time.perf_counter()
    count = sum(1 for _ in rows)
    rate = count / (time.perf_counter() - began)
    text = (
        f"{60 * rate:,.0f} probes a minute, over {count:,}. The whole job has about {total:,}, and would take "
        f"{_duration(total / rate)} after its start-up."
    )
    return Finding("Rate", text, values={"probes_per_second": rate, "probes": total, "seconds": total / rate})


def generation(model: Model, prompts: Sequence[Prompt], batch_size: int | None) -> Finding:
    """A batch against its prompts alone. With fewer than 32 bits, a near tie may fall either way, which is no fault."""
    decoding = Decoding(_NEW_TOKENS, ())
    began = time.perf_counter()
    together = _texts(LocalGenerator(model, batch_size), prompts, decoding)
    seconds = time.perf_counter() - began
    alone = _texts(LocalGenerator(model, 1), prompts, decoding)
    equal = sum(together[index] == alone[index] for index in alone)
    text = f"In a batch, {equal} of {len(prompts)} responses of {_NEW_TOKENS} tokens are the same as alone."
    passed: bool | None = equal == len(prompts)
    if not passed and (model.network.dtype.itemsize < 4 or model.quantization):
        passed = None
        text += " Rounding can tip a near tie; --batch-size 1 or --dtype float32 prevents that."
    elif not passed:
        text += " Generate with --batch-size 1."
    text += f" The batch took {seconds:,.1f} s."
    return Finding("Generation", text, passed, {"equal": equal, "prompts": len(prompts), "seconds": seconds})


def _texts(generator: LocalGenerator, prompts: Sequence[Prompt], decoding: Decoding) -> dict[int, str]:
    return {index: done.text for arrived in generator.generate(prompts, decoding) for index, done in arrived.items()}


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} minutes" if seconds < 7200 else f"{seconds / 3600:,.1f} hours"
