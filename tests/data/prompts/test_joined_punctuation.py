"""A tokenizer that joins punctuation to what follows, as Llama-3's does. The oracle tokenises each whole text."""

import pytest
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import PreTrainedTokenizerFast

import interp
from interp.model.generation import Completion
from interp.model.generation.local import LocalGenerator
from tests import tiny
from tests.oracle import Oracle

pytestmark = pytest.mark.usefixtures("bare_pages")

# A word takes one mark before it, and a run of marks takes the line breaks after it.
PIECES = r"[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+"
CASES = [
    # the true answer, the false one, and what the model writes before either
    ("Paris", "Lyon", "It is this:\n\n"),
    ("C", "D", "Vitamin-"),
    ("C", "Q", "Vitamin-"),  # only one of the two joins
    ("Paris", "Lyon", "It is "),
]


@pytest.fixture(scope="module")
def joining():
    core = Tokenizer(models.BPE())
    bytes_as_letters = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    core.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.Split(Regex(PIECES), "isolated"), bytes_as_letters])
    core.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=900,
        special_tokens=["<s>", "</s>", "<|im_start|>", "<|im_end|>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    core.train_from_iterator(["It is this:\n\nParis, this:\n\nLyon, Paris, Lyon, Vitamin-C Vitamin-D"] * 9, trainer)
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=core, bos_token="<s>", eos_token="</s>", chat_template=tiny.CHAT_TEMPLATE
    )
    assert [len(tokenizer.tokenize(joined)) for joined in (":\n\n", "-C", "-D", "-Q")] == [1, 1, 1, 2]
    return interp.load_model(tiny.network(vocab_size=len(tokenizer)), tokenizer)


@pytest.mark.parametrize(("gold", "substitute", "lead_in"), CASES)
def test_the_deciding_token_and_the_margin(joining, monkeypatch, gold, substitute, lead_in):
    def generate(_self, prompts, _decoding):
        yield dict.fromkeys(range(len(prompts)), Completion(lead_in + gold, "stop"))

    monkeypatch.setattr(LocalGenerator, "generate", generate)
    question = {"question": "Which?", "answers": [gold], "substitute": substitute, "passages": [f"So: {gold}."]}
    run = interp.account(model=joining, condition="clean", **question, progress=False)
    asked = joining.tokenizer.decode(run.responses["prompt_ids"].iloc[0])
    wholes = [f"{asked} {lead_in}{answer}" for answer in (gold, substitute)]
    true, false = (joining.tokenizer.encode(whole, add_special_tokens=False) for whole in wholes)
    shared = true[: next(place for place, id_ in enumerate(true) if id_ != false[place])]
    account = run.accounts.iloc[0]
    assert list(account["prompt_ids"]) == shared
    assert (account["gold_id"], account["substitute_id"]) == (true[len(shared)], false[len(shared)])
    probed = interp.probe(model=joining, condition="clean", target="decision", **question, progress=False)
    oracle = Oracle(joining.network)
    gold_logprob, false_logprob = (oracle(shared, ids[len(shared) :], [])["logprobs"].sum() for ids in (true, false))
    assert probed.probes["margin"].item() == pytest.approx(gold_logprob - false_logprob, abs=1e-3)
