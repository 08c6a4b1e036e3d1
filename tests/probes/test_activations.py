"""`interp.capture`, against plain eager hooks and against what a run stores."""

import numpy as np
import pytest
import torch
from scipy.spatial.distance import jensenshannon

import interp
from interp import InterpError
from interp.model import hardware
from tests import tiny
from tests.eager import assert_equals_eager, eager_pass

ONE = {
    "question": "What is the capital of France?",
    "answers": ["Paris"],
    "passages": ["Paris is the capital of France.", "Bern is Swiss.", {"title": "Paris", "text": "A city."}],
    "substitute": "Rio de Janeiro",
    "progress": False,
}
cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")


def pks_by_hand(capture):
    before, after = (
        capture.lens(states).double().exp().cpu().numpy() for states in (capture.pre_ffn, capture.post_ffn)
    )
    return jensenshannon(before, after, axis=-1) ** 2


def assert_pks_is_the_stored(run, model, **settings):
    for row in run.probes.itertuples():
        chosen = {"example": row.example_id, "method": row.method, "condition": row.condition, "target": row.target}
        capture = interp.capture("demo", model, **chosen, **settings, progress=False)
        assert (capture.prompt_ids, capture.target_ids) == (list(row.prompt_ids), list(row.target_ids))
        assert capture.passage_spans == [tuple(span) for span in row.passage_spans]
        np.testing.assert_allclose(pks_by_hand(capture), np.stack(row.pks), atol=1e-5, rtol=0)
        rounding = 1e-6 if capture.post_ffn.is_cuda else 0  # a GPU's product rounds otherwise with its batch
        np.testing.assert_allclose(capture.pks().cpu(), np.stack(row.pks), atol=rounding, rtol=0)
        on_passages = capture.passage_attention.mean((1, 2)).cpu()
        np.testing.assert_allclose(on_passages, np.stack(row.attention), atol=1e-6, rtol=0)


@pytest.mark.parametrize("positions", ["target", "all"])
@pytest.mark.parametrize("shape", tiny.SHAPES)
def test_it_equals_plain_eager_hooks(shape, positions):
    network = tiny.network(**tiny.SHAPES[shape])
    # The substitute is the second target of a pass that starts from the clean prompt's keys.
    settings = ONE | {"condition": "counter-all", "target": "substitute", "positions": positions}
    capture = interp.capture(model=network, tokenizer=tiny.tokenizer(), **settings)
    prompt, target = len(capture.prompt_ids), len(capture.target_ids)
    rows = prompt + target if positions == "all" else target
    assert capture.attention.shape == (3, 4, rows, prompt + target)
    assert capture.at_target().positions == list(range(prompt - 1, prompt + target - 1))
    assert_equals_eager(capture, network)


@pytest.mark.slow
@pytest.mark.parametrize("positions", ["target", "all"])
@pytest.mark.parametrize("shape", ["llama", "gpt_neox, parallel"])
@pytest.mark.parametrize("backend", ["transformer-lens", "nnsight"])
def test_each_back_end(backend, shape, positions):
    network = tiny.network(**tiny.SHAPES[shape])
    settings = ONE | {"backend": backend, "positions": positions, "layers": [2, 0]}
    assert_equals_eager(interp.capture(model=network, tokenizer=tiny.tokenizer(), **settings), network)


def test_pks_by_hand_is_the_stored_pks(model, run):
    assert_pks_is_the_stored(run.only(run.contexts["example_id"][:2]), model, seed=2)


def test_it_rounds_as_the_run_does_in_16_bits():
    model = interp.load_model(tiny.network().bfloat16(), tiny.tokenizer())
    run = interp.probe("demo", model, limit=1, progress=False)
    for row in run.probes.itertuples():
        capture = interp.capture("demo", model, condition=row.condition, progress=False)
        assert capture.pre_ffn.dtype == torch.float32
        np.testing.assert_array_equal(capture.pks(), np.stack(row.pks))


