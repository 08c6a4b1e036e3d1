"""Against a real llama.cpp server, on a GGUF file made from a tiny model."""

import json
import shutil
import socket
import subprocess
import time
from contextlib import suppress

import gguf
import httpx
import pytest

import interp
from interp.data.prompts.tokens import Prompt
from interp.model.generation import TOO_LONG_FOR_THE_SERVER, Decoding
from interp.model.generation.served import ServedGenerator
from tests import tiny

NAMES = {
    "model.embed_tokens": "token_embd", "model.norm": "output_norm", "lm_head": "output", "model.layers": "blk",
    "input_layernorm": "attn_norm", "post_attention_layernorm": "ffn_norm", "self_attn.q_proj": "attn_q",
    "self_attn.k_proj": "attn_k", "self_attn.v_proj": "attn_v", "self_attn.o_proj": "attn_output",
    "mlp.gate_proj": "ffn_gate", "mlp.up_proj": "ffn_up", "mlp.down_proj": "ffn_down",
}  # fmt: skip


def write_gguf(model, path):
    config, writer = model.network.config, gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    core = json.loads(model.tokenizer.backend_tokenizer.to_str())["model"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list(sorted(core["vocab"], key=core["vocab"].get))
    writer.add_token_types([gguf.TokenType.CONTROL] * 4 + [gguf.TokenType.NORMAL] * (config.vocab_size - 4))
    writer.add_token_merges([" ".join(pair) for pair in core["merges"]])
    writer.add_bos_token_id(0)
    writer.add_eos_token_id(1)
    for name, weights in model.network.state_dict().items():
        if "q_proj" in name or "k_proj" in name:  # llama.cpp rotates neighbours, transformers the two halves
            weights = weights.view(-1, 2, config.head_dim // 2, config.hidden_size).transpose(1, 2).flatten(0, 2)
        for ours, theirs in NAMES.items():
            name = name.replace(ours, theirs)
        writer.add_tensor(name, weights.numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@pytest.fixture
def llama_server(tmp_path):
    if not (program := shutil.which("llama-server")):
        pytest.skip("llama-server is not installed")
    model = interp.load_model(tiny.network(), tiny.tokenizer())
    # No token that is part of a character, which llama.cpp would hold back and transformers would replace.
    partial = [id_ for id_ in range(900) if not model.tokenizer.decode([id_]).isascii()]
    model.network.lm_head.weight.data[partial] = 0
    write_gguf(model, tmp_path / "tiny.gguf")
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    exact = ["--cache-type-k", "f32", "--cache-type-v", "f32", "--flash-attn", "off"]
    command = [
        program,
        "-m",
        tmp_path / "tiny.gguf",
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
        "-c",
        "4096",
        "-np",
        "2",
        "-t",
        "1",
        *exact,
    ]
    with (tmp_path / "log").open("w") as log, subprocess.Popen(command, stdout=log, stderr=log) as process:
        try:
            for _ in range(300):
                assert process.poll() is None, (tmp_path / "log").read_text()
                with suppress(httpx.TransportError):
                    if httpx.get(f"http://127.0.0.1:{port}/health").is_success:
                        break
                time.sleep(0.1)
            yield model, f"http://127.0.0.1:{port}"
        finally:
            process.kill()


@pytest.mark.slow
@pytest.mark.parametrize("penalty", [1.0, 1.5])
def test_llama_server_writes_what_transformers_writes(llama_server, penalty):
    model, url = llama_server
    settings = {"model": model, "method": "ralm,ideal-rag", "limit": 3, "max_new_tokens": 6, "progress": False}
    settings["repetition_penalty"] = penalty
    remote, local = interp.evaluate(server=url, **settings), interp.evaluate(**settings)
    columns = ["example_id", "method", "condition", "stage", "text", "finish_reason"]
    assert remote.responses[columns].to_dict("records") == local.responses[columns].to_dict("records")
    assert remote.responses["text"].nunique() > 10
    generation = remote.manifest["generation"]
    assert "tiny.gguf" in generation["served_model"]
    assert (generation["server"]["kind"], generation["server"]["window"]) == ("llamacpp", 2048)


@pytest.mark.slow
def test_llama_server_is_checked_against_the_model_and_its_window(llama_server):
    model, url = llama_server
    settings = {"server": url, "condition": "clean", "max_new_tokens": 3, "progress": False}
    rows = [{"question": f"Where {n}?", "answers": ["Paris"], "passages": ["Paris is far. " * n]} for n in (1, 350)]
    run = interp.evaluate(rows, model, **settings)
    assert len(run.answers()) == 1
    assert run.skipped["detail"].str.endswith("where 2,048 fit on the server").tolist() == [True]
    with pytest.raises(interp.InterpError, match="another tokenizer"):
        interp.evaluate(rows, model.network, tokenizer=tiny.tokenizer(sentencepiece=True), **settings)
    with pytest.raises(interp.InterpError, match="width 32"):
        interp.evaluate(rows, tiny.network(hidden_size=16), tokenizer=model.tokenizer, **settings)
    too_long = ServedGenerator(url, "tiny", None, 1, 60).generate([Prompt((5,) * 3000)], Decoding(3, ()))
    assert [done.finish_reason for arrived in too_long for done in arrived.values()] == [TOO_LONG_FOR_THE_SERVER]


@pytest.mark.slow
def test_llama_server_repeats_a_seeded_sample_and_cuts_no_tail_of_its_own(llama_server):
    _, url = llama_server
    generator = ServedGenerator(url, "tiny", None, 1, 60)
    prompt = Prompt(tuple(range(10, 16)))

    def drawn(count, **sampling):
        decodings = (Decoding(1, (1,), sample=sample, **sampling) for sample in range(count))
        return [next(generator.generate([prompt], decoding))[0].text for decoding in decodings]

    nearly_flat = {"temperature": 50, "top_p": 0.3}  # without the parts of characters, which it cannot send
    flat = drawn(120, **nearly_flat)
    assert len(set(flat)) > 45  # its default is the likeliest 40 tokens
    assert drawn(10, **nearly_flat) == flat[:10]
    assert set(drawn(10, temperature=1, top_p=0.001)) == set(drawn(1))
