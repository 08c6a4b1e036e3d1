"""Evaluating and probing with an adapter."""

import json
import shutil

import peft
import pytest
import torch
from safetensors.torch import load_file, save_file
from scipy import stats

import interp
from interp import InterpError
from tests import tiny
from tests.oracle import Oracle
from tests.rows import assert_same_rows

pytestmark = pytest.mark.usefixtures("bare_pages")
SMALL = {"top_k": 2, "max_new_tokens": 6, "progress": False}


@pytest.fixture(scope="module")
def adapter(model_folder, tmp_path_factory):
    out = tmp_path_factory.mktemp("adapters") / "link"
    return interp.train("demo", model_folder, out=out, method="ideal-rag", limit=4, learning_rate=0.02, **SMALL)


@pytest.fixture(scope="module")
def runs(model_folder, adapter, tmp_path_factory):
    """Without the adapter, and with it."""
    same = {"limit": 4, "exclude": adapter, "condition": "counter-all", "probes": True, **SMALL}
    folder = tmp_path_factory.mktemp("runs")
    return (
        interp.evaluate("demo", model_folder, method="ideal-rag", out=folder / "without", **same),
        interp.evaluate("demo", adapter=adapter, out=folder / "with", **same),
    )


def merged(adapter):
    return peft.PeftModel.from_pretrained(tiny.network(), adapter.path).merge_and_unload()


def test_only_the_last_stage_uses_it_and_has_no_demonstrations(runs, adapter):
    earlier = [run.responses.query("stage != 'link'")[["stage", "text"]].to_numpy().tolist() for run in runs]
    assert earlier[0] == earlier[1]
    assert {stage for stage, _ in earlier[0]} == {"knowledge", "internal", "external", "closed-book"}
    assert set(runs[0].banks["bank"]) - set(runs[1].banks["bank"]) == {"link"}
    tokenizer, texts = tiny.tokenizer(), []
    for row in runs[1].responses.query("stage == 'link'").itertuples():
        assert tokenizer.decode(row.prompt_ids).count("Question:") == 1
        ids = torch.tensor([row.prompt_ids.tolist()])
        outputs = [
            net.generate(ids, max_new_tokens=6, eos_token_id=[1, 3]) for net in (merged(adapter), tiny.network())
        ]
        texts.append(
            [row.text, *(tokenizer.decode(o[0, ids.shape[1] :], skip_special_tokens=True).strip() for o in outputs)]
        )
    stored, with_it, without = zip(*texts, strict=True)
    assert stored == with_it != without


@pytest.mark.parametrize("backend", ["auto", "transformer-lens", "nnsight"])
def test_probes_are_those_of_the_merged_model(adapter, backend):
    network = tiny.network()
    run = interp.probe(
        "demo", network, tokenizer=tiny.tokenizer(), adapter=adapter, exclude=adapter, limit=2, backend=backend, **SMALL
    )
    Oracle(merged(adapter)).check(run.probes, 2e-4)
    with pytest.raises(AssertionError):
        Oracle(network).check(run.probes, 1e-2)
    assert network.state_dict().keys() == tiny.network().state_dict().keys()
    assert all(parameter.requires_grad for parameter in network.parameters())


def test_trained_questions_are_refused_under_any_id(adapter, model, runs):
    trained = set(adapter.examples().query("split == 'train'")["example_id"])
    assert not trained & set(runs[1].contexts["example_id"])
    disguised = [row | {"id": "x", "question": row["question"].upper()} for row in tiny.DEMO if row["id"] in trained]
    rows = [disguised[0], next(row for row in tiny.DEMO[::-1] if row["id"] not in trained)]
    for work in (interp.probe, interp.evaluate):
        with pytest.raises(InterpError, match=r"trained on 1 of these 2 questions.*--exclude"):
            work(rows, model, adapter=adapter, **SMALL)
    allowed = interp.evaluate(rows, model, adapter=adapter, allow_trained_questions=True, **SMALL)
    assert "it was trained on 1 of these questions" in dict(allowed.header())["Adapter"]
    with pytest.raises(InterpError, match="leaves no question"):
        interp.evaluate(disguised, model, exclude=adapter, **SMALL)


def test_another_base_model_is_refused_by_name(adapter, model_folder, tmp_path, cli):
    other = tiny.save(tmp_path / "other-llama", seed=1)
    done = cli("pks", "--model", other, "--adapter", adapter.path, "--exclude", adapter.path, "--out", "out")
    assert done.returncode == 2
    assert f"trained on {model_folder}, not on {other}" in done.stderr
    assert not (tmp_path / "out").exists()
    copied = shutil.copytree(model_folder, tmp_path / "copied")
    assert len(interp.probe("demo", copied, adapter=adapter, exclude=adapter, limit=1, **SMALL).probes)


