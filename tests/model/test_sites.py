"""Reading sites and changing them, against plain hooks."""

from itertools import takewhile

import numpy as np
import pytest
import torch

import interp
from interp import InterpError, Site
from tests import tiny
from tests.site_oracle import SiteOracle, positions_of, sites_of

ONE = {"question": "Who built the mill?", "answers": "Ada Finch", "substitute": "Tom Reed", "progress": False}
ONE["passages"] = ["The mill was built by Ada Finch.", "It stands by the river, where Ada Finch lived."]
FEW = {"limit": 3, "top_k": 2, "progress": False}
LATER = 10_000
LIBRARIES = [
    pytest.param(backend, shape, marks=pytest.mark.slow)
    for backend in ("transformer-lens", "nnsight")
    for shape in ("llama", "gpt2", "gemma2, soft caps", "gpt_neox, parallel", "falcon, as 7b", "granite")
]
EVERY_WAY = [*(("transformers", shape) for shape in tiny.SHAPES), *LIBRARIES]


def loaded(backend, shape):
    network = tiny.network(**tiny.SHAPES[shape])
    return SiteOracle(network), interp.load_model(network, tiny.tokenizer(), backend=backend)


def where(at, capture):
    if at in ("answer", "all"):
        return range(capture.spans[at][0][0], LATER)
    return positions_of(capture.spans[at]) if isinstance(at, str) else [one % len(capture.prompt_ids) for one in at]


def vector(width, seed=0):
    return torch.randn(width, generator=torch.Generator().manual_seed(seed), dtype=torch.float64)


def close(found, expected, tolerance=1e-4):
    """Within 1e-4 of values of size 1. These random weights make residuals of 50 and more."""
    expected = np.asarray(expected)
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance * max(1, abs(expected).max()))


@pytest.mark.parametrize(("backend", "shape"), EVERY_WAY)
def test_each_site_is_what_a_plain_hook_reads(backend, shape):
    oracle, model = loaded(backend, shape)
    plain = [site for layer in (0, 2) for site in sites_of(model.network, layer)]
    sites = {(one, at): Site(*one[:2], at, one[2]) for one in plain for at in ("all", "mentions", "answer", (-2, 3))}
    capture = interp.capture(model=model, sites=sites.values(), **ONE)
    _, values = oracle.run(capture.token_ids, plain)
    for (one, at), site in sites.items():
        end = len(capture.token_ids) - (at == "answer")
        close(capture[site], values[one][[position for position in where(at, capture) if position < end]])


@pytest.mark.parametrize("shape", tiny.SHAPES)
def test_attention_and_the_ffn_are_what_a_block_adds(shape):
    _, model = loaded("transformers", shape)
    sites = [Site("residual", 0), Site("attention", 1), Site("ffn", 1), Site("residual", 1)]
    *terms, whole = map(interp.capture(model=model, sites=sites, **ONE).__getitem__, sites)
    factor = getattr(model.network.get_submodule(model.family.blocks)[1], "layer_scalar", 1)
    close(sum(terms) * factor, whole)


@pytest.mark.parametrize(("backend", "shape"), EVERY_WAY)
def test_each_intervention_is_what_a_plain_hook_does(backend, shape):
    oracle, model = loaded(backend, shape)
    plain = interp.capture(model=model, **ONE)
    kept = ("residual", 1, None)
    unchanged = oracle.run(plain.token_ids, [kept])[1][kept]
    for one in sites_of(model.network, 1):
        added = 3 * vector(oracle.run(plain.prompt_ids, [one])[1][one].shape[1])
        cases = [
            ("mentions", {"add": added}, lambda now, added=added: now + added),
            ("answer", {"replace": added}, lambda _, added=added: added),
            ("last", {"scale": -2}, lambda now: now * -2),
            ("all", {"add": added}, lambda now, added=added: now + added),
        ]
        for at, keywords, function in cases:
            site = Site(*one[:2], at, one[2])
            with model.intervene(site, **keywords):
                capture = interp.capture(model=model, **ONE)
            changes = [(one, where(at, plain), function)]
            close(capture.logprobs, oracle.logprobs(plain.prompt_ids, plain.target_ids, changes))
            expected = oracle.run(plain.token_ids, [kept], changes)[1][kept]
            close(capture.post_ffn[1], expected[capture.positions])
            assert not torch.equal(expected, unchanged), site


