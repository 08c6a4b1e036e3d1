"""A reply begins with the very tokens that the chat template gives it."""

import json

import pytest

import interp
from interp.data.prompts.templates import PromptText
from interp.data.prompts.tokens import PromptEncoder
from tests import tiny


def template(user, reply, asking=""):
    turn = f"{{% if m.role == 'user' %}}{user}{{% else %}}{reply}</s>{{% endif %}}".replace("TEXT", "{{ m.content }}")
    return f"<s>{{% for m in messages %}}{turn}{{% endfor %}}{{% if add_generation_prompt %}}{asking}{{% endif %}}"


TEMPLATES = {
    "a space, as Mistral and Llama-2": template("[INST] TEXT [/INST]", " TEXT"),
    "a channel, as gpt-oss": template(
        "<|im_start|>user:TEXT<|im_end|>", "<|im_start|>assistant|final:\nTEXT", "<|im_start|>assistant"
    ),
    "nothing": tiny.CHAT_TEMPLATE,
}


def own_ids(tokenizer, *contents):
    chat = [{"role": ("user", "assistant")[index % 2], "content": text} for index, text in enumerate(contents)]
    return tuple(tokenizer.apply_chat_template(chat, continue_final_message=True)["input_ids"])


@pytest.mark.parametrize("sentencepiece", [True, False])
@pytest.mark.parametrize("name", TEMPLATES)
def test_a_cue_and_a_target_have_the_templates_own_tokens(name, sentencepiece):
    tokenizer = tiny.tokenizer(TEMPLATES[name], sentencepiece)
    encoder = PromptEncoder(tokenizer)
    assert encoder.encode(PromptText("Where?", reply="The capital:")).ids == own_ids(
        tokenizer, "Where?", "The capital:"
    )
    without_a_cue = encoder.encode(PromptText("Where?")).ids
    assert without_a_cue + encoder.continuation("", "The capital") == own_ids(tokenizer, "Where?", "The capital")
    assert not encoder.decode(without_a_cue).endswith(" ")


def test_an_empty_think_block_of_finished_replies_is_not_put_before_a_new_one():
    tokenizer = tiny.tokenizer(template("User: TEXT\n", "Model:\n<think>\n\n</think>\n\nTEXT", "Model:\n"))
    encoder = PromptEncoder(tokenizer)
    assert encoder.decode(encoder.encode(PromptText("Where?", reply="Answer:")).ids).endswith("Model:\nAnswer:")


@pytest.mark.usefixtures("bare_pages")
def test_a_run_that_was_made_without_the_opening_is_not_extended_with_it(tmp_path):
    model = interp.load_model(tiny.network(), tiny.tokenizer(TEMPLATES["a space, as Mistral and Llama-2"]))
    for limit in (1, 2):
        interp.probe("demo", model, limit=limit, out=tmp_path, progress=False)
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    assert manifest.pop("reply_opening") == " "
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    assert len(interp.open_run(tmp_path).probes)
    with pytest.raises(interp.InterpError, match="reply opens otherwise"):
        interp.probe("demo", model, limit=3, out=tmp_path, progress=False)
