"""A user's decoders, against a plain loop without any cache or batch."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy import stats

import interp
from interp import Decoder, InterpError
from tests import tiny

pytestmark = pytest.mark.usefixtures("bare_pages")
SETTINGS = {"limit": 4, "condition": "clean", "top_k": 2, "max_new_tokens": 6, "progress": False}


def contrast(tau):
    return Decoder("contrast", lambda step: tau * step.logprobs + (1 - tau) * step.closed_book_logprobs)


def answered(model, decoder="greedy", **settings):
    return interp.evaluate("demo", model, decoder=decoder, **SETTINGS | settings)


def texts(run, stage="answer"):
    return run.responses.query("stage == @stage")["text"].tolist()


def by_a_plain_loop(model, run, scores):
    """`scores` takes the step, and the log-probabilities with the passages and without them."""
    answers, unaided = (run.responses.query("stage == @stage")["prompt_ids"] for stage in ("answer", "closed-book"))
    for prompts in zip(answers, unaided, strict=True):
        written = []
        for step in range(SETTINGS["max_new_tokens"]):
            with torch.no_grad():
                inputs = (torch.tensor([[*map(int, ids), *written]], device=model.network.device) for ids in prompts)
                logprobs = [model.network(ids).logits[0, -1].log_softmax(-1) for ids in inputs]
            if (token := int(scores(step, *logprobs).argmax())) in (1, 3):
                break
            written.append(token)
        yield model.tokenizer.decode(written, skip_special_tokens=True).strip()


@pytest.mark.parametrize("shape", ["llama", "mistral, a window", "gpt2", "mpt", "falcon, as 7b", "phi3, long rope"])
def test_a_contrast_in_a_batch_equals_a_plain_loop(shape):
    model = interp.load_model(tiny.network(**tiny.SHAPES[shape]), tiny.tokenizer())
    run = answered(model, contrast(2.5))
    assert texts(run) == list(by_a_plain_loop(model, run, lambda _, shown, unaided: 2.5 * shown - 1.5 * unaided))
    assert texts(run) != texts(answered(model))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
def test_cuda(model_folder):
    model = interp.load_model(model_folder, device="cuda", dtype="float32")
    run = answered(model, contrast(2.5))
    assert texts(run) == list(by_a_plain_loop(model, run, lambda _, shown, unaided: 2.5 * shown - 1.5 * unaided))
    assert texts(answered(model, Decoder("sampled", lambda step: step.logprobs + step.gumbel_noise))) != texts(run)


@pytest.mark.parametrize("penalty", [1, 1.7])
def test_its_two_ends_are_plain_decoding_and_the_closed_book_answer(model, penalty):
    plain = answered(model, repetition_penalty=penalty)
    assert texts(answered(model, contrast(1), repetition_penalty=penalty)) == texts(plain)
    assert texts(answered(model, contrast(0), repetition_penalty=penalty)) == texts(plain, "closed-book")


def test_the_closed_book_side_catches_up_when_it_is_read_only_at_some_steps(model):
    late = Decoder(
        "late", lambda step: step.closed_book_logprobs if step.generated_ids.shape[1] % 3 == 2 else step.logits
    )
    run = answered(model, late)
    assert texts(run) == list(by_a_plain_loop(model, run, lambda step, *sides: sides[step % 3 == 2]))


def test_it_writes_the_last_stage_alone(model):
    worst = Decoder("worst", lambda step: -step.logits)
    plain, other = (answered(model, decoder, method="ideal-rag", limit=1) for decoder in ("greedy", worst))
    assert texts(plain, "link") != texts(other, "link")
    assert all(
        texts(plain, stage) == texts(other, stage) for stage in ("closed-book", "knowledge", "internal", "external")
    )
    assert plain.banks["text"].equals(other.banks["text"])
    assert dict(other.header())["Decoder"] == "worst"
    assert list(interp.compare(plain, other).runs) == ["unchanged", "decoder worst"]


def test_sampling_depends_on_the_seed_and_not_on_the_batch(model):
    sampled = Decoder("sampled", lambda step: step.logprobs + step.gumbel_noise)
    same = {"example": ["demo-01", "demo-02", "demo-03"]}
    together = texts(answered(model, sampled, **same))
    assert together == texts(answered(model, sampled, batch_size=1, **same))
    assert together != texts(answered(model, sampled, seed=1, **same))


def test_the_noise_gives_draws_from_the_softmax():
    probabilities = torch.tensor([0.6, 0.3, 0.1])
    batch = SimpleNamespace(prompt_ids=[], tokenizer=None, seeds=list(map(str, range(30_000))))
    step = interp.DecodingStep(batch, probabilities.log().expand(30_000, -1), torch.zeros(30_000, 0))
    counts = np.bincount((step.logprobs + step.gumbel_noise).argmax(-1))
    assert stats.chisquare(counts, [18_000, 9000, 3000]).pvalue > 0.01


@pytest.mark.parametrize(
    ("other", "message"), [("greedy", "--decoder contrast, not greedy"), (contrast(3), "another definition")]
)
def test_another_decoder_never_shares_a_folder(model, tmp_path, other, message):
    answered(model, contrast(2), limit=1, out=tmp_path)
    with pytest.raises(InterpError, match=message):
        answered(model, other, out=tmp_path)


@pytest.mark.parametrize(
    ("function", "settings", "message"),
    [
        (lambda step: step.logits.argmax(-1), {}, r"returned shape \[4\].*here, \[4, 900\]"),
        (lambda step: None, {}, "returned a NoneType"),
        (lambda step: step.logits.log(), {}, "gave a NaN"),
        (lambda step: step.logits - torch.inf, {}, "ruled out every token"),
        (lambda step: step.scores, {}, "The decoder d raised AttributeError"),
        (lambda step: step.logits, {"server": "http://127.0.0.1:1"}, "Leave out --server"),
        (lambda step: step.logits, {"method": "self-rag"}, "Leave out --decoder"),
    ],
)
def test_a_faulty_decoder_gets_one_clear_error(model, function, settings, message):
    with pytest.raises(InterpError, match=message):
        answered(model, Decoder("d", function), **settings)
