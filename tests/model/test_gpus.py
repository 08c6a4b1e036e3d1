"""What only GPUs do, on simulated ones: several devices, packed probes, little memory, and 16 bits."""

import copy
from dataclasses import replace
from functools import partial
from itertools import groupby

import numpy as np
import pytest
import torch
from scipy.spatial.distance import jensenshannon

import interp
from interp.data.prompts.tokens import Prompt, PromptEncoder
from interp.model.families import family_of
from interp.model.forward.backends import Backend
from interp.model.forward.batching import BatchLimit, bytes_per_token, expert_bytes_per_row
from interp.model.forward.items import Item
from interp.model.forward.key_values import NO_PREFIX, KeyValues
from interp.model.forward.runner import Runner
from interp.model.generation import Decoding
from interp.model.generation.local import LocalGenerator
from interp.model.lens import Lens
from interp.model.prober import Prober
from interp.model.recording import Recorder
from interp.runs.engine import loop
from tests import tiny
from tests.oracle import Oracle
from tests.rows import assert_close
from tests.simulated_gpus import simulated_gpus, spread

pytestmark = pytest.mark.usefixtures("bare_pages")
ONE = {"limit": 1, "top_k": 2, "progress": False}
MANY = {"limit": 8, "top_k": 2, "progress": False}


@pytest.fixture
def gpus():
    with simulated_gpus() as simulated:
        yield simulated


def on_one_gpu(gpus, network=None):
    model = interp.load_model((network or tiny.network()).to("cuda:0"), tiny.tokenizer())
    gpus.batches.clear()
    gpus.calls.clear()
    return model


def on_two_gpus(network):
    return interp.load_model(spread(network, family_of(network.config).blocks), tiny.tokenizer())


def test_the_simulation_refuses_what_real_devices_refuse(gpus):
    first, second = torch.ones(2, device="cuda:0"), torch.ones(2).to(1)
    assert (first[:1].device, (second * 2).device) == (torch.device("cuda:0"), torch.device("cuda:1"))
    for mixed in (lambda: first + second, lambda: first + torch.ones(2), lambda: first[second.long()]):
        with pytest.raises(RuntimeError, match="same device"):
            mixed()
    with pytest.raises(TypeError):
        first.numpy()


@pytest.mark.parametrize("shape", tiny.SHAPES)
def test_every_family_is_packed_and_spread_over_two_gpus(shape):
    network = tiny.network(**tiny.SHAPES[shape])
    oracle = Oracle(network)
    with simulated_gpus():
        run = interp.probe("demo", on_two_gpus(network), target="gold,substitute", **ONE | {"limit": 2})
    assert run.manifest["model"]["device"] == "cuda:0+cuda:1"
    oracle.check(run.probes)


def attention_spread(capture):
    return (capture.attention.std() + capture.lens(capture.post_ffn).mean() + capture.pre_ffn.mean()) / 100


WORKS = {
    "heads": lambda model: interp.probe("demo", model, heads=True, **ONE).heads,
    "patches": lambda model: interp.patch("demo", model, **ONE).patches,
    "attributions": lambda model: interp.attribute("demo", model, **ONE | {"limit": 3}).attributions,
    "interventions": lambda model: (
        interp.probe("demo", model, scale_ffn="2=0.5", scale_head="0-2.1=0", block_passage=1, **ONE).probes
    ),
    "measures": lambda model: interp.probe(
        "demo", model, measure=interp.Measure("spread", attention_spread, axes=()), **ONE | {"limit": 2}
    ).measure("spread"),
    "measures of all positions": lambda model: interp.probe(
        "demo", model, measure=interp.Measure("spread", attention_spread, axes=(), positions="all"), **ONE
    ).measure("spread"),
    "responses": lambda model: (
        interp.evaluate(
            "demo",
            model,
            method="instructrag",
            decoder=interp.Decoder("contrast", lambda step: 2 * step.logprobs - step.closed_book_logprobs),
            max_new_tokens=3,
            **ONE,
        ).responses
    ),
}


@pytest.mark.parametrize("shape", ["llama", "gpt_neox, parallel", "mpt"])
@pytest.mark.parametrize("work", WORKS)
def test_every_kind_of_work_gives_on_two_gpus_what_it_gives_on_a_cpu(work, shape):
    expected = WORKS[work](interp.load_model(tiny.network(**tiny.SHAPES[shape]), tiny.tokenizer()))
    network = tiny.network(**tiny.SHAPES[shape])
    with simulated_gpus():
        found = WORKS[work](on_two_gpus(network))
    assert_close(found, expected, 3e-4)


def test_bfloat16_on_two_gpus_gives_what_it_gives_on_one(gpus):
    one, two = (place(tiny.network().bfloat16()) for place in (partial(on_one_gpu, gpus), on_two_gpus))
    assert_close(interp.probe("demo", two, **ONE).probes, interp.probe("demo", one, **ONE).probes, 1e-6)


