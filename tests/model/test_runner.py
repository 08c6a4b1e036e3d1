"""Every layout of a pass gives what plain hooks on a plain pass give."""

from contextlib import ExitStack
from dataclasses import replace

import pytest
import torch

import interp
from interp.data.prompts.tokens import Prompt
from interp.model.forward.batching import Batcher, Cost
from interp.model.forward.hooks import Hook
from interp.model.forward.items import Item
from interp.model.forward.key_values import KeyValues
from interp.model.forward.prefix_cache import PrefixCache
from interp.model.forward.runner import Runner
from tests import tiny

FIRST, SECOND = Prompt(tuple(range(10, 50))), Prompt((*range(10, 35), *range(300, 320)))
TARGETS = (7, 8, 9), (60, 61)
# The module of a Llama block that each part is the input or the output of.
PLAIN = {
    "resid_pre": ("", True),
    "z": ("self_attn.o_proj", True),
    "mixed": ("self_attn.o_proj", False),
    "attn_out": ("self_attn", False),
    "mlp_out": ("mlp", False),
    "resid_post": ("", False),
}
LAYOUTS = [
    "packed",
    "whole",
    "eager",
    *(pytest.param(name, marks=pytest.mark.slow) for name in ("transformer-lens", "nnsight")),
]


def runner_for(layout):
    keywords = {"packed": {}, "whole": {}, "eager": {"family": "llama"}}.get(layout, {"backend": layout})
    model = interp.load_model(tiny.network(), tiny.tokenizer(), **keywords)
    if layout == "whole":
        model.network.model.embed_tokens.register_forward_hook(lambda *_: None)
    return Runner(model.backend)


def change(rows):
    return rows.flip(-1) * 0.5


def plain_logprobs(prompt, target, part=None, layer=None, function=change):
    """With the part changed at the positions that predict the target."""
    network = tiny.network()
    rows = slice(len(prompt.ids) - 1, -1)

    def changed(value):
        states = (value[0] if isinstance(value, tuple) else value).clone()
        states[0, rows] = function(states[0, rows].clone())
        return (states, *value[1:]) if isinstance(value, tuple) else states

    with ExitStack() as hooks:
        if part:
            path, is_input = PLAIN[part]
            module = network.model.layers[layer].get_submodule(path)
            if is_input:
                hooks.enter_context(module.register_forward_pre_hook(lambda _, inputs: changed(inputs)))
            else:
                hooks.enter_context(module.register_forward_hook(lambda _, __, output: changed(output)))
        logits = network(torch.tensor([[*prompt.ids, *target]])).logits[0, rows]
    return logits.log_softmax(-1)[range(len(target)), list(target)]


def assert_close(output, expected):
    torch.testing.assert_close(output.logprobs, expected.detach(), atol=1e-4, rtol=0)


@pytest.fixture
def fed(monkeypatch):
    """How many tokens each pass is given."""
    counts, embed = [], torch.nn.Embedding.forward
    monkeypatch.setattr(torch.nn.Embedding, "forward", lambda m, ids: counts.append(ids.shape[1]) or embed(m, ids))
    return counts


@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_items_hook_changes_its_own_rows_and_no_others(layout):
    cases = [(part, layer) for part in PLAIN for layer in (0, 2)]
    kept = KeyValues(25)
    items = [Item(FIRST, TARGETS[0], keep=kept)]
    expected = [plain_logprobs(FIRST, TARGETS[0])]
    for number, (part, layer) in enumerate(cases):
        target = TARGETS[number % 2]
        items.append(Item(SECOND, target, [Hook(part, lambda _, rows: change(rows), [layer])], prefix=kept))
        expected.append(plain_logprobs(SECOND, target, part, layer))
        assert (expected[-1] - plain_logprobs(SECOND, target)).abs().max() > 1e-2
    for output, logprobs in zip(runner_for(layout).forward(items), expected, strict=True):
        assert_close(output, logprobs)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_item_is_shown_its_pattern_without_the_keys_of_others(layout):
    seen = [{}, {}]
    runner_for(layout).forward(
        [Item(FIRST, target, [Hook("pattern", own.__setitem__)]) for target, own in zip(TARGETS, seen, strict=True)]
    )
    network = tiny.network()
    network.set_attn_implementation("eager")
    for target, own in zip(TARGETS, seen, strict=True):
        expected = network(torch.tensor([[*FIRST.ids, *target]]), output_attentions=True).attentions
        for layer, pattern in enumerate(expected):
            keys = len(FIRST.ids) + len(target) - 1
            torch.testing.assert_close(own[layer][..., :keys], pattern[0, :, 39:-1, :keys].detach(), atol=1e-5, rtol=0)


