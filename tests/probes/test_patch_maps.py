"""Patching maps, against plain hooks over whole sequences."""

import json

import numpy as np
import pandas as pd
import pytest
import torch

import interp
from interp import InterpError, Site
from interp.data.prompts.tokens import Prompt
from interp.probes.map_findings import map_sentences
from interp.probes.pairing import paired_positions
from tests import tiny
from tests.site_oracle import SiteOracle, positions_of

ONE = {"question": "Who built the mill?", "answers": "Ada Finch", "substitute": "Jo", "progress": False}
ONE["passages"] = ["The mill was built by Ada Finch.", "It stands by the river, where Ada Finch lived."]
ONE["edited_passages"] = [text.replace("Ada Finch", "Jo") for text in ONE["passages"]]
PAIRS = [
    {"prompt": f"{a} and {b} met. {b} gave it to", "corrupted": f"{b} and {a} met. {a} gave it to"}
    | {"target_true": f" {a}", "target_new": f" {b}"}
    for a, b in ("AB", "CD", "EF", "GH", "BC", "MN", "PR", "ST")
]


class PlainPatches:
    """For the example above, in which each mention shrinks. It pairs positions by counting from the mentions' ends."""

    def __init__(self, model, network, direction="denoise"):
        self._oracle = SiteOracle(network)
        clean, edited = (interp.capture(model=model, condition=one, **ONE) for one in ("clean", "counter-all"))
        false = interp.capture(model=model, target="substitute", **ONE)
        self._targets = clean.target_ids, false.target_ids
        self._source, self._destination = (clean, edited) if direction == "denoise" else (edited, clean)
        sides = []
        for capture in (self._source, self._destination):
            inside = {position for start, end in capture.spans["mentions"] for position in range(start, end - 1)}
            sides.append([position for position in range(len(capture.prompt_ids) + 20) if position not in inside])
        assert len(clean.prompt_ids) > len(edited.prompt_ids)
        self._source_of = dict(zip(sides[1], sides[0], strict=False))

    def change(self, part, layer, span, head, *, estimated=False):
        site = part, layer, None if pd.isna(head) else int(head)
        share = torch.tensor(0.0 if estimated else 1.0, dtype=torch.float64, requires_grad=True)
        margin = self._margin(site, span, share)
        if estimated:
            return float(torch.autograd.grad(margin, share)[0])
        return float(margin.detach() - self._margin(site, span, 0).detach())

    def _margin(self, site, span, share):
        prompt_ids, totals = self._destination.prompt_ids, []
        for target in self._targets:
            spans = self._destination.spans["mentions" if span == "edits" else span]
            spans = [(spans[0][0], len(prompt_ids) + len(target))] if span in ("answer", "all") else spans
            put = [position for position in positions_of(spans) if position in self._source_of]
            values = self._oracle.run([*self._source.prompt_ids, *target], [site])[1][site]
            taken = values[[self._source_of[position] for position in put]]
            change = site, put, lambda now, taken=taken: now + share * (taken - now.detach())
            totals.append(self._oracle.logprobs(prompt_ids, target, [change], grad=True).sum())
        return totals[0] - totals[1]

    def check(self, table, column="change"):
        cells = table[["part", "layer", "span", "head"]].itertuples(index=False)
        expected = np.array([self.change(*cell, estimated=column == "estimate") for cell in cells])
        assert abs(expected).max() > 0.01
        np.testing.assert_allclose(table[column], expected, atol=5e-4 * max(1, abs(expected).max()))


def models(shape, backend="transformers"):
    network = tiny.network(**tiny.SHAPES[shape])
    return interp.load_model(network, tiny.tokenizer(), backend=backend), tiny.network(**tiny.SHAPES[shape])


@pytest.mark.parametrize("shape", tiny.SHAPES)
def test_a_map_of_spans_and_one_of_heads_on_each_family(shape):
    model, network = models(shape)
    plain = PlainPatches(model, network)
    spans = interp.patch(model=model, over="spans", **ONE).patch_map()
    assert spans["span"].unique().tolist() == "instruction passages mentions edits question cue answer".split()
    plain.check(spans)
    heads = interp.patch(model=model, over="heads", **ONE).patch_map()
    assert len(heads) == 3 * 4
    plain.check(heads)