def test_a_family_of_your_own_is_checked_on_two_gpus(gpus):
    network = spread(tiny.network(), "model.layers")
    assert interp.load_model(network, tiny.tokenizer(), family=interp.Family("mine")).family.name == "mine"


@pytest.mark.parametrize("method", ["ralm", "instructrag"])
def test_a_batch_of_probes_equals_its_prompts_alone(gpus, method, tmp_path):
    model = on_one_gpu(gpus)
    settings = MANY | {"method": method, "max_new_tokens": 2, "target": "gold,substitute"}
    interp.probe("demo", model, out=tmp_path, **settings | {"limit": 1})
    settings["banks"] = tmp_path if method == "instructrag" else None
    gpus.batches.clear()
    packed = interp.probe("demo", model, **settings).probes
    ((_, packed_tokens),) = gpus.batches
    gpus.batches.clear()
    alone = interp.probe("demo", model, batch_size=1, **settings).probes
    assert len(gpus.batches) >= len(alone) / 2
    assert packed_tokens == sum(tokens for _, tokens in gpus.batches)  # no padding, and the same starts are shared
    assert_close(packed, alone)


def test_a_packed_probe_starts_fewer_kernels_than_a_plain_pass(gpus):
    def kernels():
        only_views = ("__getitem__", "__len__", "view", "transpose", "unsqueeze", "split", "dim", "size", "detach")
        return sum(name not in only_views for name in gpus.calls)

    model = on_one_gpu(gpus, tiny.network(num_hidden_layers=32, initializer_range=0.05).bfloat16())
    probes = interp.probe("demo", model, **MANY | {"limit": 16}).probes
    packed = kernels() / len(probes)
    gpus.calls.clear()
    with torch.no_grad():
        model.network(torch.tensor([list(probes["prompt_ids"][0])], device="cuda:0"), logits_to_keep=1)
    assert packed < kernels()


def test_a_full_batch_needs_few_kernels_for_each_probe_and_one_read(gpus):
    model = on_one_gpu(gpus, tiny.network(num_hidden_layers=32, initializer_range=0.05).bfloat16())
    gpus.kernels.clear()
    gpus.reads.clear()
    probes = interp.probe("demo", model, **MANY | {"limit": 24}).probes
    assert len(gpus.batches) == 1
    assert gpus.kernels.count("scaled_dot_product_attention") == 31  # the last layer needs the read rows alone
    assert len(gpus.kernels) / len(probes) < 100
    reads = len(gpus.reads)
    gpus.reads.clear()
    interp.probe("demo", model, **MANY | {"limit": 24, "batch_size": 20})
    assert len(gpus.reads) - reads == len(gpus.batches) - 2  # one for each further batch


def test_the_host_stores_and_encodes_while_a_batch_runs(gpus, monkeypatch):
    def noting(event, function):
        return lambda *arguments, **keywords: events.append(event) or function(*arguments, **keywords)

    events, model = [], on_one_gpu(gpus)
    monkeypatch.setattr(Prober, "_capture", noting("start ", Prober._capture))
    monkeypatch.setattr(Prober, "_finish", noting("wait ", Prober._finish))
    monkeypatch.setattr(loop, "_store", noting("store ", loop._store))
    monkeypatch.setattr(PromptEncoder, "encode_with_answers", noting("encode ", PromptEncoder.encode_with_answers))
    interp.probe("demo", model, condition="clean", batch_size=3, **MANY)
    assert [event for event, _ in groupby("".join(events).split())] == (
        "encode start encode wait start store encode wait start store wait store".split()
    )


def test_the_batch_before_a_failure_is_stored(gpus, tmp_path):
    model = on_one_gpu(gpus)
    gpus.fits = lambda ids: len(gpus.batches) < 2
    with pytest.raises(interp.InterpError, match="Out of memory while probing"):
        interp.probe("demo", model, condition="clean", batch_size=3, out=tmp_path, **MANY)
    assert len(interp.open_run(tmp_path).probes) == 5  # the shared instruction takes one of the six places


