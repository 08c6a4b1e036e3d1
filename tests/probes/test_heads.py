import numpy as np
import pytest
import torch

import interp
from interp.model.forward import tree_attention
from tests import tiny
from tests.oracle import Oracle

ROW = tiny.DEMO[0] | {"substitute": "Rio de Janeiro"}


def head_scores(oracle, prompt_ids, target_ids, spans):
    """`[layer, head, token]` of the attention on the spans and of ECS, from eager attention and the hidden states."""
    with torch.no_grad():
        ids = torch.tensor([[*map(int, prompt_ids), *map(int, target_ids)]])
        result = oracle.network(ids, output_attentions=True, output_hidden_states=True)
    at = np.arange(len(target_ids)) + len(prompt_ids) - 1
    keys = np.concatenate([np.arange(*span) for span in spans])
    rows = np.stack([layer[0].numpy() for layer in result.attentions])[:, :, at][..., keys]
    final = result.hidden_states[-1][0].numpy()
    top = np.argsort(-rows, -1)[..., : max(1, len(keys) // 10)]
    means = (final[keys[top]] * (np.take_along_axis(rows, top, -1) > 0)[..., None]).sum(-2)
    cosines = (means * final[at]).sum(-1) / np.linalg.norm(final[at], axis=-1)
    return rows.sum(-1), cosines / np.linalg.norm(means, axis=-1).clip(1e-30)


@pytest.mark.parametrize(
    ("shape", "backend"),
    [
        *((shape, "auto") for shape in tiny.SHAPES),
        ("llama", "transformer-lens"),
        ("llama", "nnsight"),
    ],
)
def test_head_scores_agree_with_the_oracle(shape, backend, monkeypatch):
    monkeypatch.setattr(tree_attention, "_MOST_PROBABILITIES", 2000)  # rows then arrive in several parts
    narrow = {"sliding_window": 35} if "sliding_window" in tiny.SHAPES[shape] else {}  # it hides most of the tenth
    network = tiny.network(**tiny.SHAPES[shape] | narrow)
    run = interp.probe(
        [ROW],
        network,
        tokenizer=tiny.tokenizer(),
        heads=True,
        top_k=3,
        target="substitute",
        backend=backend,
        progress=False,
    )
    assert len(run.heads) == len(run.probes) > 1
    for heads, probe in zip(run.heads.itertuples(), run.probes.itertuples(), strict=True):
        mass, ecs = head_scores(Oracle(network), probe.prompt_ids, probe.target_ids, probe.passage_spans)
        np.testing.assert_allclose(np.stack(heads.attention), mass.mean(-1), atol=1e-4)
        np.testing.assert_allclose(np.stack(heads.ecs), ecs.mean(-1), atol=1e-4)


def test_heads_are_ranked_by_their_attention_on_the_answer(model):
    passages = ["It is 7 now.", "Nothing.", "Still 7 then."]
    one = {"question": "How many?", "answers": ["7"], "substitute": "4", "passages": passages}
    run = interp.probe([one], model, heads=True, condition="counter-all", progress=False)
    for probe, digit in zip(run.probes.itertuples(), "74", strict=True):
        tokens = [model.tokenizer.decode(id_).strip() for id_ in probe.prompt_ids]
        spans = [(place, place + 1) for place, token in enumerate(tokens) if token == digit]
        expected = head_scores(Oracle(model.network), probe.prompt_ids, probe.target_ids, spans)[0].mean(-1)
        table = run.rank_heads().query("condition == @probe.condition")
        assert len(spans) == 2
        assert list(table["rank"]) == list(range(1, 13))
        np.testing.assert_allclose(table["answer_attention"], np.sort(expected, None)[::-1], atol=1e-5)
        np.testing.assert_allclose(table["answer_attention"], expected[table["layer"], table["head"]], atol=1e-5)


def test_heads_can_be_added_to_a_run_and_need_no_mention(model, tmp_path):
    same = {"condition": "clean,closed-book", "out": tmp_path, "progress": False}
    rows = [ROW | {"answers": ["unmentioned"]}]
    assert interp.probe(rows, model, **same).rank_heads().empty
    run = interp.probe(rows, model, heads=True, **same)
    table = run.rank_heads("ecs")
    assert set(zip(table["condition"], table["answer_attention_n"], table["ecs_n"], strict=True)) == {("clean", 0, 1)}
    assert not run.unfinished()
