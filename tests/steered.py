"""Steerings that are written down and not fitted, and steering the slow, plain way."""

import copy
import re

import torch

import interp
from interp.core.fitted import question_key
from interp.model.steering import write_steering
from tests.oracle import body_of, child

FACTORS = ((0, 1, 0.0), (1, 0, 2.5), (1, 3, -1.0), (2, 2, 0.0))
GATED = ((0, 0, 0.0), (1, 2, 3.0))


def steering_for(model, folder, factors=FACTORS, *, threshold=0.5, toward="memory", questions=()):
    def listed(scaled):
        return [dict(zip(("layer", "head", "factor"), one, strict=True)) for one in scaled]

    gated = {"threshold": threshold, "heads": listed(GATED)} if toward == "memory" else None
    training = {"recipe": "", "heads_in_a_layer": model.head_count, "counts": {}, "relations": {}, "trials": []}
    training["questions"] = [question_key(question) for question in questions]
    chosen = {"toward": toward, "heads": listed(factors), "gated": gated}
    write_steering(folder, chosen, {"model": model.describe(), "data": []}, training)
    return interp.Steering(folder)


def hooked(network, first, factors=FACTORS):
    """A copy whose heads are scaled from position `first` on, in whole passes without a cache. No interp code."""
    network = copy.deepcopy(network)
    body = body_of(network)
    heads = network.config.get_text_config().num_attention_heads

    def scaling(head, factor):
        def hook(_, inputs):
            by_head = inputs[0].clone().unflatten(-1, (heads, -1))
            by_head[:, first:, head] *= factor
            return by_head.flatten(-2)

        return hook

    for layer, head, factor in factors:
        attention = child(
            child(body, "layers", "h", "blocks")[layer], "self_attn", "attn", "attention", "self_attention"
        )
        child(attention, "o_proj", "c_proj", "dense", "out_proj").register_forward_pre_hook(scaling(head, factor))
    return network


def greedy_ids(network, prompt_ids, count, factors=FACTORS, ends=()):
    ids = [int(id_) for id_ in prompt_ids]
    steered = hooked(network, len(ids) - 1, factors)
    for _ in range(count):
        with torch.no_grad():
            token = int(steered(torch.tensor([ids], device=network.device), use_cache=False).logits[0, -1].argmax())
        if token in ends:
            break
        ids.append(token)
    return ids[len(prompt_ids) :]


def greedy_text(model, prompt_ids, count, factors=FACTORS):
    ids = greedy_ids(model.network, prompt_ids, count, factors, ends=(1, 3))
    return model.tokenizer.decode(ids, skip_special_tokens=True, clean_up_tokenization_spaces=False).strip()


def half_known(model, count=24, max_new_tokens=6):
    """Questions of four relations. Every second one has an answer that this random model really writes closed-book."""
    asked = [
        {"id": str(n), "question": f"Where is place {n}?", "answers": ["Oslo"], "passages": ["No."]}
        for n in range(4 * count)
    ]
    settings = {"condition": "closed-book", "limit": "all", "max_new_tokens": max_new_tokens, "progress": False}
    texts = interp.evaluate(asked, model, **settings).answers().query("condition == 'closed-book'")
    texts = texts.set_index("example_id")["conclusion"]
    rows = []
    for row in asked:
        written = [word for word in texts[row["id"]].split() if re.fullmatch("[A-Za-z]{6,}", word)]
        if written and len(rows) < count:
            answer = "Oslo" if len(rows) % 2 else written[0]
            passages = [f"That is {answer}."]
            rows.append(row | {"answers": [answer], "substitute": "Lyon", "passages": passages})
            rows[-1]["relation"] = f"kind {len(rows) // 2 % 4}"
    assert len(rows) == count
    return rows