@pytest.mark.parametrize("layout", ["packed", "whole", "eager"])
def test_gradients_reach_what_a_hook_puts_in(layout):
    found, expected = torch.zeros(32, requires_grad=True), torch.zeros(32, requires_grad=True)
    runner = runner_for(layout)
    item = Item(FIRST, TARGETS[0], [Hook("resid_post", lambda _, rows: rows + found, [1])], runner.prefill(FIRST))
    (output,) = runner.forward([item], grad=True)
    output.logits.log_softmax(-1)[range(3), TARGETS[0]].sum().backward()
    plain_logprobs(FIRST, TARGETS[0], "resid_post", 1, lambda rows: rows + expected).sum().backward()
    torch.testing.assert_close(found.grad, expected.grad, atol=1e-4, rtol=1e-4)


def test_blocks_below_the_first_hook_are_skipped(model, monkeypatch):
    runner, known = Runner(model.backend), {}
    plain = Item(FIRST, TARGETS[0], prefix=runner.prefill(FIRST))
    runner.forward([replace(plain, hooks=[Hook("resid_post", known.__setitem__)])])
    attended = []
    item = replace(
        plain, hooks=[Hook("z", lambda _, rows: change(rows), [2])], resid_post=torch.stack([*known.values()])
    )
    (output,) = runner.forward([item], [Hook("pattern", lambda layer, _: attended.append(layer))])
    assert attended == [0, 2]
    assert_close(output, plain_logprobs(FIRST, TARGETS[0], "z", 2))


def test_keys_of_a_pass_that_failed_are_never_built_on(model):
    runner, kept = Runner(model.backend), KeyValues(25)
    with pytest.raises(ZeroDivisionError):
        runner.forward([Item(FIRST, keep=kept)], [Hook("resid_post", lambda *_: 1 / 0, [1])])
    assert_close(runner.forward([Item(SECOND, TARGETS[0], prefix=kept)])[0], plain_logprobs(SECOND, TARGETS[0]))


@pytest.mark.parametrize(("room", "expected"), [(0, [40, 45, 40]), (10**9, [40, 45])])
def test_the_prefix_cache_holds_its_latest_entry_and_what_it_has_room_for(model, fed, room, expected):
    prefixes = PrefixCache(Runner(model.backend), room)
    for prompt in (FIRST, FIRST, SECOND, SECOND, FIRST):
        assert prefixes.filled(prompt.ids).length == len(prompt.ids)
    assert fed == expected


@pytest.mark.parametrize(
    ("costs", "sizes"),
    [
        ([Cost()] * 10, [4, 4, 2]),
        ([Cost(700)] * 3 + [Cost(5_000), Cost(1)], [2, 1, 1, 1]),
        ([Cost(), Cost(), Cost(most_together=1), Cost(), Cost()], [2, 1, 2]),
    ],
)
def test_a_batch_ends_at_the_first_limit(model, costs, sizes):
    batches = list(Batcher(model.network, 4).batches(range(len(costs)), lambda units: units, costs.__getitem__))
    assert list(map(len, batches)) == sizes
    assert [pair for batch in batches for pair in batch] == [(unit, unit) for unit in range(len(costs))]
