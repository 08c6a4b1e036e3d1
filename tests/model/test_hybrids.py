"""Models in which some layers have no attention. What a layer lacks is absent, and never 0."""

import json

import numpy as np
import pytest

import interp
from interp import Site
from tests import tiny
from tests.account_oracle import AccountOracle, dense
from tests.accounts.test_terms import ONE, check_sources
from tests.browser import drawn, opened
from tests.oracle import Oracle
from tests.simulated_gpus import simulated_gpus
from tests.site_oracle import SiteOracle

ATTENDING = [1, 3]
FEW = {"limit": 3, "top_k": 2, "progress": False}
every_hybrid = pytest.mark.parametrize("shape", tiny.HYBRIDS)


def loaded(shape, **options):
    if options.get("backend") == "nnsight":
        pytest.importorskip("nnsight")
    return interp.load_model(tiny.network(**tiny.HYBRIDS[shape]), tiny.tokenizer(), **options)


def with_an_ffn(model):
    return [2, 5] if model.family.name == "nemotron_h" else list(range(model.layer_count))


def present(values):
    """The layers that have values. Any other must have none at all."""
    missing = np.isnan(np.asarray(values)).reshape(len(values), -1)
    assert (missing.all(1) == missing.any(1)).all()
    return np.flatnonzero(~missing[:, 0]).tolist()


@every_hybrid
@pytest.mark.parametrize("backend", ["transformers", "nnsight"])
def test_probes_agree_with_the_oracle(shape, backend, bare_pages):
    model = loaded(shape, backend=backend)
    probes = interp.probe("demo", model, target="gold,substitute", **FEW | {"limit": 2}).probes
    Oracle(model.network).check(probes, 2e-4)
    assert present(dense(probes["attention"][0])) == ATTENDING
    assert present(dense(probes["pks"][0])) == with_an_ffn(model)


@every_hybrid
def test_on_a_gpu_no_state_passes_from_one_prompt_to_the_next(shape, bare_pages):
    network = tiny.network(**tiny.HYBRIDS[shape])
    oracle = Oracle(network)
    with simulated_gpus():
        probes = interp.probe("demo", network.to("cuda:0"), tokenizer=tiny.tokenizer(), **FEW).probes
    oracle.check(probes, 2e-4)


@pytest.mark.parametrize("shape", tiny.WITH_VISION)
def test_the_text_tower_is_read_in_the_whole_model_and_from_its_folder(shape, tmp_path, bare_pages):
    network = tiny.network(**tiny.WITH_VISION[shape])
    oracle = Oracle(network)
    oracle.check(interp.probe("demo", network, tokenizer=tiny.tokenizer(), **FEW).probes, 2e-4)
    oracle.check(interp.probe("demo", tiny.save(tmp_path, **tiny.WITH_VISION[shape]), **FEW).probes, 2e-4)


@every_hybrid
def test_means_are_over_the_layers_that_have_a_value(shape, bare_pages):
    model = loaded(shape)
    run = interp.probe("demo", model, condition="counter-all", **FEW)
    edited = run.probes.query("condition == 'counter-all'")
    attention = np.mean([dense(cell)[ATTENDING].sum(1).mean() for cell in edited["attention"]])
    pks = np.mean([dense(cell)[with_an_ffn(model)].mean() for cell in edited["pks"]])
    entropy = np.mean([cell[ATTENDING].mean() for cell in edited["attention_entropy"]])
    by_measure = run.attention().query("condition == 'counter-all'").set_index("measure")["mean"]
    assert by_measure[["passages", "entropy"]].tolist() == pytest.approx([attention, entropy])
    assert by_measure.notna().all()
    assert run.mean_pks().query("condition == 'counter-all'")["mean"].item() == pytest.approx(pks)
    assert run.measure_summary("pks", axes=()).query("condition == 'counter-all'")["mean"].item() == pytest.approx(pks)
    assert run.pks_controls()["change"].notna().all()
    assert run.attention_by_layer().dropna(subset="mean")["layer"].unique().tolist() == ATTENDING
    assert interp.attribute("demo", model, **FEW).passage_effects()["attention"].notna().all()


@every_hybrid
@pytest.mark.parametrize("positions", ["target", "all"])
def test_a_capture_has_no_attention_where_the_model_has_none(shape, positions):
    model = loaded(shape)
    capture = interp.capture(model=model, positions=positions, **ONE)
    assert present(capture.attention) == present(capture.attention_entropy) == ATTENDING
    np.testing.assert_allclose(capture.attention[ATTENDING].sum(-1), 1, atol=1e-5)
    some = interp.capture(model=model, positions=positions, layers=[0, 2], **ONE)
    assert present(some.attention) == []
    np.testing.assert_allclose(some.pks(), capture.pks()[[0, 2]], atol=1e-6)


