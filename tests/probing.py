"""The scores of raw token ids, without a data set or a run folder."""

from dataclasses import replace
from types import SimpleNamespace


def scores_of(prober, job):
    """By the request's index, and then by the target's name."""
    job = [replace(request, with_pks=tuple(request.targets)) for request in job]
    return {
        index: {
            name: SimpleNamespace(
                logprobs=scores.logprobs,
                attention=scores.span_attention,
                attention_entropy=scores.attention_entropy,
                pks=scores.pks,
            )
            for name, scores in probed.scores.items()
        }
        for index, probed in prober.run(job)
    }
