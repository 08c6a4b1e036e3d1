"""The controls for the change in PKS, and the invented facts that serve as one."""

import json

import numpy as np
import pytest
from scipy import stats

import interp
from interp import InterpError
from interp.model.generation import Completion
from interp.model.generation.local import LocalGenerator
from tests import tiny

pytestmark = pytest.mark.usefixtures("bare_pages")
INVENTED = [
    json.loads(line) for line in (tiny.STORED.parents[1] / "interp/data/demo-invented.jsonl").read_text().splitlines()
]
KNOWN = {"Paris", "Tokyo", "Rome", "1945", "seven"}


@pytest.fixture
def probed(model, monkeypatch):
    """The model knows five of twelve answers. Some targets have one token."""

    def generate(_self, prompts, _decoding):
        yield {index: Completion(" ".join(KNOWN), "stop") for index in range(len(prompts))}

    monkeypatch.setattr(LocalGenerator, "generate", generate)
    rows = [tiny.DEMO[index] for index in (0, 1, 2, 3, 13, 19, 24, 44, 45, 56, 59, 71)]
    return interp.probe(rows, model, condition="counter-all", known=True, progress=False)


def changes(run, tokens, facts="all"):
    """`[example, layer]`, from the stored matrices."""
    found = []
    for id_, rows in run.probes.groupby("example_id"):
        is_known = run.contexts.set_index("example_id")["gold"][id_].iloc[0] in KNOWN
        clean, edited = (np.stack(cell).astype(float)[:, tokens] for cell in rows["pks"])
        if clean.size and facts in ("all", "known" if is_known else "unknown"):
            found.append((edited - clean).mean(1))
    return np.array(found)


def test_the_first_token_apart_from_the_later_ones(probed):
    table = probed.pks("token").query("condition == 'counter-all'").groupby("token_group")
    for group, tokens in (("first", slice(1)), ("later", slice(1, None))):
        expected = changes(probed, tokens)
        assert list(table.get_group(group)["change"]) == pytest.approx(expected.mean(0))
        assert set(table.get_group(group)["n"]) == {len(expected)}
    assert 3 < len(expected) < 12
    names = [trace.name for trace in probed.plot_pks(by="token").data if trace.name]
    assert names == ["counter-all, first token (n = 12)", f"counter-all, later tokens (n = {len(expected)})"]


def test_both_controls_at_once(probed):
    assert probed.answers().empty
    table = probed.pks_controls(layers=iter([1, 2]))
    assert len(table) == 9
    for row in table.itertuples():
        tokens = {"all": slice(None), "first": slice(1), "later": slice(1, None)}[row.token_group]
        expected = changes(probed, tokens, row.facts)[:, 1:].mean(1)
        assert (row.n, row.change) == (len(expected), pytest.approx(expected.mean()))
        assert row.change_high == pytest.approx(stats.ttest_1samp(expected, 0).confidence_interval().high)
    assert dict(probed.mean_pks("known").query("condition == 'clean'")[["known", "n"]].to_numpy()) == {
        "known": 5,
        "unknown": 7,
    }
    first = f"{changes(probed, slice(1))[:, 2].mean():+.3f}"
    for shown in (probed.plot_pks().layout.title.subtitle.text, probed._repr_html_()):
        assert f"In layer 2 the change is {first}" in shown
        assert "on unknown ones" in shown.replace("<br>", " ")
    with pytest.raises(InterpError, match="from 0 to 2"):
        probed.pks_controls(layers=[3])


def test_the_commands_that_show_the_change_show_its_controls(cli, model_folder):
    common = (
        "--model",
        model_folder,
        "--limit",
        3,
        "--max-new-tokens",
        2,
        "--condition",
        "counter-all",
        "--out",
        "run",
        "--details",
    )
    plain = " ".join(cli("pks", *common).stdout.split())
    assert all(words in plain for words in ("first token", "later tokens", "Add --known"))
    assert interp.open_run("run").responses.empty
    for command in ("pks", "patch"):
        shown = cli(command, *common, "--known").stdout
        assert " unknown " in shown.partition("Controls for the change in PKS")[2]
        assert "--known" not in shown
    assert interp.open_run("run").unfinished() == 0


def test_invented_facts_have_the_form_of_demo():
    real, invented = (
        interp.contexts(name, limit="all", condition="clean,counter-all") for name in ("demo", "demo-invented")
    )
    roles = [
        table.assign(number=table["example_id"].str[-2:]).set_index(["number", "condition"])["passages"].sort_index()
        for table in (real, invented)
    ]
    assert (
        roles[0]
        .map(lambda shown: [p["role"] for p in shown])
        .equals(roles[1].map(lambda shown: [p["role"] for p in shown]))
    )
    assert not invented["flags"].map(len).any()
    assert set(invented["substitute"]) == {row["substitute"] for row in INVENTED}
    for one, other in zip(tiny.DEMO, INVENTED, strict=True):
        assert one["question"].split()[0] == other["question"].split()[0]
        assert one["question"] != other["question"]
        assert [len(alias.split()) for alias in one["answers"]] == [len(alias.split()) for alias in other["answers"]]


@pytest.mark.slow
def test_invented_answers_have_as_many_tokens_as_demos():
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(tiny.SMOLLM)

    def lengths(rows):
        return [
            [len(tokenizer.tokenize(f" {text}")) for text in (row["answers"][0], row["substitute"])] for row in rows
        ]

    assert lengths(INVENTED) == lengths(tiny.DEMO)
