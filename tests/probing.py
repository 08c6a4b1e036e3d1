"""The scores of raw token ids, without a data set or a run folder."""

from types import SimpleNamespace

from interp.model.lens import Lens


def scores_of(model, prober, job):
    """By the request's index, and then by the target's name."""
    lens = Lens(model.network, model.family)
    return {
        index: {
            name: SimpleNamespace(
                logprobs=recorded.logprobs.numpy(),
                attention=recorded.span_attention.numpy(),
                attention_entropy=recorded.attention_entropy.numpy(),
                pks=lens.pks(recorded.pre_ffn, recorded.post_ffn).numpy(),
            )
            for name, recorded in probed.recorded.items()
        }
        for index, probed in prober.run(job)
    }
