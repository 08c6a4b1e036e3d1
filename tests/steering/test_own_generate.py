"""`with model.steer(...)` around the user's own calls."""

import pytest
import torch

import interp
from interp import InterpError
from interp.model.network import hooks_on
from tests import tiny
from tests.model.generation.test_local import PROMPTS
from tests.steered import greedy_ids, hooked, steering_for

pytestmark = pytest.mark.usefixtures("bare_pages")
IDS = list(PROMPTS[9].ids)
GREEDY = {"max_new_tokens": 6, "min_new_tokens": 6, "do_sample": False, "pad_token_id": 0}


@pytest.fixture
def steering(model, tmp_path):
    return steering_for(model, tmp_path / "steering")


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"use_cache": False},
        {"cache_implementation": "static"},
        {"prefill_chunk_size": 7},
        {"prompt_lookup_num_tokens": 3},
    ],
    ids=lambda options: next(iter(options), "plain"),
)
def test_generate_is_steered_from_the_prompts_end(model, steering, options):
    ids = IDS + IDS[:5]  # so that a look-up finds tokens to propose
    with model.steer(steering):
        found = model.network.generate(torch.tensor([ids]), **GREEDY, **options)[0, len(ids) :].tolist()
    assert found == greedy_ids(model.network, ids, 6)
    assert found != greedy_ids(model.network, ids, 6, ())


def test_a_padded_batch_embeddings_and_a_cached_start(model, steering):
    network, rows = model.network, [IDS, IDS[8:]]
    inputs = {"input_ids": torch.tensor([IDS, [0] * 8 + IDS[8:]])}
    inputs["attention_mask"] = torch.tensor([[1] * len(IDS), [0] * 8 + [1] * (len(IDS) - 8)])
    with torch.no_grad():
        cache = network(torch.tensor([IDS[:10]])).past_key_values
    with model.steer(steering.path):
        batch = network.generate(**inputs, **GREEDY)[:, -6:].tolist()
        embedded = network.generate(inputs_embeds=network.model.embed_tokens(torch.tensor([IDS])), **GREEDY).tolist()
        resumed = network.generate(torch.tensor([IDS]), past_key_values=cache, **GREEDY)[:, -6:].tolist()
    assert batch == [greedy_ids(network, row, 6) for row in rows]
    assert embedded == resumed == batch[:1]


def test_a_cache_that_is_continued_with_the_new_ids_alone(model, steering):
    network = model.network
    with torch.no_grad():
        cache = network(torch.tensor([IDS[:10]])).past_key_values
    whole = torch.ones(1, len(IDS), dtype=torch.long)
    with model.steer(steering.path):
        written = network.generate(torch.tensor([IDS[10:]]), attention_mask=whole, past_key_values=cache, **GREEDY)
    assert written[0, -6:].tolist() == greedy_ids(network, IDS, 6)


def test_a_plain_call_is_steered_at_its_last_position(model, steering):
    with model.steer(steering), torch.no_grad():
        found = model.network(torch.tensor([IDS])).logits
    torch.testing.assert_close(found, hooked(model.network, len(IDS) - 1)(torch.tensor([IDS])).logits)


def test_interps_own_calls_in_the_block_record_it_and_are_steered_once(model, steering):
    settings = {"limit": 2, "top_k": 2, "max_new_tokens": 4, "probes": True, "progress": False}
    with model.steer(steering, random_heads=3):
        inside = interp.evaluate("demo", model, **settings)
    outside = interp.evaluate("demo", model, steer=steering, random_heads=3, **settings)
    assert inside.manifest["steering"] == outside.manifest["steering"]
    assert inside.manifest["model"]["hooks"] == []
    assert inside.responses["text"].equals(outside.responses["text"])
    assert inside.probes["margin"].equals(outside.probes["margin"])


def test_what_cannot_be_steered_is_refused_and_nothing_is_left_behind(model, steering, tmp_path):
    def in_the_block(call):
        with model.steer(steering):
            call()

    for call, message in [
        (lambda: model.network.generate_batch([IDS]), "Use generate"),
        (lambda: in_the_block(print), "being steered already"),
        (lambda: interp.probe("demo", model, steer=steering), "outside"),
        (lambda: interp.fit_steering("demo", model, out=tmp_path / "new"), "outside"),
    ]:
        with pytest.raises(InterpError, match=message):
            in_the_block(call)
    modules = list(model.network.modules())
    assert not any(module._forward_pre_hooks or "generate" in vars(module) for module in modules)
    assert hooks_on(model.network, forwards=True) == []


def test_another_model_is_refused(steering):
    other = interp.load_model(tiny.network(seed=1), tiny.tokenizer())
    with pytest.raises(InterpError, match="other weights"), other.steer(steering):
        pass