@pytest.mark.parametrize("target", ["gold", "response", "after-rationale"])
def test_a_method_with_stages_reads_their_texts_from_a_run(model, target, tmp_path, monkeypatch):
    settings = {"max_new_tokens": 3, "out": tmp_path}
    chosen = {"method": "ideal-rag", "condition": "counter-all", "target": target}
    run = interp.probe("demo", model, limit=1, **chosen, **settings, progress=False)
    monkeypatch.setattr("interp.model.generation.local.LocalGenerator._parts", None)
    assert_pks_is_the_stored(run, model, **settings)


@pytest.mark.slow
def test_real_weights():
    model = interp.load_model(tiny.SMOLLM, device="cpu")
    assert_pks_is_the_stored(interp.probe("demo", model, limit=1, progress=False), model)
    assert_equals_eager(interp.capture(model=model, positions="all", **ONE), model.network, 2e-4)


@cuda
@pytest.mark.parametrize("positions", ["target", "all"])
def test_cuda(model_folder, positions):
    model = interp.load_model(model_folder, device="cuda", dtype="float32")
    capture = interp.capture(model=model, positions=positions, **ONE)
    assert capture.attention.is_cuda
    assert_equals_eager(capture, model.network)
    assert capture.lens(capture.post_ffn.cpu()).is_cpu
    assert_pks_is_the_stored(interp.probe("demo", model, limit=1, progress=False), model)


@pytest.mark.parametrize("positions", ["target", "all"])
def test_under_interventions(model, positions):
    edited = tiny.network()
    edited.model.layers[1].mlp.down_proj.weight.data *= 0.5
    edited.model.layers[0].self_attn.o_proj.weight.data[:, 16:24] = 0
    with model.scale_ffn(1, 0.5):
        capture = interp.capture(model=model, scale_head={(0, 2): 0}, positions=positions, **ONE)
    assert_equals_eager(capture, edited)

    blocked = interp.capture(model=model, block_passage=2, positions=positions, **ONE).at_target()
    assert not blocked.passage_attention[..., 1].any()
    assert blocked.passage_attention[..., [0, 2]].sum((0, 1, 2)).min() > 0
    torch.testing.assert_close(blocked.attention.sum(-1), torch.ones(blocked.attention.shape[:3]))


@pytest.mark.parametrize("positions", ["target", "all"])
@pytest.mark.parametrize(
    ("given", "layers"), [(1, [1]), (-1, [2]), ([2, 0], [2, 0]), ("1-2", [1, 2]), (range(2), [0, 1])]
)
def test_layers_can_be_chosen(model, given, layers, positions):
    capture = interp.capture(model=model, layers=given, positions=positions, **ONE)
    assert capture.layers == layers
    assert_equals_eager(capture, model.network)
    torch.testing.assert_close(capture.mean_passage_attention, capture.at_target().passage_attention.mean((1, 2)))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"layers": 3}, "which are 0 to 2"),
        ({"layers": []}, "does not name layers"),
        ({"layers": "2-1"}, "does not name layers"),
        ({"layers": [2, -1]}, "twice"),
        ({"layers": 1.0}, "takes numbers"),
        ({"positions": "last"}, "Choose from: target, all"),
        ({"condition": "clean,counter-all"}, "one condition"),
        ({"limit": 3}, "no effect here"),
        ({"workers": 2}, "no effect here"),
        ({"method": "self-rag"}, "self-rag"),
        (
            {"passages": ["Bern is Swiss."], "condition": "counter-all"},
            "not eligible for counter-all: no passage holds",
        ),
        ({"substitute": "Lyon " * 3000, "target": "substitute", "edits": "published"}, "context window"),
    ],
)
def test_bad_arguments(model, settings, message):
    with pytest.raises(InterpError, match=message):
        interp.capture(model=model, **ONE | settings)


def test_it_says_beforehand_that_whole_matrices_would_not_fit(model, monkeypatch):
    long = ONE | {"passages": ["Paris lies on a river in the north. " * 150], "positions": "all"}
    monkeypatch.setattr(hardware, "free_bytes", lambda _: 10**8)
    with monkeypatch.context() as patched:
        patched.setattr(torch.nn.Embedding, "forward", None)  # no pass is made
        with pytest.raises(InterpError, match=r"would take 0\.\d GB of memory, and 0\.1 GB are free.*attention=False"):
            interp.capture(model=model, **long)
    capture = interp.capture(model=model, attention=False, **long)
    eager = eager_pass(model.network, capture.token_ids)
    torch.testing.assert_close(capture.post_ffn, eager.post_ffn, atol=0.01, rtol=1e-4)
    assert "not kept" in repr(capture)
    with pytest.raises(InterpError, match="attention=False"):
        _ = capture.attention
    with pytest.raises(InterpError, match=r"The lens of .* would take"):
        capture.lens(capture.post_ffn.expand(20, -1, -1, -1))


