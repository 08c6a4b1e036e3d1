"""Models as their makers publish them: other weight files, other tokenizer files, and other layouts."""

import base64
import io
import json
import logging
import shutil

import pytest
import sentencepiece
import torch
import transformers

import interp
from interp import InterpError
from interp.data.methods import self_rag
from interp.model.names import folder_stamp
from tests import tiny
from tests.oracle import Oracle

pytestmark = pytest.mark.usefixtures("bare_pages")
ONE = {"limit": 1, "top_k": 2, "progress": False}


def save_as_bin(network, folder):
    network.config.save_pretrained(folder)
    torch.save(network.state_dict(), folder / "pytorch_model.bin")


def save_sentencepiece(folder, added):
    trained = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter([passage["text"] for row in tiny.DEMO for passage in row["ctxs"]]),
        model_writer=trained,
        model_type="bpe",
        vocab_size=800,
        byte_fallback=True,
        normalization_rule_name="identity",
        minloglevel=2,
    )
    (folder / "tokenizer.model").write_bytes(trained.getvalue())
    (folder / "added_tokens.json").write_text(json.dumps({token: 800 + n for n, token in enumerate(added)}))
    config = {"tokenizer_class": "LlamaTokenizer", "add_bos_token": True, "additional_special_tokens": list(added)}
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    return sentencepiece.SentencePieceProcessor(model_proto=trained.getvalue())


def test_self_rag_as_it_is_published(tmp_path):
    save_as_bin(tiny.network(), tmp_path)
    original = save_sentencepiece(tmp_path, self_rag.TOKENS)
    model = interp.load_model(tmp_path)
    text = "The capital of France is Paris."
    assert model.tokenizer(text, add_special_tokens=False)["input_ids"] == original.encode(text)
    Oracle(tiny.network()).check(interp.probe("demo", model, **ONE).probes)
    assert len(interp.evaluate("demo", tmp_path, method="self-rag", max_new_tokens=3, **ONE).critiques)


def test_other_bin_weights_in_a_folder_are_noticed(tmp_path):
    save_as_bin(tiny.network(), tmp_path)
    before = folder_stamp(str(tmp_path))
    save_as_bin(tiny.network(num_hidden_layers=2), tmp_path)
    assert before not in (None, folder_stamp(str(tmp_path)))


@pytest.mark.parametrize("family", ["llama", "mistral", "qwen2", "gpt2", "gemma2"])
def test_a_folder_without_tokenizer_files_is_refused_by_name(family, tmp_path):
    tiny.network(family).save_pretrained(tmp_path)
    with pytest.raises(InterpError, match="has no tokenizer files"):
        interp.load_model(tmp_path)


def test_a_folder_with_tekken_json_while_mistral_common_is_installed(tmp_path, monkeypatch):
    tiny.network("mistral").save_pretrained(tmp_path)
    vocabulary = [{"rank": byte, "token_bytes": base64.b64encode(bytes([byte])).decode()} for byte in range(256)]
    special = [{"rank": rank, "token_str": text} for rank, text in enumerate(["<unk>", "<s>", "</s>"])]
    config = {"pattern": r"\s*\S+|\s+", "default_vocab_size": 259, "default_num_special_tokens": 3, "version": "v7"}
    (tmp_path / "tekken.json").write_text(
        json.dumps({"config": config, "vocab": vocabulary, "special_tokens": special})
    )
    # mistral-common itself needs an older NumPy than the tested one.
    monkeypatch.setattr("transformers.integrations.mistral.tokenizer.is_mistral_common_available", lambda: True)
    assert transformers.models.auto.tokenization_auto._use_mistral_format(str(tmp_path))
    model = interp.load_model(tmp_path)
    assert model.tokenizer("Hi", add_special_tokens=False)["input_ids"] == [3 + ord("H"), 3 + ord("i")]


@pytest.mark.parametrize("shape", ["mistral3, with vision", "gemma4, experts and vision", "gpt_oss, sinks"])
def test_a_newer_family_loads_from_its_folder(shape, tmp_path):
    folder = tiny.save(tmp_path, **tiny.SHAPES[shape])
    Oracle(tiny.network(**tiny.SHAPES[shape])).check(interp.probe("demo", folder, **ONE).probes)


def test_the_factors_that_are_no_weights_count_in_a_fingerprint():
    def fingerprint(network):
        return interp.load_model(network, tiny.tokenizer()).describe()["fingerprint"]

    assert fingerprint(tiny.network("granite", logits_scaling=2.0)) != fingerprint(tiny.network("granite"))
    gemma = tiny.network(**tiny.SHAPES["gemma4, as 31b"])
    before = fingerprint(gemma)
    gemma.model.layers[0].layer_scalar.mul_(2)
    assert fingerprint(gemma) != before


@pytest.mark.parametrize("device", ["auto", "cuda", "cuda:0"])
def test_a_driver_that_is_too_old_is_named(model_folder, monkeypatch, device):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(InterpError, match=r"driver is too old.*--device cpu"):
        interp.load_model(model_folder, device=device)
    assert interp.load_model(model_folder, device="cpu").dtype == "float32"


def test_8_bits_warn_once_and_not_for_each_product(model_folder, tmp_path, caplog, monkeypatch):
    monkeypatch.setattr("interp.model.network._logged", set())
    folder = shutil.copytree(model_folder, tmp_path / "model")
    with caplog.at_level(logging.WARNING):
        interp.evaluate("demo", folder, quantize="8bit", dtype="float32", probes=True, max_new_tokens=2, **ONE)
    assert caplog.text.count("inputs will be cast") == 1
