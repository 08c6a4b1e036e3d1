"""Settings that cannot go together."""

from interp.core.errors import InterpError
from interp.data.methods.built_in import SELF_RAG
from interp.model.generation.connection import base_url
from interp.model.generation.decoder import GREEDY
from interp.model.generation.decoders import decoder_of
from interp.runs.settings import RunSettings


def require_compatible(settings: RunSettings, *, responses: bool) -> None:
    """`responses` says whether the run generates answers."""
    has_decoder = decoder_of(settings) is not GREEDY
    _require_steerable(settings)
    is_the_users = not isinstance(settings.decoder, str)  # which may sample by itself
    if settings.samples > 1 and not (settings.temperature or is_the_users):
        raise InterpError("--samples would repeat one greedy response. Give a --temperature above 0, such as 0.7.")
    if settings.server:
        base_url(settings.server)
        if settings.interventions:
            raise InterpError("Interventions need local weights. Leave out --server.")
        if has_decoder:
            raise InterpError("A decoder reads the logits of local weights. Leave out --server.")
    if SELF_RAG.method in settings.method:
        if settings.server:
            raise InterpError("self-rag reads its reflection tokens' logits from local weights. Leave out --server.")
        if not responses:
            raise InterpError("self-rag has a prompt for each passage, and none to probe. Run it with `interp eval`.")
        if settings.block_passage:
            raise InterpError("self-rag answers from one passage at a time. Leave out --block-passage.")
        if settings.interventions.places:
            raise InterpError("self-rag's prompts have no spans. Intervene at all positions, or give another --method.")
        if settings.temperature:
            raise InterpError("self-rag chooses among its greedy answers by itself. Leave out --temperature.")
        if has_decoder:
            raise InterpError(
                "self-rag chooses among its greedy answers by itself. Leave out --decoder and --contrast."
            )


def _require_steerable(settings: RunSettings) -> None:
    if not settings.steer:
        if settings.gate or settings.random_heads is not None:
            raise InterpError("--gate and --random-heads change how a steering acts. Give one with --steer DIR.")
        return
    if settings.server:
        raise InterpError("A steering scales the heads of local weights. Leave out --server.")
    if settings.adapter:
        raise InterpError("A steering is fitted to the model without an adapter. Give either --steer or --adapter.")
    if SELF_RAG.method in settings.method:
        raise InterpError("self-rag chooses among its unsteered answers by itself. Leave out --steer.")
