import random

import pytest
import torch

import interp
from interp.data.prompts.tokens import Prompt
from interp.model.generation import Completion, Decoding
from interp.model.generation.local import LocalGenerator
from tests import tiny

RNG = random.Random(0)
STARTS = [tuple(RNG.choices(range(4, 900), k=length)) for length in (0, 70, 90)]
PROMPTS = [
    Prompt(start + tuple(RNG.choices(range(4, 900), k=length)), shared=len(start))
    for length in (1, 60, 7, 25)
    for start in STARTS
]


def generated(model, decoding, prompts=PROMPTS, batch_size=8):
    found = {}
    for arrived in LocalGenerator(model, batch_size).generate(prompts, decoding):
        found |= arrived
    return [found[index] for index in range(len(prompts))]


def greedy_ids(network, ids, count, penalty=1.0):
    """One prompt, no cache, no padding, no `generate`."""
    ids = list(ids)
    for _ in range(count):
        with torch.no_grad():
            logits = network(torch.tensor([ids])).logits[0, -1]
        seen = list(set(ids))
        logits[seen] = torch.where(logits[seen] > 0, logits[seen] / penalty, logits[seen] * penalty)
        ids.append(int(logits.argmax()))
    return ids[-count:]


def spelt(model, ids):
    return model.tokenizer.decode(ids, skip_special_tokens=True, clean_up_tokenization_spaces=False).strip()


@pytest.mark.usefixtures("either_loop")
@pytest.mark.parametrize(("shape", "penalty"), [("llama", 1.7), *((shape, 1.0) for shape in tiny.SHAPES)])
def test_batched_output_equals_one_by_one_output(shape, penalty):
    model = interp.load_model(tiny.network(**tiny.SHAPES[shape]), tiny.tokenizer())
    expected = [Completion(spelt(model, greedy_ids(model.network, p.ids, 8, penalty)), "length") for p in PROMPTS]
    assert generated(model, Decoding(8, (), repetition_penalty=penalty)) == expected


@pytest.mark.usefixtures("either_loop")
def test_each_row_stops_on_its_own_at_any_end_token(model):
    free = [greedy_ids(model.network, prompt.ids, 8) for prompt in PROMPTS]
    ends = (free[0][2], free[3][5])
    stops = [next((place for place, id_ in enumerate(ids) if id_ in ends), None) for ids in free]
    assert None in stops
    assert generated(model, Decoding(8, ends)) == [
        Completion(spelt(model, ids[:stop]), "length" if stop is None else "stop")
        for ids, stop in zip(free, stops, strict=True)
    ]


@pytest.mark.usefixtures("either_loop")
def test_a_stop_string_ends_only_its_row(model):
    free = generated(model, Decoding(12, ()))
    stop = next(word for word in free[0].text.split()[1:] if word.isalpha() and len(word) > 3)
    assert generated(model, Decoding(12, (), (stop,))) == [
        Completion(done.text.partition(stop)[0].strip(), "stop" if stop in done.text else "length") for done in free
    ]


@pytest.mark.usefixtures("either_loop")
def test_a_checkpoints_own_sampling_settings_are_ignored_and_kept(model):
    sampling = interp.load_model(tiny.network(), model.tokenizer)
    sampling.network.generation_config.update(
        do_sample=True, temperature=5.0, repetition_penalty=3.0, no_repeat_ngram_size=1, num_beams=2
    )
    assert generated(sampling, Decoding(8, ())) == generated(model, Decoding(8, ()))
    assert sampling.network.generation_config.do_sample


def test_end_tokens_come_from_tokenizer_and_configs():
    network = tiny.network(eos_token_id=7)
    network.generation_config.eos_token_id = [8, 9]
    assert interp.load_model(network, tiny.tokenizer()).end_ids == {1, 7, 8, 9}


def watch_inputs(monkeypatch, watcher):
    """Not with a hook, which would turn batching off."""
    embed = torch.nn.Embedding.forward
    monkeypatch.setattr(torch.nn.Embedding, "forward", lambda module, ids: watcher(ids) or embed(module, ids))