@pytest.mark.parametrize("shape", ["llama", "gemma4, as e4b", "granite"])
@pytest.mark.parametrize("at", ["all", "answer", "mentions", (4, -1, 2)])
@pytest.mark.parametrize(("part", "index"), [("ffn", None), ("neuron", range(5)), ("head", (3, 0))])
def test_what_is_put_in_is_read_back_row_by_row_also_in_the_last_block(shape, at, part, index):
    _, model = loaded("transformers", shape)
    site = Site(part, -1, at, index)
    before = interp.capture(model=model, sites=site, **ONE)
    with model.intervene(site, replace=before[site]):
        close(interp.capture(model=model, **ONE).logprobs, before.logprobs)
    with model.intervene(site, replace=before[site].flip(0) + 1):
        after = interp.capture(model=model, sites=site, **ONE)
        close(interp.capture(model=model, **ONE).logprobs, after.logprobs)
    close(after[site], before[site].flip(0) + 1)


def test_spans_spell_their_parts(model):
    capture = interp.capture(model=model, **ONE, condition="counter-all")
    spelt = {
        name: [model.tokenizer.decode(capture.prompt_ids[start:end]).strip() for start, end in spans]
        for name, spans in capture.spans.items()
    }
    assert spelt["mentions"] == ["Tom Reed", "Tom Reed"]
    assert spelt["question"] == [ONE["question"]]
    assert spelt["passages"] == [text.replace("Ada Finch", "Tom Reed") for text in ONE["passages"]]
    assert spelt["instruction"] == ["Read the documents, then answer the question that follows them.", "Question:"]
    assert spelt["cue"][0] + spelt["last"][0] == "<|im_end|>\n<|im_start|>assistant\nAnswer:"


def test_a_function_chooses_positions_by_the_spans_and_the_tokens(model):
    ends = Site("residual", 1, at=lambda prompt: [end - 1 for _, end in prompt.spans["mentions"]])
    stops = Site("residual", 1, at=lambda prompt: np.flatnonzero([token == "." for token in prompt.tokens]))
    capture = interp.capture(model=model, sites=[ends, stops], positions="all", **ONE)
    torch.testing.assert_close(capture[ends], capture.post_ffn[1, [end - 1 for _, end in capture.spans["mentions"]]])
    assert len(capture[stops]) == capture.tokens.count(".") > 1
    assert capture[ends].requires_grad_().sum().requires_grad
    with pytest.raises(InterpError, match="made without Site"):
        capture[Site("residual", 2)]


def test_a_measure_reads_any_site_and_leaves_out_a_prompt_without_its_span(model):
    site = Site("head", 1, at="mentions", index=2)
    measure = interp.Measure("read", lambda capture: capture[site].mean(0) + capture[Site("ffn", 0, "last")].sum())
    run = interp.probe("demo", model, measure=measure, condition="clean,closed-book", **FEW)
    values = run.measure("read")
    assert set(values["condition"]) == {"clean"}
    assert set(run.skipped["reason"]) == {"measure read: its prompt has no mentions"}
    for example_id, rows in values.groupby("example_id"):
        capture = interp.capture("demo", model, example=example_id, top_k=2, sites=[site, Site("ffn", 0, "last")])
        close(rows["value"], measure(capture))


@pytest.mark.parametrize("shape", ["llama", "mistral, a window", "falcon, as 7b", "phi3, long rope"])
@pytest.mark.parametrize("at", ["answer", "last", "mentions", "instruction", "question", "all"])
def test_a_batch_generates_what_plain_hooks_do(shape, at, either_loop):
    oracle, model = loaded("transformers", shape)
    added = 8 * vector(32, seed=1)
    same = {"condition": "clean", "method": "ralm", "max_new_tokens": 4, **FEW}
    with model.intervene(Site("residual", 0, at), add=added):
        responses = interp.evaluate("demo", model, **same).responses.query("stage == 'answer'")
    if shape == "llama":
        assert responses["text"].tolist() != interp.evaluate("demo", model, **same).answers()["response"].tolist()
    for row in responses.itertuples():
        capture = interp.capture("demo", model, example=row.example_id, top_k=2)
        assert capture.prompt_ids == list(row.prompt_ids)
        ids = oracle.generate(row.prompt_ids, 4, [(("residual", 0, None), where(at, capture), lambda now: now + added)])
        ids = list(takewhile(lambda id_: id_ not in (1, 3), ids))  # up to the end of the text or of the turn
        assert row.text == model.tokenizer.decode(ids, skip_special_tokens=True).strip()


def test_a_decoders_closed_book_side_is_changed_too(model, either_loop):
    same = {"max_new_tokens": 5, **FEW}
    with model.intervene(Site("residual", 0, "answer"), add=8 * vector(32)):
        contrasted = interp.evaluate("demo", model, contrast=0, condition="clean", **same).answers()
        closed_book = interp.evaluate("demo", model, condition="closed-book", **same).answers().tail(3)
    assert contrasted["response"].tolist() == closed_book["response"].tolist()


