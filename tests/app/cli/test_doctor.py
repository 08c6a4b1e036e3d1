"""`interp doctor` passes a sound machine, and each of its checks can fail."""

import json

import pytest
import torch

import interp
from interp.app.doctor import oracle
from interp.data.prompts.tokens import Prompt
from interp.model.forward import tree_attention
from tests import tiny
from tests.model.test_other_models import network_of
from tests.oracle import Oracle


def findings(cli, model, *flags, status=0):
    done = cli("doctor", "--model", model, "--limit", 3, "--json", *flags)
    assert done.returncode == status, done.stderr + done.stdout
    report = json.loads(done.stdout)
    assert report["passed"] == (status == 0)
    return {finding["topic"]: finding for finding in report["findings"]}


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_sound_machine(cli, model_folder, tmp_path, dtype):
    found = findings(cli, model_folder, "--dtype", dtype)
    assert [found[topic]["passed"] for topic in ("Memory", "Oracle", "Probe batch")] == [True] * 3
    size = 4 if dtype == "float32" else 2
    assert found["Memory"]["values"]["weight_bytes"] == size * sum(w.numel() for w in tiny.network().parameters())
    assert (found["Oracle"]["values"]["differences"]["logprobs"] > 1e-3) == (dtype == "bfloat16")
    assert list(tmp_path.iterdir()) == []


def test_the_estimate_is_for_the_whole_job(cli, model_folder, monkeypatch):
    monkeypatch.setattr("interp.app.doctor.checkup._MOST_QUESTIONS", 20)
    monkeypatch.setattr("interp.app.doctor.rates.SECONDS_OF_PROBING", 0)
    rate = findings(cli, model_folder, "--limit", "all")["Rate"]["values"]
    assert rate["probes"] == pytest.approx(len(interp.contexts("demo", limit="all")), rel=0.1)
    assert rate["seconds"] == pytest.approx(rate["probes"] / rate["probes_per_second"])


def test_it_prints_a_line_for_each_finding(cli, model_folder):
    lines = cli("doctor", "--model", model_folder, "--limit", 2).stdout.splitlines()
    topics = [line[:13].strip() for line in lines if line[0] != " "]
    assert topics == ["Software", "Device", "Memory", "Generation", "Oracle", "Probe batch", "Rate"]


def test_a_job_that_does_not_fit_is_told_before_any_weights_are_read(cli, tmp_path, monkeypatch):
    sizes = {"vocab_size": 128256, "hidden_size": 4096, "intermediate_size": 14336, "num_hidden_layers": 32}
    type(tiny.network().config)(**sizes, num_attention_heads=32, num_key_value_heads=8).save_pretrained(tmp_path / "8b")
    tiny.tokenizer().save_pretrained(tmp_path / "8b")
    monkeypatch.setattr("interp.app.doctor.machine.free_bytes", lambda _: 12e9)
    memory = findings(cli, tmp_path / "8b", "--dtype", "bfloat16", status=1)["Memory"]
    assert "16.1 GB of weights" in memory["text"]
    assert "does not fit" in memory["text"]


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_wrong_attention_kernel_fails_the_oracle(cli, model_folder, monkeypatch, dtype):
    sound = tree_attention.scaled_dot_product_attention
    monkeypatch.setattr(
        tree_attention, "scaled_dot_product_attention", lambda *parts, **more: sound(*parts, **more).flip(1)
    )
    assert "Do not publish" in findings(cli, model_folder, "--dtype", dtype, status=1)["Oracle"]["text"]


def test_a_product_that_depends_on_its_batch_fails(cli, model_folder, monkeypatch):
    embed = torch.nn.Embedding.forward
    monkeypatch.setattr(
        torch.nn.Embedding, "forward", lambda module, ids: embed(module, ids) + (ids.numel() > 600 or len(ids) > 1)
    )
    found = findings(cli, model_folder, status=1)
    assert [found[topic]["passed"] for topic in ("Oracle", "Probe batch", "Generation")] == [True, False, False]


def test_a_model_that_cannot_be_probed_is_checked_as_far_as_it_goes(cli, tmp_path):
    network_of("codegen").save_pretrained(tmp_path / "model")
    tiny.tokenizer().save_pretrained(tmp_path / "model")
    found = findings(cli, tmp_path / "model")
    assert (found["Generation"]["passed"], "not supported" in found["Probes"]["text"]) == (True, True)


@pytest.mark.parametrize("shape", tiny.SHAPES)
def test_the_doctors_oracle_reads_16_bit_weights_as_the_tests_oracle_does(shape):
    model = interp.load_model(tiny.network(**tiny.SHAPES[shape]).bfloat16(), tiny.tokenizer())
    prompt, target, before = Prompt(tuple(range(10, 100)), ((3, 20), (30, 80))), (5, 6, 7), model.describe()
    with oracle.in_float32(model.network):
        found = oracle.plain_scores(model.network, model.family, prompt, target)
    expected = Oracle(model.network)(prompt.ids, target, prompt.passage_spans)
    for name, values in found.items():
        assert values.numpy() == pytest.approx(expected[name], abs=2e-4), name
    assert model.describe() == before