@pytest.mark.parametrize(
    ("has_own_loop", "expected"),
    [(False, [(1, 90), (2, 60), (2, 7)]), (True, [(1, 90), (1, 59 + 24), (2, 1), (1, 6), (2, 1)])],
)
def test_a_shared_start_is_computed_once(model, monkeypatch, has_own_loop, expected):
    monkeypatch.setattr(LocalGenerator, "_has_own_loop", lambda *_: has_own_loop)
    prompts = [prompt for prompt in PROMPTS if prompt.shared == 90]
    widths = []
    watch_inputs(monkeypatch, lambda ids: widths.append(ids.shape))
    generated(model, Decoding(1, ()), prompts, batch_size=2)
    assert widths == expected


def test_a_finished_row_is_not_computed_again(model, monkeypatch):
    prompts = [prompt for prompt in PROMPTS if not prompt.shared]
    free = [greedy_ids(model.network, prompt.ids, 8) for prompt in prompts]
    ends = (free[0][1], free[2][4])
    steps = [next((place + 1 for place, id_ in enumerate(ids) if id_ in ends), 8) for ids in free]
    shapes = []
    watch_inputs(monkeypatch, lambda ids: shapes.append(ids.shape))
    generated(model, Decoding(8, ends), prompts)
    assert [rows for rows, width in shapes if width == 1] == [
        sum(step < n for n in steps) for step in range(max(steps))
    ]
    assert len(set(steps)) > 1


@pytest.mark.usefixtures("either_loop")
def test_each_steps_probability_is_the_models_and_the_end_token_has_none(model):
    prompt = PROMPTS[3]
    ids = greedy_ids(model.network, prompt.ids, 5)
    (done,) = generated(model, Decoding(8, (ids[4],), with_probabilities=True), [prompt])
    with torch.no_grad():
        probabilities = model.network(torch.tensor([[*prompt.ids, *ids[:3]]])).logits[0, -4:].softmax(-1)
    assert done.probabilities == pytest.approx(probabilities[range(4), ids[:4]].tolist(), abs=1e-4)
    assert done.new_tokens == 4


def test_a_hook_sees_each_whole_prompt_alone(model):
    widths = []
    with model.network.model.embed_tokens.register_forward_pre_hook(lambda _, inputs: widths.append(inputs[0].shape)):
        generated(model, Decoding(1, ()))
    assert sorted(widths) == sorted((1, len(prompt.ids)) for prompt in PROMPTS)


def test_a_batch_that_runs_out_of_memory_is_split(model, monkeypatch):
    def small_memory(ids):
        sizes.append(len(ids))
        if len(ids) > 1:
            raise torch.OutOfMemoryError

    expected, sizes = generated(model, Decoding(4, ())), []
    watch_inputs(monkeypatch, small_memory)
    assert generated(model, Decoding(4, ())) == expected
    assert [size for size in sizes if size > 1] == [4, 2, 2, 2]  # it tries again to grow, after 2 and 4 that fit


def test_logits_that_are_not_finite_are_an_error(model):
    with (
        model.network.lm_head.register_forward_hook(lambda _, __, logits: logits * torch.nan),
        pytest.raises(interp.InterpError, match="not finite"),
    ):
        generated(model, Decoding(4, ()))


def test_batches_grow_again_when_there_is_memory_again(model, monkeypatch):
    def short_of_memory_at_first(ids):
        if ids.shape[1] > 1:  # the prompts, which are read end to end
            return
        sizes.append(len(ids))
        if len(sizes) <= 3:
            raise torch.OutOfMemoryError

    sizes = []
    watch_inputs(monkeypatch, short_of_memory_at_first)
    generated(model, Decoding(1, ()), [Prompt((5, 6, 7 + index)) for index in range(32)])
    assert (sizes[:4], sizes[-1]) == ([8, 4, 2, 1], 8)
