import copy
import json
import shutil

import numpy as np
import peft
import pytest
import torch
import transformers
from safetensors.torch import load_file

import interp
from interp import InterpError
from interp.training import lora
from tests import tiny

pytestmark = pytest.mark.usefixtures("bare_pages")
QUICK = {"limit": 4, "held_out": 2, "top_k": 2, "max_new_tokens": 6, "progress": False}
# Answers that no passage, question or random output spells, so that one in a prompt can only have been put there.
SECRETS = [row | {"answers": [f"Zqxj{number}vw"], "substitute": None} for number, row in enumerate(tiny.DEMO[:6])]


def weights(adapter):
    return load_file(adapter.path / "adapter_model.safetensors")


def assert_same_weights(first, second, tolerance=0.0):
    torch.testing.assert_close(weights(first), weights(second), rtol=0, atol=tolerance)


def summed_loss(network, row):
    """transformers' own loss, over the whole sequence with the prompt's labels masked."""
    ids = torch.tensor([[*row["prompt_ids"], *row["completion_ids"]]]).long()
    labels = ids.clone()
    labels[:, : len(row["prompt_ids"])] = -100
    return network(ids, labels=labels).loss * len(row["completion_ids"])


def test_prompt_tokens_carry_no_loss(model, tmp_path):
    """One step over all examples: its loss is the completions', and AdamW moves each weight against that gradient."""
    recipe = {"epochs": 1, "train_batch_size": 4, "lora_dropout": 0, "learning_rate": 1e-3}
    adapter = interp.train("demo", model, out=tmp_path, **QUICK, **recipe)
    rows = adapter.examples().query("split == 'train'").to_dict("records")
    start = peft.PeftModel.from_pretrained(tiny.network(), tmp_path, is_trainable=True)
    outputs = {name: p for name, p in start.named_parameters() if "lora_B" in name}
    trained = {name: p.detach().clone() for name, p in outputs.items()}
    for parameter in outputs.values():
        parameter.data.zero_()
    loss = sum(summed_loss(start, row) for row in rows) / sum(len(row["completion_ids"]) for row in rows)
    loss.backward()
    assert adapter.manifest["result"]["losses"] == pytest.approx([loss.item()], abs=1e-4)
    for name, parameter in outputs.items():
        clear = parameter.grad.abs() > 1e-4
        assert clear.any()
        torch.testing.assert_close(trained[name][clear], -1e-3 * parameter.grad[clear].sign(), rtol=0.02, atol=0)


@pytest.mark.parametrize("method", ["ralm", "instructrag", "ideal-rag"])
def test_inputs_are_the_evaluated_prompts_and_show_no_answer(model, tmp_path, method):
    shared = {"method": method}
    if method == "ideal-rag":  # the earlier stages keep their demonstrations
        shared["seed_dataset"] = tiny.write_jsonl(tmp_path / "seeds.jsonl", tiny.DEMO[10:14])
    adapter = interp.train(SECRETS, model, out=tmp_path / "adapter", **QUICK, **shared)
    examples = adapter.examples().set_index("example_id")
    evaluated = interp.evaluate(
        SECRETS, model, adapter=adapter, allow_trained_questions=True, condition="clean", top_k=2, max_new_tokens=6,
        progress=False, **shared,
    )  # fmt: skip
    last = evaluated.responses.query("stage in ('answer', 'rationale', 'link')").set_index("example_id")
    assert len(examples) == len(last) == 6
    for row in SECRETS:
        prompt, completion = map(model.tokenizer.decode, examples.loc[row["id"], ["prompt_ids", "completion_ids"]])
        assert list(examples.loc[row["id"], "prompt_ids"]) == list(last.loc[row["id"], "prompt_ids"])
        assert "Zqxj" not in prompt
        assert prompt.count("<|im_start|>user") == 1
        assert completion.endswith(("" if method == "ralm" else "\nAnswer:") + f" {row['answers'][0]}<|im_end|>")
    stored = interp.open_run(adapter.path / "run").responses
    shows_answer = stored["prompt_ids"].map(model.tokenizer.decode).str.contains("Zqxj")
    assert list(shows_answer) == list(stored["stage"].str.endswith("-seen"))
    assert sum(shows_answer) == (0 if method == "ralm" else 6)
    for row in stored[stored["stage"].str.endswith("-seen")].itertuples():
        assert row.text[:3] in model.tokenizer.decode(examples.loc[row.example_id, "completion_ids"])