@pytest.mark.parametrize("at", ["last", "answer", (1, -2)])
def test_the_users_own_calls_are_changed(model, at):
    oracle, ids, added = SiteOracle(model.network), list(range(10, 30)), 8 * vector(32)
    positions = {"last": [19], "answer": range(19, LATER), (1, -2): [1, 18]}[at]
    changes = [(("attention", 1, None), positions, lambda now: now + added)]
    with model.intervene(Site("attention", 1, at), add=added), torch.no_grad():
        written = model.network.generate(torch.tensor([ids]), max_new_tokens=5, do_sample=False)
        close(model.network(torch.tensor([ids])).logits[0].log_softmax(-1), oracle.run(ids, (), changes)[0])
    assert written[0, 20:].tolist() == oracle.generate(ids, 5, changes)
    with model.intervene(Site("ffn", 1, "question"), scale=0), pytest.raises(InterpError, match="interp's own prompts"):
        model.network(torch.tensor([ids]))
    assert "generate" not in vars(model.network)


@pytest.mark.parametrize("shape", ["llama", "gemma2, soft caps", "granite", "gemma4, as 31b", "falcon, as 7b"])
@pytest.mark.parametrize("operation", ["add", "replace", "scale"])
def test_an_account_stays_exact(shape, operation):
    oracle, model = loaded("transformers", shape)
    for one in sites_of(model.network, 1):
        value = 0.5 if operation == "scale" else 2.0 if one[2] else vector(32)
        function = {"add": torch.add, "scale": torch.mul, "replace": lambda now, value: 0 * now + value}[operation]
        with model.intervene(Site(*one[:2], "answer", one[2]), **{operation: value}):
            account = interp.capture(model=model, account=True, **ONE).account
        last = [len(account.prompt_ids) - 1]
        change = one, last, lambda now, function=function, value=value: function(now, value)
        after = oracle.run(account.prompt_ids, (), [change])[0][-1]
        close([account.gold_logprob, account.substitute_logprob], after[[account.gold_id, account.substitute_id]])
        assert abs(account.unexplained) < 1e-3
        if shape == "llama":  # silencing skips the blocks below its head, and must not add the vector twice
            for (layer, head), effect in zip(account.silenced_heads.tolist(), account.silenced_effects, strict=True):
                silent = oracle.run(account.prompt_ids, (), [change, (("head", layer, head), last, torch.zeros_like)])
                difference = silent[0][-1, account.gold_id] - silent[0][-1, account.substitute_id]
                close(effect, difference - account.logit_difference, 5e-4)


def test_citations_remove_sources_from_the_changed_model(model):
    oracle, added = SiteOracle(model.network), 8 * vector(32)
    asked = {"question": ONE["question"], "response": "Ada built it.", "progress": False}
    with model.intervene(Site("residual", 0, "question"), add=added):
        run = interp.cite(model=model, passages=ONE["passages"], cite_by="leave-one-out", **asked)

    def logprob(passages):
        capture = interp.capture(model=model, passages=passages, answers="Ada", target="response", **asked)
        change = ("residual", 0, None), where("question", capture), lambda now: now + added
        return oracle.logprobs(capture.prompt_ids, capture.target_ids, [change]).sum()

    both = logprob(ONE["passages"])
    close(run.citations["score"], [both - logprob(ONE["passages"][1:]), both - logprob(ONE["passages"][:1])], 5e-4)


def test_the_mean_is_over_the_clean_prompts_whichever_examples_run(model):
    rows, site = tiny.DEMO[:5], Site("head", 1, at="question", index=0)
    captures = [interp.capture(rows, model, example=row["id"], top_k=2, sites=site) for row in rows]
    mean = torch.cat([capture[site] for capture in captures]).mean(0)
    with model.intervene(site, replace=mean):
        expected = interp.probe(rows, model, **FEW)
    with model.intervene(site, replace="mean"):
        found = interp.probe(rows, model.network, tokenizer=model.tokenizer, **FEW)
        with pytest.raises(InterpError, match="needs several prompts"):
            interp.capture(model=model, **ONE)
    close(found.scores()["logprob"], expected.scores()["logprob"])
    with model.intervene(Site("ffn", 0), scale=3), model.intervene(site, replace="mean", dataset=rows):
        close(interp.capture(model=model, sites=site, **ONE)[site][0], mean)


