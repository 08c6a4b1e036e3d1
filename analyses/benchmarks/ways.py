"""The ways that probing.py compares. Each runs in a process of its own:

python analyses/benchmarks/ways.py WAY FOLDER
"""

import json
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

# From ids and the positions to read, to the logits and each layer's mid, out and attention rows there.
Reader = Callable[[Tensor, slice], tuple[Tensor, list[Tensor], list[Tensor], list[Tensor]]]
LENS_ROWS = 256


def through_nnsight(network: Any, tokenizer: Any) -> Reader:
    from nnsight import TransformersModel

    model = TransformersModel(network, tokenizer=tokenizer, task="text-generation")

    def read(ids: Tensor, at: slice) -> Any:
        logits, mids, outs, rows = [], [], [], []
        with model.trace(input_ids=ids, use_cache=False, logits_to_keep=at.stop - at.start):
            for layer in model.model.layers:
                rows.append(layer.self_attn.output[1][0, :, at].clone())
                mids.append(layer.post_attention_layernorm.input[0, at].clone())
                outs.append(layer.output[0, at].clone())
            logits.append(model.output.logits[0])
        return logits[0], mids, outs, rows

    return read


def through_transformer_lens(network: Any, tokenizer: Any) -> Reader:
    from transformer_lens.model_bridge import TransformerBridge

    bridge = TransformerBridge.boot_transformers(network.name_or_path, hf_model=network, tokenizer=tokenizer)

    def read(ids: Tensor, at: slice) -> Any:
        """Hooks on the three names that are needed: `run_with_cache` would hold every layer's whole pattern."""
        found: dict[str, list[Tensor]] = {"hook_resid_mid": [], "hook_resid_post": [], "attn.hook_pattern": []}
        hooks = [
            (f"blocks.{layer}.{name}", lambda value, hook, kept=kept: kept.append(value[0, ..., at, :].clone()))
            for layer in range(bridge.cfg.n_layers)
            for name, kept in found.items()
        ]
        logits = bridge.run_with_hooks(ids, fwd_hooks=hooks, use_cache=False, logits_to_keep=at.stop - at.start)
        return logits[0], *found.values()

    return read


def through_hooks(network: Any, _tokenizer: Any) -> Reader:
    def read(ids: Tensor, at: slice) -> Any:
        mids, outs, rows, hooks = [], [], [], []
        for layer in network.model.layers:
            norm = layer.post_attention_layernorm
            hooks += [
                layer.self_attn.register_forward_hook(lambda _, __, out: rows.append(out[1][0, :, at].clone())),
                norm.register_forward_pre_hook(lambda _, inputs: mids.append(inputs[0][0, at].clone())),
                layer.register_forward_hook(lambda _, __, out: outs.append(out[0, at].clone())),
            ]
        logits = network(ids, use_cache=False, logits_to_keep=at.stop - at.start).logits
        for hook in hooks:
            hook.remove()
        return logits[0], mids, outs, rows

    return read


def plainly(network: Any, _tokenizer: Any) -> Reader:
    return lambda ids, at: (network(ids, use_cache=False, logits_to_keep=at.stop - at.start).logits[0], [], [], [])


PLAIN = "plain pass"
PEERS = {"nnsight": through_nnsight, "TransformerLens": through_transformer_lens, "transformers hooks": through_hooks}


def scores(read: Reader, lens: Callable[[Tensor], Tensor], probe: dict[str, Any], device: str) -> dict[str, Any]:
    prompt, target = probe["prompt_ids"], probe["target_ids"]
    ids = torch.tensor([prompt + target[:-1]], device=device)
    logits, mids, outs, rows = read(ids, slice(len(prompt) - 1, ids.shape[1]))
    found = {"logprobs": logits.float().log_softmax(-1)[range(len(target)), target]}
    if mids:
        divergences = []
        for mid, out in zip(torch.cat(mids).split(LENS_ROWS), torch.cat(outs).split(LENS_ROWS), strict=True):
            log_p, log_q = lens(mid).float().log_softmax(-1), lens(out).float().log_softmax(-1)
            p, q = log_p.exp(), log_q.exp()
            log_m = ((p + q) / 2).clamp_min(1e-38).log()
            divergences.append((p * (log_p - log_m) + q * (log_q - log_m)).sum(-1) / 2)
        found["pks"] = torch.cat(divergences).view(len(mids), -1)
        per_key = torch.stack([layer.float().mean((0, 1)) for layer in rows])
        found["attention"] = torch.stack([per_key[:, a:b].sum(-1) for a, b in probe["passage_spans"]], -1)
    return {name: value.tolist() for name, value in found.items()}


def run_peer(way: str, folder: Path, settings: dict[str, Any]) -> tuple[float, int]:
    from transformers import AutoModelForCausalLM, AutoTokenizer

    name, device, attention = settings["model"], settings["device"], "sdpa" if way == PLAIN else "eager"
    network = AutoModelForCausalLM.from_pretrained(
        name, dtype=settings["dtype"], device_map=device, attn_implementation=attention
    )
    lens = torch.nn.Sequential(network.model.norm, network.lm_head)
    read = PEERS.get(way, plainly)(network, AutoTokenizer.from_pretrained(name))
    probes = json.loads((folder / "probes.json").read_text())
    with torch.inference_mode():
        scores(read, lens, {"prompt_ids": [1, 2, 3], "target_ids": [4], "passage_spans": [(0, 1)]}, device)
        loaded = bytes_in_use(device)
        started = time.perf_counter()
        values = [scores(read, lens, probe, device) for probe in probes]
    seconds = time.perf_counter() - started
    (folder / "values.json").write_text(json.dumps(values))
    return seconds, loaded


def run_interp(folder: Path, settings: dict[str, Any], as_command: bool) -> tuple[float, int]:
    import interp
    from interp.app.cli import main

    settings |= {"out": folder / "run"}
    if as_command:
        sys.argv = ["interp", "pks", *(f"--{name.replace('_', '-')}={value}" for name, value in settings.items())]
        with suppress(SystemExit):  # the caller checks the rows
            main()
        return float("nan"), 0
    model = interp.load_model(settings.pop("model"), device=settings["device"], dtype=settings["dtype"])
    # As the peers do, it first reads a few tokens, so that no import is timed.
    interp.probe(model=model, question="Who?", answers=["Ann"], passages=["Ann."], condition="clean", progress=False)
    loaded = bytes_in_use(settings["device"])
    started = time.perf_counter()
    interp.probe(model=model, progress=False, **settings)
    return time.perf_counter() - started, loaded


def bytes_in_use(device: str) -> int:
    return torch.cuda.memory_allocated(device) if device != "cpu" else _status_bytes("VmRSS")


def peak_bytes(device: str = "cpu") -> int:
    if device != "cpu":
        return torch.cuda.max_memory_allocated(device)
    return _status_bytes("VmHWM")  # not ru_maxrss, which starts from the parent's


def _status_bytes(name: str) -> int:
    return 1024 * int(Path("/proc/self/status").read_text().partition(f"{name}:")[2].split()[0])


def main(way: str, folder: Path) -> None:
    work = json.loads((folder / "work.json").read_text())
    settings = work["settings"]
    if way == "interp":
        seconds, loaded = run_interp(folder, settings, work["as_command"])
    else:
        seconds, loaded = run_peer(way, folder, settings)
    (folder / "cost.json").write_text(json.dumps([seconds, peak_bytes(settings["device"]), loaded]))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