def test_on_false_passages_the_completion_is_the_true_answer(model, tmp_path):
    adapter = interp.train("demo", model, out=tmp_path, condition="counter-all", **QUICK)
    contexts = interp.open_run(tmp_path / "run").contexts.set_index("example_id")
    assert len(adapter.examples())
    for row in adapter.examples().itertuples():
        context = contexts.loc[row.example_id]
        assert context["substitute"] in model.tokenizer.decode(row.prompt_ids)
        assert context["gold"] not in model.tokenizer.decode(row.prompt_ids)
        assert model.tokenizer.decode(row.completion_ids) == f" {context['gold']}<|im_end|>"


def test_one_example_takes_real_steps_with_the_published_settings(model, tmp_path):
    before = copy.deepcopy(model.network.state_dict())
    adapter = interp.train(tiny.DEMO[:1], model, out=tmp_path, progress=False)
    config, recipe = peft.LoraConfig.from_pretrained(tmp_path), adapter.manifest["training"]["recipe"]
    assert (config.r, config.lora_alpha, config.lora_dropout) == (8, 16, 0.05)
    assert (recipe["epochs"], recipe["learning_rate"], recipe["warmup"]) == (2, 2.5e-5, 0.03)
    assert len(adapter.manifest["result"]["losses"]) == recipe["steps"] == 2
    assert len(weights(adapter)) == 3 * 7 * 2
    # AdamW moves a weight by about the rate: all of it in the first step, and half in the second.
    moved = [float(value.abs().max()) for name, value in weights(adapter).items() if "lora_B" in name]
    assert moved == pytest.approx([3.75e-5] * 21, rel=0.05)
    torch.testing.assert_close(model.network.state_dict(), before, rtol=0, atol=0)
    assert all(parameter.requires_grad and parameter.grad is None for parameter in model.network.parameters())
    assert not [path for path in tmp_path.rglob("*") if path.suffix in (".pt", ".pth", ".bin")]


def test_the_held_out_loss_is_that_of_peft_and_it_falls(model, tmp_path):
    adapter = interp.train("demo", model, out=tmp_path, **QUICK | {"limit": 12, "held_out": 5}, learning_rate=0.01)
    rows = adapter.examples().query("split == 'held-out'").to_dict("records")
    result = adapter.manifest["result"]["held_out_loss"]
    for key, network in (
        ("baseline_mean", tiny.network()),
        ("mean", peft.PeftModel.from_pretrained(tiny.network(), tmp_path)),
    ):
        expected = np.mean([summed_loss(network, row).item() / len(row["completion_ids"]) for row in rows])
        assert result[key] == pytest.approx(expected, abs=1e-4)
    assert result["n"] == 5
    assert result["change"] < 0
    assert len(adapter.questions) == 12


@pytest.mark.parametrize(
    "shape", ["mixtral", "gemma2, soft caps", "gemma3, with vision", "gpt2", "falcon, as 7b", "mpt"]
)
def test_other_families_train(shape, tmp_path):
    network = tiny.network(**tiny.SHAPES[shape])
    adapter = interp.train("demo", network, tokenizer=tiny.tokenizer(), out=tmp_path, **QUICK, learning_rate=0.01)
    assert all(value.any() for value in weights(adapter).values())
    assert adapter.manifest["result"]["held_out_loss"]["change"] != 0


@pytest.fixture(scope="module")
def whole(model, tmp_path_factory):
    return interp.train("demo", model, out=tmp_path_factory.mktemp("whole"), method="instructrag", **QUICK)


def interrupt(model, out, monkeypatch, step=6):
    calls, real = [], lora.completion_loss

    def failing(*arguments, **keywords):
        calls.append(1)
        if len(calls) == step:
            raise KeyboardInterrupt
        return real(*arguments, **keywords)

    monkeypatch.setattr(lora, "completion_loss", failing)
    with pytest.raises(KeyboardInterrupt):
        interp.train("demo", model, out=out, method="instructrag", **QUICK)
    return calls


