"""Settings that cannot go together."""

from interp.errors import InterpError
from interp.generation.connection import base_url
from interp.generation.decoder import GREEDY, resolved_decoder
from interp.methods.built_in import SELF_RAG
from interp.settings import Settings


def require_compatible(settings: Settings, *, responses: bool) -> None:
    """`responses` says whether the run generates answers."""
    has_decoder = resolved_decoder(settings.decoder) is not GREEDY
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
        if has_decoder:
            raise InterpError("self-rag chooses among its greedy answers by itself. Leave out --decoder.")
