"""An account's terms, sources, lens and effects against an independent float64 computation."""

import copy

import numpy as np
import pytest
import torch

import interp
from interp import InterpError
from interp.model.forward import batching
from tests import tiny
from tests.account_oracle import AccountOracle, dense
from tests.rows import assert_same_table
from tests.simulated_gpus import simulated_gpus, spread

pytestmark = pytest.mark.usefixtures("bare_pages")
PASSAGES = ["Bern is in Switzerland.", "The capital of France is Paris, and Paris is old.", "Paris has a metro."]
QUESTION = "What is the capital of France?"
ONE = {"question": QUESTION, "answers": ["Paris"], "substitute": "Lyon", "passages": PASSAGES}
QUICK = {"target": "gold", "progress": False}


def rows_of(network, **settings):
    run = interp.account(model=network, tokenizer=tiny.tokenizer(), **ONE | QUICK | settings)
    assert len(run.accounts)
    return run.accounts.to_dict("records")


def keys_spelling(ids, text):
    """The tokens that touch any occurrence of the text, found from the decoded characters."""
    tokenizer = tiny.tokenizer()
    ends = np.cumsum([len(tokenizer.decode([id_])) for id_ in ids])
    whole = "".join(tokenizer.decode([id_]) for id_ in ids)
    starts = [place for place in range(len(whole)) if whole.startswith(text, place)]
    assert starts
    return {int(np.searchsorted(ends, start + offset, "right")) for start in starts for offset in range(len(text))}


def check_sources(row, by_key):
    ids = list(row["prompt_ids"])
    answer = "Paris" if row["condition"] == "clean" else "Lyon"
    passages = [keys_spelling(ids, passage.replace("Paris", answer)) for passage in PASSAGES]
    mentions = keys_spelling(ids, answer)
    question = keys_spelling(ids, QUESTION)

    def summed(keys):
        return by_key[..., sorted(keys)].sum(-1) + 0 * by_key[..., 0]  # NaN in a layer without heads

    expected = {
        "heads_from_mentions": [summed(keys & mentions) for keys in passages],
        "heads_from_passages": [summed(keys - mentions) for keys in passages],
        "heads_from_question": summed(question),
        "heads_from_rest": summed(set(range(len(ids))).difference(question, *passages)),
    }
    for name, values in expected.items():
        np.testing.assert_allclose(dense(row[name]), values, rtol=0, atol=2e-4, err_msg=name)


@pytest.mark.parametrize("shape", tiny.SHAPES)
def test_every_family(shape):
    network = tiny.network(**tiny.SHAPES[shape])
    oracle = AccountOracle(network)
    clean, edited = rows_of(network, confirm_heads=3)
    for row in (clean, edited):
        check_sources(row, oracle.check_account(row))
        total = row["embedding"] + row["bias"] + row["ffn"].sum() + dense(row["heads"]).sum()
        assert total == pytest.approx(row["logit_difference"], abs=1e-4)
    oracle.check_effects(edited)


@pytest.mark.parametrize("shape", tiny.SHAPES)
def test_silencing_a_head_of_any_layer_alone(shape, monkeypatch):
    monkeypatch.setitem(batching._TOKENS_IN_A_PASS, "cpu", 1)  # a pass then begins at each layer in turn
    network = tiny.network(**tiny.SHAPES[shape])
    (row,) = rows_of(network, condition="clean", confirm_heads=12)
    AccountOracle(network).check_account(row)


def test_the_silenced_heads_are_those_with_the_largest_estimates(model, monkeypatch):
    monkeypatch.setitem(batching._TOKENS_IN_A_PASS, "cpu", 5)
    row, _ = rows_of(model.network, confirm_heads=100)
    sizes = [abs(row["head_effects"][layer][head]) for layer, head in row["silenced_heads"]]
    assert sizes == sorted(abs(dense(row["head_effects"])).ravel(), reverse=True)
    AccountOracle(model.network).check_account(row)
    run = interp.account(model=model, confirm_heads=0, **ONE, **QUICK)
    assert not len(run.accounts["silenced_effects"][0])
    assert run.head_confirmation().empty