@pytest.mark.parametrize(
    "shape", ["llama", "mistral, a window", "gemma2, soft caps", "gpt_oss, sinks", "gemma4, as e4b"]
)
def test_any_mixture_of_prefixes_branches_and_blocks_attends_as_each_item_alone(shape):
    def items_of(seed, seen):
        draw = np.random.default_rng(seed).integers
        items, earlier = [], None
        for _ in range(9):
            taken = draw(len(earlier.prompt.ids) - 1) if earlier and draw(3) else 0
            ids = (*(earlier.prompt.ids[:taken] if taken else ()), *draw(900, size=draw(40, 70)).tolist())
            blocked = ((len(ids) - 9, len(ids) - 4),) if seed % 2 and draw(2) else ()
            prompt = Prompt(ids, ((1, 5), (7, 20))[: draw(3)], blocked=blocked)
            prefix = earlier.keep.cut(min(taken, earlier.prompt.in_common(prompt))) if taken else NO_PREFIX
            for branch in range(draw(1, 4)):
                target = draw(900, size=draw(1, 6)).tolist()
                seen.append(Recorder(prompt, target, [1]))
                keep = NO_PREFIX if branch else KeyValues(len(ids) - 1)
                items.append(Item(prompt, target, seen[-1].hooks, prefix, keep))
                earlier = earlier if branch else items[-1]
        return items

    for seed in range(4):
        network = tiny.network(**tiny.SHAPES[shape])
        alone, together = [], []
        runner = Runner(Backend(network))
        expected = [runner.forward([replace(one, prefix=NO_PREFIX)])[0] for one in items_of(seed, alone)]
        expected = [one.recorded(output, network.device) for one, output in zip(alone, expected, strict=True)]
        with simulated_gpus() as gpus:
            runner = Runner(Backend(network.to("cuda:0")))
            items = items_of(seed, together)
            second_pass = [index for index, item in enumerate(items) if item.keep.length][4]
            outputs = runner.forward(items[:second_pass]) + runner.forward(items[second_pass:])
            assert "index_copy_" in gpus.kernels
            assert "bmm" not in gpus.kernels  # no tree was taken by itself
            for recorder, output, wanted in zip(together, outputs, expected, strict=True):
                for name, found in vars(recorder.recorded(output, network.device)).items():
                    torch.testing.assert_close(found.cpu(), getattr(wanted, name), atol=5e-4, rtol=1e-4)


def test_generation_leaves_room_for_the_copies_of_its_experts(gpus):
    model = on_one_gpu(gpus, tiny.network(**tiny.SHAPES["mixtral"] | {"intermediate_size": 20_000}))
    two_experts = 2 * 3 * 32 * 20_000 * 4
    assert expert_bytes_per_row(model.network) == two_experts
    gpus.free_bytes = 2 * 3.5 * two_experts
    prompts = [Prompt((0, number)) for number in range(8)]
    LocalGenerator(model, None).complete(prompts, Decoding(max_new_tokens=2, end_ids=()))
    assert max(rows for rows, _ in gpus.batches) == 3


def test_batches_follow_the_free_memory(gpus):
    model = on_one_gpu(gpus)
    gpus.free_bytes = 2 * 700 * bytes_per_token(model.config, 4)
    interp.probe("demo", model, **MANY)
    assert 200 < max(tokens for _, tokens in gpus.batches) <= 700
    gpus.batches.clear()
    interp.evaluate("demo", model, max_new_tokens=1, condition="clean", **MANY)
    assert 300 < max(rows * tokens for rows, tokens in gpus.batches) <= 700


def test_probes_recover_from_running_out_of_memory_and_grow_again(gpus):
    model = on_one_gpu(gpus)
    expected = interp.probe("demo", model, **MANY).probes
    gpus.batches.clear()
    gpus.fits = lambda ids: ids.numel() < 250 or len(gpus.batches) >= 2
    assert_close(interp.probe("demo", model, **MANY).probes, expected)
    assert max(tokens for _, tokens in gpus.batches[:2]) < 250 < max(tokens for _, tokens in gpus.batches[2:])


def test_one_prompt_that_does_not_fit_is_an_error(gpus):
    model = on_one_gpu(gpus)
    gpus.fits = lambda ids: False
    with pytest.raises(interp.InterpError, match="Out of memory while probing"):
        interp.probe("demo", model, **MANY)


def test_a_limit_that_keeps_failing_to_grow_tries_less_and_less_often():
    limit, failures = BatchLimit(64), []
    for step in range(200):
        if limit.size > 8:
            limit.ran_out(limit.size)
            failures.append(step)
        else:
            limit.fitted()
    assert failures[:3] == [0, 1, 2]
    assert np.diff(failures[2:]).tolist() == [3, 5, 9, 17, 33, 65]


def test_cudnn_never_plans_attention_and_is_allowed_again_afterwards(gpus):
    model = on_one_gpu(gpus)
    interp.evaluate("demo", model, probes=True, max_new_tokens=2, **ONE)
    interp.patch("demo", model, **ONE)
    assert gpus.cudnn_was_allowed == {False}
    assert torch.backends.cuda.cudnn_sdp_enabled()


@pytest.mark.parametrize("device", ["cpu", "cuda:0"])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("shape", ["llama", "gpt2", "gemma2, soft caps"])
def test_the_lens_rounds_nothing_to_16_bits(shape, dtype, device):
    network = tiny.network(**tiny.SHAPES[shape] | {"initializer_range": 1.0}).to(dtype)
    pre_ffn, added = torch.randn(2, 3, 20, 32, generator=torch.Generator().manual_seed(0)).to(dtype)
    post_ffn = pre_ffn + added / 4
    before, after = (Oracle(network).lens(states.double().numpy()) for states in (pre_ffn, post_ffn))
    with simulated_gpus():
        placed = copy.deepcopy(network).to(device)
        pks = Lens(placed, family_of(network.config)).pks(pre_ffn.to(device), post_ffn.to(device)).cpu()
    np.testing.assert_allclose(pks, jensenshannon(before, after, axis=-1) ** 2, atol=2e-5, rtol=0)
