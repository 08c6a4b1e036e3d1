"""Llama-3-8B's shape and its kind of tokenizer, on random weights."""

import psutil
import pytest
import torch
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers, processors, trainers
from transformers import PreTrainedTokenizerFast

import interp
from tests import tiny
from tests.oracle import Oracle

START, END, END_OF_TURN = "<|begin_of_text|>", "<|end_of_text|>", "<|eot_id|>"
TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}<|start_header_id|>{{ m.role }}<|end_header_id|>\n\n"
    "{{ m.content | trim }}<|eot_id|>{% endfor %}"
    "{% if add_generation_prompt %}<|start_header_id|>assistant<|end_header_id|>\n\n{% endif %}"
)
# As in Llama 3, punctuation takes the line breaks after it, and digits come in threes without their space.
PIECES = r"[^\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+\n*|\s*\n+|\s"
CASE = {"question": "When did the bridge open?", "answers": ["1937"], "substitute": "1952", "progress": False}
CASE |= {"passages": ["The bridge opened in 1937.", "It is red."], "condition": "clean,counter-all"}


@pytest.fixture(scope="module")
def tokenizer():
    core = Tokenizer(models.BPE(ignore_merges=True))
    split = pre_tokenizers.Split(Regex(PIECES), "isolated")
    core.pre_tokenizer = pre_tokenizers.Sequence([split, pre_tokenizers.ByteLevel(False, use_regex=False)])
    core.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=895, initial_alphabet=pre_tokenizers.ByteLevel.alphabet(), show_progress=False
    )
    core.train_from_iterator([passage["text"] + "\n\n" for row in tiny.DEMO for passage in row["ctxs"]], trainer)
    core.add_special_tokens([START, END, "<|start_header_id|>", "<|end_header_id|>", END_OF_TURN])
    starting = processors.TemplateProcessing(single=f"{START} $A", special_tokens=[(START, core.token_to_id(START))])
    core.post_processor = processors.Sequence([processors.ByteLevel(trim_offsets=False), starting])
    return PreTrainedTokenizerFast(tokenizer_object=core, bos_token=START, eos_token=END, chat_template=TEMPLATE)


@pytest.mark.parametrize("chat_template", [True, False])
def test_one_start_token_and_the_natural_tokens(tokenizer, chat_template):
    probes = interp.probe(model=tiny.network(), tokenizer=tokenizer, chat_template=chat_template, **CASE).probes
    row = probes[probes.condition == "clean"].iloc[0]
    ids = [*row.prompt_ids, *row.target_ids]
    text = tokenizer.decode(ids)
    assert (text.startswith(START), text.count(START), text.count(END_OF_TURN)) == (True, 1, chat_template)
    assert text.endswith("Answer: 1937")
    assert ids == tokenizer(text, add_special_tokens=False)["input_ids"]
    assert [tokenizer.decode(row.prompt_ids[a:b]).strip() for a, b in row.passage_spans] == CASE["passages"]


@pytest.mark.parametrize("end", [END, END_OF_TURN])
def test_either_end_token_ends_a_response_though_the_configs_name_one(tokenizer, end):
    network = tiny.network(eos_token_id=tokenizer.eos_token_id)
    network.lm_head.bias = torch.nn.Parameter(1e3 * torch.eye(900)[tokenizer.convert_tokens_to_ids(end)])
    responses = interp.evaluate(model=network, tokenizer=tokenizer, **CASE).responses
    assert set(responses.finish_reason) == {"stop"}


def _normal_in_cycles(weights, mean=0, std=1, generator=None):
    """A billion draws take half a minute. The cycle's length is a prime above the row count, so no two rows agree."""
    drawn = torch.randn(1_000_003) * std + mean
    for piece in weights.view(-1).split(len(drawn)):
        piece.copy_(drawn[: len(piece)])
    return weights


@pytest.mark.slow
@pytest.mark.skipif(psutil.virtual_memory().available < 12e9, reason="needs 12 GB of free memory")
def test_the_real_width_vocabulary_and_grouped_heads(tokenizer, monkeypatch):
    for layer in (torch.nn.Linear, torch.nn.Embedding):  # transformers draws these weights again
        monkeypatch.setattr(layer, "reset_parameters", lambda _: None)
    monkeypatch.setattr(torch.Tensor, "normal_", _normal_in_cycles)
    network = tiny.network(
        hidden_size=4096, intermediate_size=14336, vocab_size=128256, num_hidden_layers=2,
        num_attention_heads=32, num_key_value_heads=8, head_dim=128, initializer_range=0.01,
        rope_parameters={"rope_type": "default", "rope_theta": 500000.0},
        tie_word_embeddings=True,  # Llama 3's are apart, which in float64 takes 4 GB more
    )  # fmt: skip
    probes = interp.probe(model=network, tokenizer=tokenizer, **CASE).probes
    assert min(tokens.min() for layers in probes.pks for tokens in layers) > 0.01
    Oracle(network, in_place=True).check(probes)