@pytest.mark.parametrize("direction", ["denoise", "noise"])
@pytest.mark.parametrize(
    ("shape", "backend"),
    [
        *((shape, "transformers") for shape in ("llama", "granite", "falcon, as 7b", "gpt_oss, sinks")),
        *(pytest.param("llama", name, marks=pytest.mark.slow) for name in ("transformer-lens", "nnsight")),
    ],
)
@pytest.mark.parametrize(
    "design",
    [
        {"over": "spans", "part": "attention,ffn,residual", "at": "mentions,last,all"},
        {"over": "heads", "at": "answer"},
        {"over": "layers"},
    ],
    ids=str,
)
def test_each_design_exactly_and_by_its_estimate(shape, backend, direction, design):
    model, network = models(shape, backend)
    plain = PlainPatches(model, network, direction)
    plain.check(interp.patch(model=model, direction=direction, **design, **ONE).patch_map())
    estimated = interp.patch(model=model, direction=direction, estimate=True, confirm=4, **design, **ONE).patch_map()
    plain.check(estimated, "estimate")
    confirmed = estimated[estimated["is_exact"]]
    assert set(confirmed.index) == set(estimated["estimate"].abs().nlargest(4).index)
    plain.check(confirmed)


@pytest.mark.parametrize("direction", ["denoise", "noise"])
def test_patching_everything_of_a_raw_pair_recovers_all(model, direction):
    run = interp.patch(PAIRS, model, over="spans", at="all,edits", direction=direction, progress=False)
    maps = run.maps
    gaps = (maps["baseline_margin"] - maps["margin"]).to_numpy() * (1 if direction == "denoise" else -1)
    changes = np.stack(maps["change"])
    np.testing.assert_allclose(changes[:, :3], np.repeat(gaps[:, None], 3, 1), atol=2e-4)
    assert abs(changes[:, 5]).max() < 1e-4  # nothing reads the last block's output at an edit
    table = run.patch_map()
    np.testing.assert_allclose(table["change"], changes.mean(0))
    assert set(table["n"]) == {8}


def test_patching_a_pass_with_itself_changes_nothing(model):
    same = [row | {"corrupted": row["prompt"]} for row in PAIRS[:2]]
    assert interp.patch(same, model, over="heads", progress=False).patch_map()["change"].abs().max() < 1e-4


def test_patches_hold_under_an_intervention(model):
    added = torch.full((32,), 2.0)
    with model.intervene(Site("residual", 0), add=added):
        found = interp.patch(model=model, over="spans", **ONE).patch_map()
    with model.network.model.layers[0].register_forward_hook(lambda *call: call[2] + added):
        expected = interp.patch(model=model, over="spans", **ONE).patch_map()
    np.testing.assert_allclose(found["change"], expected["change"], atol=2e-4)


@pytest.mark.parametrize(
    ("source", "destination", "pairs"),
    [
        ("ab[cd]ef.", "ab[xy]ef.", "aa bb cx dy ee ff"),
        ("ab[cd]ef.", "ab[xyz]ef.", "aa bb dz ee ff"),
        ("a[cd]e[cd]f.", "a[d]e[d]f.", "aa dd ee dd ff"),
        ("a[cd]e.", "a[ac]e.", "aa ca dc ee"),  # a token that both names have is no reason to shift them
        ("ag[cd]e.", "ah[x]e.", "aa gh dx ee"),  # "a" became "an"
        ("a[c]ghe.", "a[c]xe.", "aa cc hx ee"),  # the control's edit
        ("a[c]e.", "axy[c]e.", "aa cc ee"),
    ],
)
def test_which_tokens_pair(source, destination, pairs):
    def prompt(text):
        edges = [place - number for number, place in enumerate(i for i, sign in enumerate(text) if sign in "[]")]
        ids = tuple(ord(sign) for sign in text if sign not in "[]")
        return Prompt(ids, mention_spans=tuple(zip(edges[::2], edges[1::2], strict=True)))

    first, second = prompt(source), prompt(destination)
    found = paired_positions(first, second)
    assert " ".join(chr(first.ids[pair.source]) + chr(second.ids[pair.destination]) for pair in found) == pairs