@pytest.mark.parametrize("step", [3, 5, 7])
def test_an_interrupted_training_ends_with_the_same_weights(model, whole, tmp_path, monkeypatch, step):
    calls = interrupt(model, tmp_path, monkeypatch, step)
    (tmp_path / f"checkpoints/checkpoint-{step}").mkdir()  # as a kill leaves it
    (tmp_path / f"checkpoints/checkpoint-{step}/adapter_model.safetensors").write_text("half")
    with pytest.raises(InterpError, match="unfinished"):
        interp.Adapter(tmp_path)
    with pytest.raises(InterpError, match=r"trained with --learning-rate 2\.5e-05"):
        interp.train("demo", model, out=tmp_path, method="instructrag", learning_rate=0.1, **QUICK)
    monkeypatch.setattr("interp.model.generation.local.LocalGenerator._parts", None)  # the completions are stored
    resumed = interp.train("demo", model, out=tmp_path, method="instructrag", **QUICK)
    assert len(calls) == 8 + 1
    assert_same_weights(resumed, whole)
    assert resumed.manifest["result"] == whole.manifest["result"]
    assert not (tmp_path / "checkpoints").exists()


def test_a_damaged_checkpoint_is_named(model, tmp_path, monkeypatch):
    interrupt(model, tmp_path, monkeypatch)
    (tmp_path / "checkpoints/checkpoint-5/optimizer.pt").write_text("damaged")
    with pytest.raises(InterpError, match="checkpoint-5 is damaged"):
        interp.train("demo", model, out=tmp_path, method="instructrag", **QUICK)


def test_a_full_disk_is_one_message(model, tmp_path, monkeypatch):
    monkeypatch.setattr(transformers.Trainer, "_save_rng_state", lambda *_: torch.save(torch.ones(9999), "/dev/full"))
    with pytest.raises(InterpError, match=r"Cannot write .*checkpoints"):
        interp.train("demo", model, out=tmp_path, **QUICK)


def test_a_finished_adapter_is_never_overwritten(model, whole, tmp_path, monkeypatch):
    monkeypatch.setattr(lora.Lora, "fit", None)
    same = {"out": whole.path, "method": "instructrag", **QUICK}
    assert interp.train("demo", model, **same).sha256 == whole.sha256
    for change, named in ({"limit": 5}, "other questions"), ({"method": "ralm"}, "instructrag"), ({"epochs": 3}, "2"):
        with pytest.raises(InterpError, match=f"trained with .*{named}"):
            interp.train("demo", model, **same | change)
    assert interp.Adapter(whole.path).manifest == whole.manifest


def test_completions_serve_another_recipe(model, whole, tmp_path, monkeypatch):
    shutil.copytree(whole.path / "run", tmp_path / "run")
    monkeypatch.setattr("interp.model.generation.local.LocalGenerator._parts", None)
    same = {"out": tmp_path, "method": "instructrag", **QUICK}
    assert interp.train("demo", model, lora_rank=2, prepare_only=True, **same) is None
    assert_same_weights(interp.train("demo", model, recompute_activations=True, **same), whole, 1e-7)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"method": "extract"}, "ralm, instructrag, ideal-rag"),
        ({"method": "ralm,ideal-rag"}, "one method"),
        ({"held_out": 80, "limit": None}, "leaves none"),
        ({"lora_dropout": 1}, "at most"),
        ({"learning_rate": float("nan")}, "at least"),
        ({"adapter": "x"}, "no effect here"),
    ],
)
def test_bad_settings_leave_nothing_behind(model, tmp_path, settings, message):
    with pytest.raises(InterpError, match=message):
        interp.train("demo", model, out=tmp_path / "new", **QUICK | settings)
    assert not (tmp_path / "new").exists()


def test_other_folders_are_left_alone(model, run, whole, tmp_path):
    (tmp_path / "adapter_config.json").write_text("{}")
    for out in (tmp_path, run.path):
        with pytest.raises(InterpError, match="folder"):
            interp.train("demo", model, out=out, **QUICK)
    with pytest.raises(InterpError, match="kind 'adapter'"):
        interp.evaluate("demo", model, out=whole.path, progress=False)


def test_the_command_trains_and_says_how_to_go_on(cli, model_folder):
    command = ("train", "--model", model_folder, "--limit", 3, "--held-out", 1, "--top-k", 1, "--out", "adapter")
    done = cli(*command)
    assert "6 steps of 1" in done.stdout
    assert "Training: 0/6" in done.stderr
    document = json.loads(cli(*command, "--json").stdout)
    assert (document["examples"], document["held_out_loss"]["n"], document["conditions"]) == (3, 1, ["clean"])
    suggested = done.stdout.partition("Next: interp ")[2].split()
    assert cli(*suggested, "--limit", 2, "--max-new-tokens", 2).returncode == 0
