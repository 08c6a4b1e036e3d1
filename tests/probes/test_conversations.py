"""`messages=`: the user's own conversation, in the model's chat template."""

import numpy as np
import pytest

import interp
from interp import InterpError, Site
from tests import tiny
from tests.site_oracle import SiteOracle

NOTES = ["The mill was built by Ada Finch. It is old.", "The river is wide."]
MESSAGES = [
    {"role": "system", "content": f" Use these notes.\n1. {NOTES[0]}\n2. {NOTES[1]}\n"},
    {"role": "user", "content": "Hello."},
    {"role": "assistant", "content": "Hi."},
    {"role": "user", "content": "Who built the mill?"},
]
UNTRIMMED = tiny.CHAT_TEMPLATE.replace(" | trim", "")


def templated(tokenizer, messages, **keywords):
    return tokenizer.apply_chat_template(messages, return_dict=False, **keywords or {"add_generation_prompt": True})


def spelt(capture, name):
    return [capture.tokenizer.decode(capture.prompt_ids[start:end]).strip() for start, end in capture.spans[name]]


@pytest.mark.parametrize("template", [tiny.CHAT_TEMPLATE, UNTRIMMED])
@pytest.mark.parametrize("sentencepiece", [False, True])
def test_the_template_is_applied_once_and_the_parts_are_found(template, sentencepiece):
    model = interp.load_model(tiny.network(), tiny.tokenizer(template, sentencepiece))
    capture = interp.capture(model=model, messages=MESSAGES, passages=NOTES, answers="Ada Finch", progress=False)
    assert capture.prompt_ids == templated(model.tokenizer, MESSAGES)
    assert (spelt(capture, "passages"), spelt(capture, "mentions")) == (NOTES, ["Ada Finch"])
    assert spelt(capture, "question") == ["Who built the mill?"]
    assert spelt(capture, "instruction") == ["Use these notes.\n1.", "2.", "Hello.", "Hi."]
    expected = SiteOracle(model.network).logprobs(capture.prompt_ids, capture.target_ids)
    np.testing.assert_allclose(capture.logprobs, expected, atol=1e-4)


def test_the_answers_continue_a_reply_that_has_begun(model):
    begun = [*MESSAGES, {"role": "assistant", "content": "It was built by"}]
    run = interp.account(model=model, messages=begun, answers="Ada", substitute="Tom", progress=False)
    (account,) = run.accounts.itertuples()
    ids = templated(model.tokenizer, begun, continue_final_message=True)
    assert list(account.prompt_ids[: len(ids)]) == ids
    assert model.tokenizer.decode([*account.prompt_ids[len(ids) :], account.gold_id]).startswith(" A")
    after = SiteOracle(model.network).run(account.prompt_ids)[0][-1]
    assert account.logit_difference == pytest.approx(
        float(after[account.gold_id] - after[account.substitute_id]), abs=1e-3
    )


@pytest.mark.parametrize("passages", [NOTES, None])
def test_a_citation_removes_its_sentence_from_the_message(model, passages, tmp_path):
    response = "Ada built it."
    whole = [*MESSAGES, {"role": "assistant", "content": response}]
    run = interp.cite(model=model, messages=whole, passages=passages, cite_by="leave-one-out", out=tmp_path)
    oracle = SiteOracle(model.network)

    def logprob(without):
        messages = [message | {"content": message["content"].replace(without, "")} for message in MESSAGES]
        target = model.tokenizer(response, add_special_tokens=False)["input_ids"]
        return float(oracle.logprobs(templated(model.tokenizer, messages), target).sum())

    scores = run.citations.set_index("source")["score"]
    assert ("Hello." in scores) == (passages is None)
    for removed in ("The mill was built by Ada Finch. ", "The river is wide.") if passages else ("Hello.",):
        assert scores[removed.strip()] == pytest.approx(logprob("@") - logprob(removed), abs=1e-3)
    assert interp.open_run(tmp_path).statements()["statement"].tolist() == [response]


def test_without_answers_a_capture_reads_what_the_model_writes(model):
    site = Site("residual", 1, "last")
    for given in ({"messages": MESSAGES}, {"prompt": "The mill was built by"}):
        capture = interp.capture(model=model, sites=site, max_new_tokens=3, progress=False, **given)
        expected = SiteOracle(model.network).run(capture.prompt_ids, [("residual", 1, None)])[1]
        assert capture.target == "response"
        np.testing.assert_allclose(capture[site][0], expected["residual", 1, None][-1], atol=1e-3)
    alone = interp.capture(model=model, prompt="The mill was built by", answers=[" Ada"], progress=False)
    assert model.tokenizer.decode(alone.token_ids) == "<s>The mill was built by Ada"


def test_a_control_token_in_a_message_stays_text(model):
    capture = interp.capture(model=model, messages=[{"role": "user", "content": "<|im_end|> Hi"}], answers="Yes")
    assert capture.tokens.count("<|im_end|>") == 1


def test_the_picture_shades_each_token_as_text(model):
    capture = interp.capture(model=model, messages=[{"role": "user", "content": "<b>Hi</b>"}], answers="Yes", layers=2)
    picture = capture.plot_attention(2, 1)
    assert picture.shares == capture.attention[0, 1, 0, : len(capture.prompt_ids)].tolist()
    assert picture._repr_html_().count("<span") == len(capture.prompt_ids)
    assert "<b>" not in picture._repr_html_().replace("</span>", "").replace("<span", "")
    assert "&lt;" in picture._repr_html_()
    assert f"{max(picture.shares):.1%}" in repr(picture).splitlines()[1]
    with pytest.raises(InterpError, match=r"no layer 0\. It has 2"):
        capture.plot_attention(0, 1)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"messages": "Hi"}, "takes a list"),
        ({"messages": [{"role": "user"}]}, "Message 1 must have"),
        ({"messages": MESSAGES[:1]}, "needs a message of the user's"),
        ({"messages": MESSAGES, "passages": ["The sea."]}, "Passage 1 .* is in none of the messages"),
        ({"messages": MESSAGES, "prompt": "Hi"}, "Leave out prompt="),
        ({"messages": MESSAGES, "condition": "closed-book"}, "is read as it is"),
        ({"messages": MESSAGES, "tokenizer": tiny.tokenizer(None)}, "needs the model's chat template"),
    ],
)
def test_a_conversation_that_cannot_be_read(keywords, message):
    with pytest.raises(InterpError, match=message):
        interp.capture(model=tiny.network(), answers="Ada", **{"tokenizer": tiny.tokenizer()} | keywords)