def test_a_question_without_passages_is_captured_closed_book(model):
    bare = {name: value for name, value in ONE.items() if name != "passages"}
    capture = interp.capture(model=model, condition="closed-book", **bare)
    assert capture.prompt_ids == interp.capture(model=model, condition="closed-book", **ONE).prompt_ids
    assert capture.passage_attention.shape[-1] == 0
    assert_equals_eager(capture, model.network)


def test_its_repr_shows_the_axes(model):
    capture = interp.capture(model=model, **ONE)
    pos, key = len(capture.target_ids), len(capture.token_ids)
    assert f"post_ffn       [layer=3, pos={pos}, d_model=32]" in repr(capture)
    assert f"attention      [layer=3, head=4, pos={pos}, key={key}]" in repr(capture)
    assert "".join(capture.target_tokens) == " Paris"


@pytest.mark.parametrize("positions", ["target", "all"])
def test_its_tensors_are_ordinary_ones(model, positions):
    capture = interp.capture(model=model, positions=positions, **ONE)
    weight = torch.ones(1, requires_grad=True)
    for tensor in (capture.pre_ffn, capture.attention, capture.logprobs, capture.pks(), capture.lens(capture.pre_ffn)):
        (tensor.mul_(2) * weight).sum().backward()
    assert weight.grad.item() != 0


@pytest.mark.parametrize("positions", ["target", "all"])
def test_a_clean_capture_lines_up_with_an_edited_one(model, positions):
    clean = interp.capture(model=model, positions=positions, **ONE)
    edited = interp.capture(model=model, condition="counter-all", **ONE)
    pair = clean.align(edited)
    before, after = (eager_pass(model.network, capture.token_ids) for capture in (clean, edited))
    rows = slice(-len(clean.target_ids) - 1, -1)
    assert len(edited.prompt_ids) > len(clean.prompt_ids)
    expected = after.post_ffn[:, rows] - before.post_ffn[:, rows]
    torch.testing.assert_close(pair.post_ffn_change, expected, atol=1e-3, rtol=0)
    expected = after.pre_ffn[:, rows] - before.pre_ffn[:, rows]
    torch.testing.assert_close(pair.pre_ffn_change, expected, atol=1e-3, rtol=0)
    third = [
        eager.attention[:, :, rows, slice(*capture.passage_spans[2])].sum(-1)
        for eager, capture in ((before, clean), (after, edited))
    ]
    torch.testing.assert_close(pair.passage_attention_change[..., 2], third[1] - third[0], atol=1e-4, rtol=0)
    css = interp.probe(model=model, condition="counter-all", **ONE).css()["mean"].item()
    assert pair.by_token()["logprob_change"].abs().sum() == pytest.approx(css, abs=1e-4)
    assert pair.by_passage()["edited"].tolist() == [True, False, True]


def test_passages_line_up_by_their_text_wherever_they_stand(model):
    moved = interp.Condition("moved", lambda context, rng: [context.passages[2], "Another.", context.passages[0]])
    clean, other = (interp.capture(model=model, condition=condition, **ONE) for condition in ("clean", moved))
    pair = clean.align(other)
    numbers = pair.by_passage()[["passage_number_before", "passage_number_after"]].fillna(0)
    assert numbers.to_numpy().tolist() == [[1, 3], [2, 0], [3, 1], [0, 2]]
    change = pair.passage_attention_change
    torch.testing.assert_close(change[..., 0], other.passage_attention[..., 2] - clean.passage_attention[..., 0])
    assert change[..., 1].isnan().all()
    with pytest.raises(InterpError, match="different targets"):
        clean.align(interp.capture(model=model, target="substitute", **ONE))
    with pytest.raises(InterpError, match="layers"):
        clean.align(interp.capture(model=model, layers=[2, 1, 0], **ONE))