def test_an_adapter_from_elsewhere_runs_on_the_model_it_names(model_folder, tmp_path, monkeypatch):
    network = interp.load_model(model_folder).network
    config = peft.LoraConfig(target_modules=["q_proj", "down_proj"], init_lora_weights=False)
    peft.get_peft_model(network, config).save_pretrained(tmp_path)
    with pytest.warns(interp.AdapterWarning, match="did not train this adapter"):
        run = interp.probe("demo", adapter=tmp_path, limit=1, **SMALL)
    Oracle(merged(interp.Adapter(tmp_path))).check(run.probes, 2e-4)
    with pytest.raises(InterpError, match="questions are unknown"):
        interp.probe("demo", model_folder, exclude=tmp_path)
    stored = load_file(tmp_path / "adapter_model.safetensors")
    save_file(dict(list(stored.items())[1:]), tmp_path / "adapter_model.safetensors")
    with pytest.raises(InterpError, match="is missing"):
        interp.probe("demo", adapter=tmp_path, limit=1, **SMALL)
    monkeypatch.setattr("transformers.utils.cached_file", None)  # refused before any download
    with pytest.raises(InterpError, match="not on meta-llama/Meta-Llama-3-8B-Instruct"):
        interp.probe("demo", "llama-3-8b", adapter=tmp_path, limit=1, **SMALL)


def test_what_does_not_go_with_it_is_refused(adapter, runs, model_folder, tmp_path):
    same = {"exclude": adapter, "limit": 4, **SMALL}
    changed = shutil.copytree(adapter.path, tmp_path / "changed")
    (changed / "adapter_model.safetensors").write_bytes(b"cut")
    newer = shutil.copytree(adapter.path, tmp_path / "newer")
    (newer / "manifest.json").write_text(json.dumps(adapter.manifest | {"format_version": 99}))
    for settings, message in (
        ({"adapter": adapter, "method": "ralm"}, "trained for ideal-rag"),
        ({"adapter": adapter, "server": "http://127.0.0.1:9"}, "Leave out --server"),
        ({"adapter": adapter, "out": runs[0].path}, "made with no adapter"),
        ({"method": "ideal-rag", "out": runs[1].path}, "made with the adapter"),
        ({"adapter": tmp_path / "nowhere"}, "holds no adapter"),
        ({"adapter": changed}, "has changed"),
        ({"adapter": newer}, "Upgrade interp"),
    ):
        with pytest.raises(InterpError, match=message):
            interp.evaluate("demo", model_folder, **same, **settings)


@pytest.mark.slow
def test_ray_workers_use_it_and_intervene_and_patch_alike(adapter):
    same = {"adapter": adapter, "exclude": adapter, "limit": 2, "device": "cpu", **SMALL}
    same |= {"target": "after-rationale", "scale_ffn": "1=0.5", "heads": True}
    spread, alone = (interp.patch("demo", workers=workers, **same) for workers in (2, 1))
    assert "link" in set(spread.responses["stage"])  # the stage that the adapter writes
    assert_same_rows(spread, alone)
    assert spread.patching()["mean"].tolist() == pytest.approx(alone.patching()["mean"].tolist(), abs=1e-4)
    assert spread.rank_heads()["ecs"].tolist() == pytest.approx(alone.rank_heads()["ecs"].tolist(), abs=1e-4)


def test_report_sets_runs_side_by_side(runs, cli):
    paths = [run.path for run in runs]
    short = cli("report", *paths).stdout
    assert ("Differences from unchanged" in short, short.count("Page: ")) == (True, 1)
    done = cli("report", *paths, "--details")
    page = (paths[1] / "comparison.html").read_text()
    assert "Side by side, on 4 shared questions" in done.stdout
    assert "on the 4 questions that all runs were shown alike" in page
    for expected in ("adapter link", "Differences from unchanged"):
        assert expected in done.stdout
        assert expected in page
    document = json.loads(cli("report", *paths, "--json").stdout)
    assert len(document["runs"]) == 2
    (row,) = (row for row in document["comparison"]["differences"] if row["score"] == "css")
    without, with_it = (run.scores()["css"].dropna() for run in runs)
    assert row["change"] == pytest.approx(with_it.mean() - without.mean())
    all_one_way = 2 / 2 ** len(without)  # no test of so few pairs can say more
    assert row["p"] == pytest.approx(max(all_one_way, stats.ttest_rel(with_it, without).pvalue))
