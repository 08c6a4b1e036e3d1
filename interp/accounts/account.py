"""`Account`: the model's choice between two tokens, split into what each part of the model added."""

from dataclasses import dataclass

from jaxtyping import Float, Int
from torch import Tensor


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Account:
    """The logit difference at the deciding token, split exactly. `Capture.account` is one.

    The deciding token is the first at which the gold answer and the substitute differ. Every term is in logits.
    A positive one favours the gold answer, and a negative one the substitute:

        logit_difference = embedding + bias + ffn.sum() + heads.sum() + unexplained
        heads = heads_from_mentions.sum(0) + heads_from_passages.sum(0) + heads_from_question + heads_from_rest

    A hybrid also has `recurrent`. Where one of its layers lacks a part, that part's terms are NaN: take `nansum`.

    Terms are direct effects, with each norm's scale held at its value in this pass. Tensors are on the CPU.

    Attributes:
        prompt_ids: All the token ids before the deciding token.
        gold_id: The gold answer's deciding token.
        substitute_id: The substitute's deciding token.
        logit_difference: The gold token's logit minus the substitute's, before any soft cap.
        gold_logprob: The log-probability of the gold token, in nats.
        substitute_logprob: The log-probability of the substitute's token, in nats.
        embedding: The term of the last token's embedding.
        bias: The term of the biases of the attention's output projections, the final norm and the output head.
        unexplained: What rounding leaves over. In float32 it is below 1e-3.
        ffn: Each FFN's term, as `[layer]`.
        recurrent: The term of what a hybrid's layers have in place of attention, as `[layer]`. None in other models.
        heads: Each head's term, as `[layer, head]`.
        heads_from_mentions: What each head read from the answer's mentions in each passage, as
            `[passage, layer, head]`. In false passages the substitute's mentions count too.
        heads_from_passages: What it read from the rest of each passage, as `[passage, layer, head]`.
        heads_from_question: What it read from the question, as `[layer, head]`.
        heads_from_rest: What it read from all else: the instruction, the frame, earlier stages and the reply so far.
        head_effects: The estimated change in the logit difference if a head is silenced at this position, through
            all later layers, as `[layer, head]`.
        silenced_heads: The layer and the head of each of the largest estimates, as `[rank, 2]`.
        silenced_effects: The change when each of those was really silenced, as `[rank]`.
        lens_pre_ffn: The logit lens's difference between the two tokens before each FFN, as `[layer]`.
        lens_post_ffn: The same after each FFN.
        gold_rank_pre_ffn: The gold token's rank in that lens before each FFN, as `[layer]`. The likeliest has rank 1.
        gold_rank_post_ffn: The same after each FFN.
        substitute_rank_pre_ffn: The rank of the substitute's token before each FFN.
        substitute_rank_post_ffn: The same after each FFN.
    """

    prompt_ids: list[int]
    gold_id: int
    substitute_id: int
    logit_difference: float
    gold_logprob: float
    substitute_logprob: float
    embedding: float
    bias: float
    unexplained: float
    ffn: Float[Tensor, " layer"]
    recurrent: Float[Tensor, " layer"] | None = None
    heads: Float[Tensor, "layer head"]
    heads_from_mentions: Float[Tensor, "passage layer head"]
    heads_from_passages: Float[Tensor, "passage layer head"]
    heads_from_question: Float[Tensor, "layer head"]
    heads_from_rest: Float[Tensor, "layer head"]
    head_effects: Float[Tensor, "layer head"]
    silenced_heads: Int[Tensor, "rank 2"]
    silenced_effects: Float[Tensor, " rank"]
    lens_pre_ffn: Float[Tensor, " layer"]
    lens_post_ffn: Float[Tensor, " layer"]
    gold_rank_pre_ffn: Int[Tensor, " layer"]
    gold_rank_post_ffn: Int[Tensor, " layer"]
    substitute_rank_pre_ffn: Int[Tensor, " layer"]
    substitute_rank_post_ffn: Int[Tensor, " layer"]

    def __repr__(self) -> str:
        terms = f"heads {self.heads.nansum():+.2f}, FFNs {self.ffn.nansum():+.2f}, embedding {self.embedding:+.2f}"
        if self.recurrent is not None:
            terms += f", recurrent mixers {self.recurrent.nansum():+.2f}"
        return f"Account(logit difference {self.logit_difference:+.2f}: {terms}, bias {self.bias:+.2f})"