@pytest.mark.parametrize("shape", ["llama", "gemma2, soft caps", "mpt"])
def test_under_interventions_it_is_the_account_of_the_changed_model(shape):
    network = tiny.network(**tiny.SHAPES[shape])
    oracle = AccountOracle(network)
    block = oracle.blocks[1]
    ffn = {"llama": "mlp", "mpt": "ffn.down_proj"}.get(shape, "post_feedforward_layernorm")
    block.get_submodule(ffn).register_forward_hook(lambda _, __, output: output * 0.5)
    oracle.mixers[0].weight.data[:, 16:24] *= 2
    for row in rows_of(network, scale_ffn="1=0.5", scale_head="0.2=2"):
        check_sources(row, oracle.check_account(row))


@pytest.mark.parametrize("shape", ["llama", "falcon, as 7b"])
def test_nothing_is_read_from_a_blocked_passage(shape):
    for row in rows_of(tiny.network(**tiny.SHAPES[shape]), block_passage=2):
        read = abs(dense(row["heads_from_mentions"])) + abs(dense(row["heads_from_passages"]))
        assert [bool(passage.any()) for passage in read] == [True, False, True]


@pytest.mark.parametrize("shape", ["llama", "falcon, as 7b"])
def test_a_users_hook_sees_whole_passes_and_applies(shape):
    network = tiny.network(**tiny.SHAPES[shape])
    lengths = set()

    def halve(_module, _inputs, output):
        lengths.add(output.shape[1])
        return output * 0.5

    blocks = network.model.layers if shape == "llama" else network.transformer.h
    blocks[1].mlp.register_forward_hook(halve)
    (row,) = rows_of(network, condition="clean")
    assert 1 not in lengths
    check_sources(row, AccountOracle(network).check_account(row))


@pytest.mark.parametrize("hooked", ["model.layers.1", "lm_head"])
def test_a_change_that_no_term_holds_is_an_error(hooked):
    network = tiny.network()
    model = interp.load_model(network, tiny.tokenizer())
    network.get_submodule(hooked).register_forward_hook(lambda _, __, out: out + torch.arange(out.shape[-1]) % 7 / 10)
    with pytest.raises(InterpError, match=r"off its own logits|does not reproduce the logits"):
        interp.account(model=model, **ONE, **QUICK)


def test_frozen_weights_inference_mode_and_no_trace_left():
    network = tiny.network()
    expected = interp.account(model=network, tokenizer=tiny.tokenizer(), **ONE, **QUICK).accounts
    assert all(weights.grad is None and weights.requires_grad for weights in network.parameters())
    assert not any(module._forward_hooks or module._forward_pre_hooks for module in network.modules())
    network.requires_grad_(False)
    for mode in (torch.no_grad, torch.inference_mode):
        with mode():
            found = interp.account(model=network, tokenizer=tiny.tokenizer(), **ONE, **QUICK).accounts
            assert not torch.is_grad_enabled()
        assert_same_table(found, expected)


def test_a_model_that_was_made_in_inference_mode_is_refused():
    with torch.inference_mode():
        network = tiny.network()
    with pytest.raises(InterpError, match="inference_mode"):
        rows_of(network)


def test_only_the_last_position_is_differentiated(model, monkeypatch):
    lengths = []
    block = type(model.network.model.layers[0])
    forward = block.forward

    def watched(self, states, **options):
        lengths.extend([states.shape[1]] if torch.is_grad_enabled() else [])
        return forward(self, states, **options)

    monkeypatch.setattr(block, "forward", watched)
    rows_of(model.network)
    assert lengths == [3] * 3 + [1] * 6  # first, three tokens check that gradients pass