@every_hybrid
def test_each_layer_has_its_term_in_the_account(shape, bare_pages):
    model = loaded(shape)
    oracle = AccountOracle(model.network)
    run = interp.account(model=model, target="gold", confirm_heads=20, progress=False, **ONE)
    for row in run.accounts.to_dict("records"):
        check_sources(row, oracle.check_account(row, 5e-4))
        assert present(dense(row["heads"])) == ATTENDING
        assert len(row["silenced_heads"]) == 8
    oracle.check_effects(row)
    parts = run.account().query("condition == 'counter-all'").set_index("part")["mean"]
    assert parts["recurrent"] == pytest.approx(np.nansum(row["recurrent"]), abs=1e-6)
    total = parts[["embedding", "bias", "ffn", "heads", "recurrent"]].sum(skipna=False)
    assert total == pytest.approx(parts["logit_difference"], abs=1e-4)
    assert sorted(run.account_heads()["layer"].unique()) == ATTENDING


@every_hybrid
def test_patches_agree_with_plain_hooks_and_leave_out_what_is_absent(shape, bare_pages):
    model = loaded(shape)
    oracle = SiteOracle(model.network)
    run = interp.patch(model=model, target="gold", condition="counter-all", progress=False, **ONE)
    probes = run.probes.set_index("condition")
    clean, edited = (list(probes["prompt_ids"][condition]) for condition in ("clean", "counter-all"))
    target = list(probes["target_ids"]["clean"])
    (row,) = run.patches.to_dict("records")
    for part, layers in {
        "attention": ATTENDING,
        "ffn": with_an_ffn(model),
        "residual": range(model.layer_count),
    }.items():
        assert present(row[part]) == list(layers)
        for layer in layers:
            site = part, layer, None
            taken = oracle.run(clean + target, [site])[1][site][len(clean) - 1 : -1]
            change = site, range(len(edited) - 1, len(edited) + len(target) - 1), lambda _, taken=taken: taken
            expected = oracle.logprobs(edited, target, [change]).sum().item()
            assert row[f"{part}_gold_logprob"][layer] == pytest.approx(expected, abs=5e-4)
    assert run.patching().query("component == 'attention'")["layer"].tolist() == ATTENDING
    heads = interp.patch(model=model, over="heads", estimate=True, confirm=2, progress=False, **ONE).patch_map()
    assert sorted(heads["layer"].unique()) == ATTENDING


@every_hybrid
def test_it_generates_what_whole_passes_do_under_an_intervention(shape, bare_pages):
    model = loaded(shape)
    oracle = SiteOracle(model.network)
    with model.intervene(Site("head", 1, "all", 2), scale=-3):
        run = interp.evaluate("demo", model, condition="clean", max_new_tokens=4, target="response", probes=True, **FEW)
    change = ("head", 1, 2), range(10_000), lambda now: -3 * now
    texts = run.responses.query("method == 'ralm'").set_index("example_id")["text"]
    for row in run.probes.itertuples():
        expected = model.tokenizer.decode(oracle.generate(row.prompt_ids, 4, [change]))
        assert texts[row.example_id].strip() == expected.strip()


REFUSED = {
    "--block-passage cannot be right": lambda model: interp.probe("demo", model, block_passage=1, **FEW),
    "ECS.* cannot be right": lambda model: interp.probe("demo", model, heads=True, **FEW),
    "citing by attention.* cannot be right": lambda model: interp.cite(
        model=model, question="Who?", passages=["Ann did."], response="Ann did it.", cite_by="attention"
    ),
    "Steering by heads cannot be right": lambda model: interp.fit_steering("demo", model, out="steering", limit=8),
    "Layer 0 of this model has no attention. These layers have: 1, 3": lambda model: model.scale_head(
        0, 1, 0
    ).__enter__(),
    "Layer 2 of this model has no attention": lambda model: model.intervene(Site("attention", 2), scale=0),
    "transformer-lens cannot be right": lambda model: interp.load_model(model, backend="transformer-lens"),
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_cannot_be_right_is_refused_by_name(message, tmp_path, monkeypatch):
    if "transformer-lens" in message:
        pytest.importorskip("transformer_lens")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(interp.InterpError, match=message):
        REFUSED[message](loaded("lfm2"))


def test_by_default_it_is_cited_by_ablations(bare_pages):
    cited = interp.cite(model=loaded("lfm2"), question="Who?", passages=["Ann did. Bo hid."], response="Ann did it.")
    assert set(cited.citations["cited_by"]) == {"ablation"}


@pytest.mark.slow
@pytest.mark.parametrize("shape", ["qwen3_5", "nemotron_h"])
def test_the_commands_and_the_page(shape, cli, tmp_path):
    folder = tiny.save(tmp_path / "model", **tiny.HYBRIDS[shape])
    for command in ("pks", "patch", "account"):
        done = cli(command, "--model", folder, "--limit", 4, "--top-k", 2, "--target", "gold", "--out", "run")
        assert (done.returncode, "nan" in done.stdout.lower().split()) == (0, False), done.stderr
    assert "recurrent mixers" in cli("report", "run", "--details").stdout
    assert json.loads(cli("pks", "--model", folder, "--limit", 4, "--top-k", 2, "--out", "run", "--json").stdout)
    assert cli("export", "run").returncode == cli("report", "run").returncode == 0
    assert "from a plain float32 pass" in cli("doctor", "--model", folder).stdout
    with opened(tmp_path / "run/report.html") as page:
        drawn(page)
        assert "NaN" not in page.locator("#example").inner_text()
        assert page.locator("#example-account .scatterlayer .trace").count() == 2