def test_a_folder_holds_several_maps_and_computes_each_once(model, tmp_path, monkeypatch):
    same = {"out": tmp_path, "top_k": 2, "condition": "counter-all,control", "progress": False}
    by_layer = interp.patch("demo", model, limit=4, **same)
    interp.patch("demo", model, over="spans", estimate=True, confirm=2, limit=2, **same)
    spans = interp.patch("demo", model, over="spans", estimate=True, confirm=2, limit=4, **same)
    heads = interp.patch("demo", model, over="heads", at="answer", limit=4, **same)
    assert [set(run.patch_map()["over"]) for run in (by_layer, spans, heads)] == [{"layers"}, {"spans"}, {"heads"}]
    assert spans.patch_map().query("condition == 'counter-all'")["is_exact"].sum() >= 2
    assert spans.patch_map().query("condition == 'control'")["recovery"].isna().all()
    merged = by_layer.patch_map().merge(
        by_layer.patching().rename(columns={"component": "part"}), on=["condition", "part", "layer"]
    )
    np.testing.assert_allclose(merged[["change_x", "recovery_x"]], merged[["change_y", "recovery_y"]], atol=1e-9)
    whole = interp.open_run(tmp_path)
    assert (whole.unfinished(), whole.patch_map()["map"].nunique()) == (0, 3)
    (drawn,) = whole.plot_patch_map("heads").data[:1]
    of_the_edit = heads.patch_map().query("condition == 'counter-all'")
    np.testing.assert_allclose(np.array(drawn.z).T.ravel(), of_the_edit["change"])
    with pytest.raises(InterpError, match="give over="):
        whole.plot_patch_map()
    assert "Patching over spans" in (tmp_path / "report.html").read_text()
    assert "the-largest-patches-over-heads" in interp.export(tmp_path, formats="none").read_text()
    monkeypatch.setattr("interp.probes.patcher.Patcher", None)
    again = interp.patch("demo", model, over="spans", estimate=True, confirm=2, limit=4, **same)
    pd.testing.assert_frame_equal(again.patch_map(), spans.patch_map())


def test_the_finding_names_where_the_answer_is_read_and_where_it_arrives(model):
    run = interp.patch(PAIRS, model, over="spans", at="mentions,answer", progress=False)
    shares = np.array([0.9, 0.6, 0, 0.1, 0.55, 1])
    lost = np.linspace(3, 5, 8)
    run.maps = run.maps.assign(baseline_margin=lost, margin=0.0, change=[shares * one for one in lost])
    ((_, sentence),) = map_sentences(run)
    assert "read from the mentions: patching the residual stream there brings back 90%" in sentence
    assert "at least half as much up to layer 1. It arrives at the answer's position in layer 1" in sentence


def test_the_command_reads_raw_pairs_from_a_table(cli, model_folder, tmp_path):
    pd.DataFrame(PAIRS).rename(columns=str.title).to_csv(tmp_path / "pairs.csv", sep=";", index=False)
    words = ["patch", "--dataset", "pairs.csv", "--model", model_folder, "--over", "heads"]
    done = cli(*words)
    assert (done.returncode, "The largest patches over heads" in done.stdout) == (0, True), done.stderr
    assert len(json.loads(cli(*words, "--json").stdout)["patch_map"]) == 12


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"over": "heads", "part": "ffn"}, "--part has no effect"),
        ({"over": "heads", "at": "last,edits"}, "Give one --at"),
        ({"confirm": 3}, "there is no --estimate"),
        ({"over": "spans", "at": "question"}, "8 of the 8 prompts of raw have no span 'question'"),
        ({"over": "spans", "at": "mention"}, "mentions"),
    ],
)
def test_a_map_that_cannot_be_made_is_refused_before_the_model_loads(keywords, message):
    with pytest.raises(InterpError, match=message):
        interp.patch(PAIRS, "no/such-model", **keywords)


def test_an_estimate_is_confirmed_after_a_sampled_lead_in(model):
    sampled = {"target": "decision", "temperature": 1, "max_new_tokens": 3}
    run = interp.patch(model=model, over="heads", estimate=True, confirm=2, **sampled, **ONE)
    assert run.patch_map()["is_exact"].sum() == 2