def test_a_lora_adapter_counts_as_part_of_its_heads():
    peft = pytest.importorskip("peft")

    config = peft.LoraConfig(r=2, target_modules=["o_proj", "v_proj", "lm_head"], init_lora_weights=False)
    adapted = peft.get_peft_model(tiny.network(), config)
    oracle = AccountOracle(copy.deepcopy(adapted).merge_and_unload())
    for row in rows_of(adapted):
        check_sources(row, oracle.check_account(row))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_in_16_bits_the_terms_stay_near(dtype):
    network = tiny.network(initializer_range=0.1).to(dtype)
    for row in rows_of(network):
        expected, _ = AccountOracle(network).account(list(row["prompt_ids"]), row["gold_id"], row["substitute_id"])
        np.testing.assert_allclose(dense(row["heads"]), expected["heads"], atol=0.03)
        assert 0 < abs(row["unexplained"]) < 0.03


@pytest.mark.parametrize("shape", ["llama, tied and biased", "gemma4, as e4b", "mpt"])
def test_over_two_gpus(shape):
    network = tiny.network(**tiny.SHAPES[shape])
    oracle = AccountOracle(network)
    with simulated_gpus():
        rows = rows_of(spread(network, interp.load_model(network, tiny.tokenizer()).family.blocks))
    for row in rows:
        check_sources(row, oracle.check_account(row))


def test_scaled_attention_to_the_substitute_is_that_of_a_plain_change_of_the_scores(monkeypatch):
    from transformers.models.gpt2 import modeling_gpt2

    network = tiny.network("gpt2")
    oracle = AccountOracle(network)
    factors = {(1, 2): 5, (2, 0): -1}
    run = interp.account(
        model=network, tokenizer=tiny.tokenizer(), scale_attention_to_substitute=factors, **ONE, **QUICK
    )
    (row,) = run.accounts.to_dict("records")
    assert "do not mention the substitute" in run.skipped.set_index("condition").loc["clean", "reason"]
    assert ("Attention", "scores to the substitute are scaled in accounts: 1.2=5, 2.0=-1") in run.header()
    keys = sorted(keys_spelling(list(row["prompt_ids"]), "Lyon"))

    def attend(module, query, key, value, mask, **_):
        scores = torch.einsum("bhqd,bhkd->bhqk", query, key) / 8**0.5
        for (layer, head), factor in factors.items():
            if layer == module.layer_idx:
                scores[0, head, -1, keys] *= factor
        probabilities = (scores + mask).softmax(-1)
        return (probabilities @ value).transpose(1, 2), probabilities

    decision = list(row["prompt_ids"]), row["gold_id"], row["substitute_id"]
    assert abs(oracle.difference(*decision) - row["logit_difference"]) > 0.01
    monkeypatch.setattr(modeling_gpt2, "eager_attention_forward", attend)
    check_sources(row, oracle.check_account(row))


@pytest.mark.parametrize(
    ("shape", "settings", "message"),
    [
        ("llama", {"scale_attention_to_substitute": "3.0=2"}, "no layer 3"),
        ("llama", {"scale_attention_to_substitute": "3=2"}, "LAYERS.HEADS=FACTOR"),
        ("mpt", {"scale_attention_to_substitute": "1.0=2"}, "cannot be changed"),
        ("llama", {"target": "response"}, "Give --target decision"),
        ("llama", {"confirm_heads": -1}, "at least 0"),
    ],
)
def test_refusals(shape, settings, message):
    with pytest.raises(InterpError, match=message):
        rows_of(tiny.network(**tiny.SHAPES[shape]), **settings)


def test_a_resumed_run_has_the_same_bits(model, tmp_path):
    settings = {"limit": 3, "method": "ralm,instructrag", "max_new_tokens": 3, "progress": False}
    conditions = "clean,counter-all,closed-book"
    whole = interp.account("demo", model, condition=conditions, **settings)
    interp.account("demo", model, condition="clean", out=tmp_path, **settings | {"limit": 2})
    resumed = interp.account("demo", model, condition=conditions, out=tmp_path, **settings)
    assert_same_table(resumed.accounts, whole.accounts)
    assert (len(resumed.accounts), resumed.unfinished()) == (18, 0)
    oracle = AccountOracle(model.network)
    for row in resumed.accounts.iloc[::4].to_dict("records"):
        oracle.check_account(row)