def test_a_folder_holds_one_intervention_by_its_content(model, tmp_path, bare_pages):
    added = vector(32)

    def run(site, **keywords):
        with model.intervene(site, **keywords):
            return interp.probe("demo", model, out=tmp_path, **FEW)

    first = run(Site("residual", 1, "last"), add=added)
    assert "residual 1 at last: add a tensor [32]" in dict(interp.open_run(tmp_path).header())["Interventions"]
    assert run(Site("residual", -2, "last"), add=added.numpy()[None]).scores().equals(first.scores())
    added[5] += 1e-6
    for site, keywords in (
        (Site("residual", 1, "last"), {"add": added}),
        (Site("residual", 1, "answer"), {"add": vector(32)}),
        (Site("residual", 1, "last"), {"replace": vector(32)}),
    ):
        with pytest.raises(InterpError, match="results must not mix"):
            run(site, **keywords)
    with pytest.raises(InterpError, match="results must not mix"):
        interp.probe("demo", model, out=tmp_path, **FEW)


def test_a_factor_everywhere_is_the_run_of_the_flag_and_blocks_act_from_the_outside_in(model):
    with model.intervene(Site("ffn", 1), scale=0.5), model.intervene(Site("head", 0, index=2), scale=0):
        settings = interp.probe("demo", model, **FEW).manifest["settings"]
    assert (settings["scale_ffn"], settings["scale_head"], settings["intervene"]) == (["1=0.5"], ["0.2=0"], [])
    site = Site("ffn", 1, "last")
    with model.intervene(site, replace=1), model.scale_ffn(1, 3):
        assert interp.capture(model=model, sites=site, **ONE)[site].unique().tolist() == [3]
    with model.scale_ffn(1, 3), model.intervene(site, replace=1):
        assert interp.capture(model=model, sites=site, **ONE)[site].unique().tolist() == [1]


def test_an_adapter_generates_under_an_intervention(either_loop):
    model = interp.load_model(tiny.STORED / "model")
    same = {"adapter": tiny.STORED / "adapter-1", "condition": "clean", "max_new_tokens": 12, **FEW}
    expected = interp.evaluate("demo", model, allow_trained_questions=True, **same)
    with model.intervene(Site("residual", 0, "last"), add=0):
        found = interp.evaluate("demo", model, allow_trained_questions=True, **same)
    assert found.responses["text"].tolist() == expected.responses["text"].tolist()


@pytest.mark.parametrize(
    ("make", "keywords", "message"),
    [
        (lambda: Site("mlp", 1), {"scale": 0}, "Unknown part"),
        (lambda: Site("head", 1), {"scale": 0}, "Say which head"),
        (lambda: Site("ffn", 1, index=0), {"scale": 0}, "Only a head or a neuron"),
        (lambda: Site("ffn", 1.5), {"scale": 0}, "whole number"),
        (lambda: Site("ffn", 3), {"scale": 0}, "no layer 3: its layers are 0 to 2"),
        (lambda: Site("head", 1, index=4), {"scale": 0}, "no head 4"),
        (lambda: Site("neuron", 1, index=48), {"scale": 0}, "no neuron 48: its neurons are 0 to 47"),
        (lambda: Site("ffn", 1), {}, "Give one of"),
        (lambda: Site("ffn", 1), {"add": 1, "scale": 2}, "Give one of"),
        (lambda: Site("ffn", 1), {"add": torch.ones(31)}, r"32 wide, and the tensor of add= has the shape \[31\]"),
        (lambda: Site("ffn", 1), {"add": torch.ones(1, 2, 32)}, "not the shape"),
        (lambda: Site("ffn", 1), {"add": float("nan")}, "not finite"),
        (lambda: Site("ffn", 1), {"replace": "zero"}, 'or "mean"'),
        (lambda: Site("ffn", 1, "questoin"), {"scale": 0}, "question"),
        (lambda: Site("ffn", 1, "passages"), {"scale": 0}, "3 of the 6 prompts of ralm have no span 'passages'"),
        (lambda: Site("ffn", 1, 9999), {"scale": 0}, "has no position 9999"),
        (lambda: Site("ffn", 1, lambda _: [0.5]), {"scale": 0}, "must return a whole number"),
        (lambda: Site("ffn", 1, "last"), {"add": torch.ones(2, 32)}, "has 2 rows, and at='last' has 1 positions"),
        (lambda: Site("ffn", 1, "all"), {"add": torch.ones(4000, 32)}, "has 4,000 rows"),
    ],
)
def test_what_does_not_fit_is_refused_before_any_work(model, make, keywords, message):
    passes = []
    counting = model.network.model.embed_tokens.register_forward_hook(lambda *_: passes.append(1))
    with counting, pytest.raises(InterpError, match=message), model.intervene(make(), **keywords):
        interp.probe("demo", model, condition="clean,closed-book", **FEW)
    assert not passes


def test_a_mixture_of_experts_has_no_neurons():
    with pytest.raises(InterpError, match="no neurons to name"):
        interp.capture(model=loaded("transformers", "mixtral")[1], sites=Site("neuron", 0, index=0), **ONE)
