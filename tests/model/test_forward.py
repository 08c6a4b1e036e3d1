import pytest
import torch
from torch.overrides import TorchFunctionMode

import interp
from interp.data.prompts.tokens import Prompt
from interp.model.forward.backends import Backend
from interp.model.forward.items import Item
from interp.model.forward.runner import Runner
from interp.model.prober import Prober
from interp.model.recording import Recorder
from interp.model.requests import Request
from tests import tiny
from tests.probing import scores_of
from tests.processes import output_of

PROMPT, TARGET, OTHER = list(range(10, 50)), [7, 8, 9], [60, 61, 62, 63]


def capture(network, ids, targets, spans=()):
    prompt = Prompt(tuple(ids), tuple(spans))
    recorders = [Recorder(prompt, target) for target in targets]
    items = [Item(prompt, target, recorder.hooks) for target, recorder in zip(targets, recorders, strict=True)]
    outputs = Runner(Backend(network)).forward(items)
    return [recorder.recorded(output, network.device) for recorder, output in zip(recorders, outputs, strict=True)]


def probe(model, prompt, targets, wanted):
    return scores_of(Prober(model), [Request(prompt, targets, wanted)])[0]


def hooks_on(network):
    return sum(len(m._forward_hooks) + len(m._forward_pre_hooks) + ("forward" in vars(m)) for m in network.modules())


def test_capture_leaves_the_logits_unchanged(model):
    with torch.no_grad():
        plain = model.network(torch.tensor([PROMPT + TARGET])).logits[0, 39:-1].log_softmax(-1)
    (captured,) = capture(model.network, PROMPT, [TARGET])
    torch.testing.assert_close(captured.logprobs, plain[range(3), TARGET], atol=1e-5, rtol=0)


def test_rows_sum_to_one_and_see_nothing_later(model):
    first, second = capture(model.network, PROMPT, [TARGET, OTHER], [(0, 45), (43, 45), (42, 43)])
    for captured in (first, second):
        torch.testing.assert_close(captured.span_attention[:, 0], torch.ones(3))
    assert not first.span_attention[:, 1:].any()
    assert not second.span_attention[:, 1].any()
    assert second.span_attention[:, 2].all()


@pytest.mark.parametrize("targets", [[TARGET, OTHER], [[5], OTHER], [TARGET, [5]], [[5], [6]], [TARGET, OTHER, TARGET]])
def test_targets_in_one_pass_score_as_alone(model, targets):
    for target, together in zip(targets, capture(model.network, PROMPT, targets, [(3, 20)]), strict=True):
        (alone,) = capture(model.network, PROMPT, [target], [(3, 20)])
        torch.testing.assert_close(vars(together), vars(alone), atol=1e-4, rtol=1e-5)


def test_the_model_is_handed_back_as_it_was_even_after_an_error():
    network = tiny.network(attention_dropout=0.5).train()
    network.set_attn_implementation("eager")
    first, again = (capture(network, PROMPT, [TARGET])[0].logprobs for _ in range(2))
    assert torch.equal(first, again)
    with network.model.layers[1].register_forward_hook(lambda *_: 1 / 0), pytest.raises(ZeroDivisionError):
        capture(network, PROMPT, [TARGET])
    assert (hooks_on(network), network.config._attn_implementation, network.training) == (0, "eager", True)


def test_no_tensor_is_as_large_as_an_attention_matrix_or_the_prompts_logits(model):
    class Largest(TorchFunctionMode):
        size = 0

        def __torch_function__(self, function, types, args=(), kwargs=None):
            result = function(*args, **(kwargs or {}))
            self.size = max(self.size, result.numel() if isinstance(result, torch.Tensor) else 0)
            return result

    with Largest() as largest:
        probe(model, Prompt((5,) * 4000, ((0, 100),)), {"gold": TARGET, "substitute": OTHER}, ["gold"])
    assert 4000 * 32 <= largest.size < 4000 * 100


def test_float16_scores_that_would_overflow_are_taken_in_float32():
    network = tiny.network("qwen2")
    with torch.no_grad():
        network.model.layers[0].self_attn.q_proj.bias.fill_(300)
        network.model.layers[0].self_attn.k_proj.bias.fill_(300)
    (captured,) = capture(network.half(), PROMPT, [TARGET], [(0, 42)])
    torch.testing.assert_close(captured.span_attention[:, 0], torch.ones(3))


def test_a_value_that_is_not_finite_is_an_error():
    model = interp.load_model(tiny.network(), tiny.tokenizer())
    model.network.model.layers[1].register_forward_hook(lambda _, __, output: output * torch.inf)
    with pytest.raises(interp.InterpError, match="not finite"):
        interp.probe("demo", model, limit=1, progress=False)


def test_identical_prompts_score_identically_in_16_bits():
    model = interp.load_model(tiny.network().bfloat16(), tiny.tokenizer())
    first, _, again = (
        probe(model, Prompt(tuple(ids)), {"gold": TARGET, "substitute": OTHER}, ["gold"])["gold"]
        for ids in (PROMPT, PROMPT * 3, PROMPT)
    )
    assert (first.logprobs == again.logprobs).all()
    assert (first.pks == again.pks).all()


@pytest.mark.slow
def test_a_3500_token_probe_peaks_under_2_gb():
    tokens, peak = output_of(f"""
import interp
passages = ["The capital of France is Paris. " + "It lies on a river in the north. " * 77] * 5
run = interp.probe(model="{tiny.SMOLLM}", device="cpu", question="What is the capital of France?",
                   answers=["Paris"], substitute="Lyon", passages=passages, condition="clean")
print(len(run.probes.prompt_ids[0]), peak())
""").split()
    assert int(tokens) >= 3500
    assert int(peak) < 2e9