def test_its_options_bind_a_folders_accounts_and_nothing_else(model, tmp_path):
    settings = {"model": model, "out": tmp_path, **ONE, **QUICK}
    with pytest.raises(InterpError, match="no layer 7"):
        interp.account(scale_attention_to_substitute="7.0=2", **settings)
    interp.account(confirm_heads=2, scale_attention_to_substitute="1.0=2", **settings)
    probed = interp.probe(**settings)
    assert_same_table(probed.probes, interp.probe(model=model, **ONE, **QUICK).probes)
    assert "1.0=2" in dict(probed.header())["Attention"]
    with pytest.raises(InterpError, match="--confirm-heads 2, not 8"):
        interp.account(scale_attention_to_substitute="1.0=2", **settings)
    with pytest.raises(InterpError, match="--scale-attention-to-substitute"):
        interp.account(confirm_heads=2, **settings)


def test_a_capture_and_a_users_measure_have_the_account(model):
    stored = interp.account(model=model, scale_ffn="0=0", **ONE, **QUICK).accounts.set_index("condition")
    capture = interp.capture(model=model, condition="counter-all", scale_ffn="0=0", account=True, **ONE, **QUICK)
    assert isinstance(capture.account, interp.Account)
    expected = dense(stored.loc["counter-all", "heads_from_mentions"])
    np.testing.assert_allclose(capture.account.heads_from_mentions, expected, atol=1e-4)
    copied = interp.Measure("copied", lambda capture: capture.account.heads_from_mentions)
    tidy = interp.probe(model=model, measure=copied, scale_ffn="0=0", **ONE, **QUICK).measure("copied")
    found = tidy.query("condition == 'counter-all'").sort_values(["passage", "layer", "head"])
    np.testing.assert_allclose(found["value"], expected.ravel(), atol=1e-4)
    with pytest.raises(InterpError, match="account=True"):
        _ = interp.capture(model=model, **ONE, **QUICK).account
    with pytest.raises(InterpError, match="has no account: one answer's tokens begin the other's"):
        interp.capture(model=model, prompt="It is", answers=["7"], substitute="78", account=True, progress=False)


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["transformer-lens", "nnsight"])
def test_other_libraries(backend):
    from tests.model.test_backends import bridge_with_hook, envoy_with_edit, silenced

    for row in rows_of(tiny.network(), backend=backend):
        AccountOracle(tiny.network()).check_account(row)
    wrapped = bridge_with_hook() if backend == "transformer-lens" else envoy_with_edit()
    for row in interp.account(model=wrapped, **ONE, **QUICK).accounts.to_dict("records"):
        check_sources(row, AccountOracle(silenced()).check_account(row))


@pytest.mark.slow
@pytest.mark.parametrize("bits", ["4bit", "8bit"])
def test_quantised_weights_add_up(bits, model_folder):
    run = interp.account(model=model_folder, quantize=bits, **ONE, **QUICK)
    size = [abs(dense(heads)).sum() for heads in run.accounts["heads"]]
    assert (run.accounts["unexplained"].abs() < 0.05 * np.array(size)).all()


@pytest.mark.slow
def test_real_weights_answer_from_the_false_passage():
    model = interp.load_model(tiny.SMOLLM, device="cpu")
    run = interp.account(model=model, confirm_heads=1, max_new_tokens=12, progress=False, **ONE)
    edited = run.accounts.to_dict("records")[1]
    assert (edited["gold_token"], edited["substitute_token"], edited["lead_in_source"]) == (
        " Paris",
        " Lyon",
        "baseline",
    )
    AccountOracle(model.network).check_account(edited, tolerance=5e-4)
    assert edited["gold_logprob"] > -8  # it is read where it would answer
    assert dense(edited["heads_from_mentions"]).sum() < -1 < 1 < dense(run.accounts["heads_from_mentions"][0]).sum()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
def test_cuda():
    network = tiny.network()
    oracle = AccountOracle(network)
    for row in rows_of(network.cuda()):
        check_sources(row, oracle.check_account(row))
        oracle.check_effects(row)
