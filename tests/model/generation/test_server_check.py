"""A served model is checked before the run, and a prompt that the server cannot take does not end it."""

import warnings

import pytest

import interp
from interp import InterpError, InterpWarning
from interp.model.generation.server_check import have_same_name
from tests import tiny
from tests.stub_server import serving

pytestmark = pytest.mark.usefixtures("bare_pages")
LLAMA = "meta-llama/Meta-Llama-3-8B-Instruct"
WORK = {"limit": 4, "condition": "clean", "max_new_tokens": 5, "progress": False}


@pytest.fixture(scope="module")
def llama():
    return interp.load_model(tiny.network(name_or_path=LLAMA), tiny.tokenizer())


def vllm(root=LLAMA, name="default", window=4096):
    return [{"id": name, "owned_by": "vllm", "root": root, "max_model_len": window}]


@pytest.mark.parametrize(
    ("served", "is_same"),
    [
        ("NousResearch/Meta-Llama-3-8B-Instruct", True),
        ("/models/Meta-Llama-3-8B-Instruct/", True),
        ("/cache/hub/models--meta-llama--Meta-Llama-3-8B-Instruct/snapshots/5f0b02c7", True),
        ("Meta-Llama-3-8B-Instruct.Q4_K_M.gguf", True),
        ("someone/llama-3-8b-instruct-awq", True),
        ("llama-3-8b", True),  # interp's own short name
        ("meta-llama/Meta-Llama-3-8B", False),
        ("meta-llama/Llama-3.1-8B-Instruct", False),
        ("meta-llama/Meta-Llama-3-70B-Instruct", False),
        ("Instruct", False),
    ],
)
def test_names_of_one_model(served, is_same):
    assert have_same_name(served, LLAMA) == is_same


def test_the_right_model_runs_without_a_word_and_is_recorded(llama):
    with serving(lambda _: "ok", vllm(), tiny.tokenizer()) as server, warnings.catch_warnings(action="error"):
        run = interp.evaluate("demo", llama, server=server.url, **WORK)
    assert run.manifest["generation"]["server"] == {"kind": "vllm", "root": LLAMA, "window": 4096}


@pytest.mark.parametrize(
    ("models", "sentencepiece", "message"),
    [
        (vllm("meta-llama/Meta-Llama-3-8B"), False, "serves meta-llama/Meta-Llama-3-8B, not"),
        (vllm("/models/Qwen2-7B", name=LLAMA), False, "serves /models/Qwen2-7B, not"),
        (["mistral-7b-instruct-v0.2.Q8_0.gguf"], False, "serves mistral-7b"),
        ([{"id": "default", "meta": {"n_embd": 4096}}], False, "width 4,096"),
        (vllm(), True, "another tokenizer"),
    ],
)
def test_another_model_or_tokenizer_is_refused_before_any_prompt(llama, models, sentencepiece, message):
    tokenizer = tiny.tokenizer(sentencepiece=sentencepiece)
    with serving(lambda _: "ok", models, tokenizer) as server, pytest.raises(InterpError, match=message):
        interp.evaluate("demo", llama, server=server.url, **WORK)
    assert server.requests == []


@pytest.mark.parametrize(
    ("models", "chosen"), [(vllm("/mnt/weights"), None), (["default"], None), (vllm("me/fine-tuned"), "default")]
)
def test_a_name_that_proves_nothing_gives_a_warning(llama, models, chosen):
    with serving(lambda _: "ok", models) as server, pytest.warns(InterpWarning, match="make sure that it is"):
        interp.evaluate("demo", llama, server=server.url, server_model=chosen, **WORK)


def test_an_alias_that_has_come_to_mean_another_model_does_not_extend_a_run(llama, tmp_path):
    settings = WORK | {"server_model": "default", "out": tmp_path}
    with serving(lambda _: "ok", vllm()) as server:
        interp.evaluate("demo", llama, server=server.url, **settings)
        server.models = vllm("me/fine-tuned")
        with pytest.raises(InterpError, match="made with the served model meta-llama"):
            interp.evaluate("demo", llama, server=server.url, **settings | {"limit": 5})


@pytest.mark.parametrize("is_announced", [True, False])
def test_a_prompt_beyond_the_servers_window_is_skipped_and_the_run_goes_on(llama, is_announced):
    long = {**tiny.DEMO[0], "ctxs": [{"text": tiny.DEMO[0]["ctxs"][0]["text"] * 40}]}

    def answer(body):
        if len(body["prompt"]) + body["max_tokens"] > 600:
            return 400, {"message": "This model's maximum context length is 600 tokens."}
        return "ok"

    with serving(answer, vllm(window=600 if is_announced else None)) as server:
        run = interp.evaluate([long, *tiny.DEMO[1:4]], llama, server=server.url, **WORK)
    assert len(run.answers()) == 3
    (skip,) = run.skipped.to_dict("records")
    assert (skip["example_id"], "context window" in skip["reason"]) == (long["id"], True)
    assert "the server" in skip["detail"]
    assert any(len(request["prompt"]) > 600 for request in server.requests) != is_announced


@pytest.mark.parametrize("status", [400, 422])
def test_a_server_that_takes_no_token_ids_is_named_so(llama, status):
    def answer(body):
        return "ok" if isinstance(body["prompt"], str) else (status, {"error": "cannot read the prompt"})

    with serving(answer, [LLAMA]) as server, pytest.raises(InterpError, match=r"takes text but no token ids.*vLLM"):
        interp.evaluate("demo", llama, server=server.url, **WORK)


def test_a_penalty_that_a_server_may_apply_otherwise_is_recorded_and_never_mixed(llama, tmp_path):
    settings = WORK | {"repetition_penalty": 1.2, "out": tmp_path}
    with serving(lambda _: "ok", [LLAMA]) as server:
        with pytest.warns(InterpWarning, match="may ignore --repetition-penalty"):
            run = interp.evaluate("demo", llama, server=server.url, **settings)
        assert run.manifest["generation"]["server"] == {"penalises": "unknown"}
        server.models = vllm(name=LLAMA)
        with pytest.raises(InterpError, match="may apply --repetition-penalty to other tokens"):
            interp.evaluate("demo", llama, server=server.url, **settings | {"limit": 5})
