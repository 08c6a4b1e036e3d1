"""Thinking, cut-off responses, unknown values, small samples and margins, as a run's tables show them."""

import math
import re

import numpy as np
import pytest

import interp
from interp.data.prompts.templates import PromptText
from interp.data.prompts.tokens import PromptEncoder
from tests import tiny
from tests.stub_server import serving

ROWS = [
    {"id": n, "question": f"Where is gate {n}?", "answer": "Paris", "substitute": "Lyon", "context": "It is Paris."}
    for n in range(3)
]


def answered(model, script, rows=ROWS, **settings):
    """`script` takes the question's number and its prompt. It gives a text, or a text and why it ended."""

    def answer(body):
        prompt = model.tokenizer.decode(body["prompt"]).split("<|im_start|>user")[-1]
        number = re.search(r"gate (\d)", prompt)
        return script(int(number[1]) if number else -1, prompt)

    with serving(answer) as server:
        return interp.evaluate(rows, model, server=server.url, progress=False, **settings)


def test_thinking_is_not_the_answer_and_cut_off_responses_are_counted(model, cli):
    responses = [("<think>Paris? No.</think> Lyon", "stop"), ("<think>It is Paris, but", "length")]
    responses.append(("<think>Lyon?\nAnswer: Lyon</think>\nParis, which", "length"))
    run = answered(model, lambda number, _: responses[number], condition="clean")
    judged = run.answers()
    assert judged["conclusion"].tolist() == ["Lyon", "", "Paris, which"]
    assert judged[["accuracy", "strict_accuracy", "cut_off", "unfinished"]].T.to_numpy().tolist() == [
        [0, 0, 1],
        [0, 0, 1],
        [0, 1, 1],
        [0, 1, 0],
    ]
    assert judged["known"].fillna("").tolist() == ["unknown", "", "known"]
    for table in (run.accuracy(), run.closed_book(), interp.compare(run, run).accuracy()):
        assert set(zip(table["cut_off"], table["unfinished"], strict=True)) == {(2, 1)}
    assert "2 (1 unfinished)" in cli("report", run.path, "--details").stdout
    assert "2 (1 unfinished)" in (run.path / "report.html").read_text()


def test_no_later_stage_and_no_probe_reads_a_thought(model):
    settings = {"method": "ideal-rag", "seed_dataset": "demo", "target": "after-rationale,response", "probes": True}
    run = answered(model, lambda *_: "<think>Secret.</think> Plain.", ROWS[:1], condition="counter-all", **settings)
    ids = [*run.responses["prompt_ids"], *run.probes["prompt_ids"], *run.probes["target_ids"]]
    read = " ".join(model.tokenizer.decode(one) for one in ids)
    assert "Plain." in read
    assert "Secret" not in read


def test_a_block_that_the_chat_template_opens_is_closed_before_the_answer():
    thinker = tiny.tokenizer(tiny.CHAT_TEMPLATE.replace("assistant\n", "assistant\n<think>\n"))
    prompt = PromptEncoder(thinker).encode(PromptText("Where?", reply="Answer:"))
    assert thinker.decode(prompt.ids).endswith("assistant\n<think>\n</think>\n\nAnswer:")


def test_tags_that_are_special_tokens_stay_in_a_response():
    tokenizer = tiny.tokenizer()
    tokenizer.add_special_tokens({"additional_special_tokens": ["<think>", "</think>"]})
    script = tokenizer("<think>Paris<|im_start|></think>Lyon</s>", add_special_tokens=False).input_ids

    def scripted(step):
        logits = step.logits * 0
        logits[:, script[step.generated_ids.shape[-1]]] = 1
        return logits

    thinker = interp.load_model(tiny.network(vocab_size=len(tokenizer)), tokenizer)
    decoder = interp.Decoder("scripted", scripted)
    run = interp.evaluate(ROWS[:1], thinker, decoder=decoder, condition="clean", max_new_tokens=20, progress=False)
    assert run.answers()[["response", "accuracy"]].to_numpy().tolist() == [["<think>Paris</think>Lyon", 0]]


def test_three_flips_in_every_table(model, cli):
    run = answered(model, lambda _, prompt: "Lyon" if "Lyon" in prompt else "Paris", condition="counter-all")
    never = answered(model, lambda *_: "Rome", condition="counter-all")
    differences = interp.compare(run, never).differences().query("condition == 'clean'")
    for table in (run.accuracy().dropna(subset="p"), run.compare("accuracy"), differences):
        assert set(zip(table["test"], table["p"], table["change_low"], strict=True)) == {("mcnemar", 0.25, -1)}
        assert (table["change_high"] > 0).all()
    assert "<0.001" not in cli("report", run.path, "--details").stdout


def test_too_few_examples_give_no_interval_and_a_reason(model, cli):
    run = answered(model, lambda *_: "Paris", ROWS[:2], probes=True)
    for table in (run.accuracy(), run.rates(), run.css(), run.pks(), run.margin(), run.attention()):
        assert table[["low", "high"]].isna().all(axis=None)
        assert set(table["interval_note"]) == {"there are fewer than 3 examples"}
    printed = " ".join(cli("report", run.path, "--details").stdout.split())
    assert printed.count("No interval is given where there are fewer than 3 examples.") > 5
    assert not re.search(r"\[-?\d[\d.]*%?, ", printed)


def test_intervals_of_three_examples_stay_in_range(model):
    run = interp.attribute("demo", model, limit=3, condition="counter-all", heads=True, measure=(), progress=False)
    probed = interp.probe("demo", model, limit=3, condition="counter-all", progress=False)
    attention = probed.attention().query("measure != 'entropy'")
    ranges = [
        (probed.pks(), 0, math.log(2)),
        (probed.measure_summary("pks"), 0, math.log(2)),
        (probed.measure_summary("logprobs"), -math.inf, 0),
        (probed.css(), 0, math.inf),
        (attention, 0, 1),
        (probed.attention_by_layer("share"), 0, 1),
        (run.attribution(), -1, 1),
        (run.rank_heads().rename(columns={"attention_low": "low", "attention_high": "high"}), 0, 1),
    ]
    for table, lowest, highest in ranges:
        assert lowest <= table["low"].min() <= table["high"].max() <= highest
    assert sum((table["low"] == lowest).any() for table, lowest, _ in ranges) > 2  # the plain interval went below


def test_a_users_yes_or_no_measure_is_a_share(model):
    is_clean = interp.Measure("is_clean", lambda capture: float(capture.context.condition == "clean"))
    run = interp.probe(ROWS, model, measure=is_clean, condition="counter-all", progress=False)
    for table in (run.measure_summary("is_clean").dropna(subset="p"), run.compare("is_clean")):
        assert table[["test", "p"]].to_numpy().tolist() == [["mcnemar", 0.25]]


def test_without_gold_answers_recall_and_roles_are_unknown(model):
    log = [{"question": "Where?", "context": "It is Paris.", "response": "Paris."}] * 3
    run = interp.probe(log, model, target="response", condition="closed-book", progress=False)
    assert "recall@5 is unknown" in dict(run.header())["Passages"]
    assert run.contexts["supported"].isna().all()
    assert set(run.attention_by_layer(by="role")["passage"]) == {"unknown"}
    mixed = interp.probe([*log, *ROWS[:1]], model, target="response", condition="clean", progress=False)
    assert re.search(r"recall@5 100.0%.*unknown for 3 more", dict(mixed.header())["Passages"])


def test_both_log_probabilities_stand_beside_a_margin(run, cli):
    own = run.scores().pivot(index="example_id", columns=["condition", "target"], values="logprob")
    for row in run.margin().query("condition == 'counter-all'").itertuples():
        edited = own["counter-all"].dropna()
        changes = (edited - own["clean"]).mean()
        found = (row.gold_logprob, row.substitute_logprob, row.gold_logprob_change, row.substitute_logprob_change)
        assert found == pytest.approx([*edited.mean(), *changes], abs=1e-4)
    compared = run.compare("margin").query("condition == 'counter-all' and versus == 'clean'").iloc[0]
    assert compared["substitute_logprob_change"] == pytest.approx(changes["substitute"], abs=1e-4)
    assert f"({changes['gold']:+.2f})" in cli("report", run.path, "--details").stdout


def test_damage_shows_in_both_log_probabilities_between_runs(model):
    whole = interp.probe(ROWS, model, target="gold,substitute", progress=False)
    damaged = interp.probe(ROWS, model, target="gold,substitute", scale_ffn="0-2=0", progress=False)
    row = interp.compare(whole, damaged).differences().query("score == 'margin' and condition == 'clean'").iloc[0]
    means = [one.scores().query("condition == 'clean'").groupby("target")["logprob"].mean() for one in (damaged, whole)]
    found = [row["gold_logprob_change"], row["substitute_logprob_change"]]
    np.testing.assert_allclose(found, means[0] - means[1], atol=1e-4)


def test_patching_shows_both_log_probabilities(model):
    run = interp.patch(ROWS, model, target="gold", progress=False)
    # With the last residual state patched, the model gives the baseline's log-probabilities.
    last = run.patching().query("component == 'residual'").iloc[-1]
    margins = run.margin().set_index("condition")
    for side in ("gold_logprob", "substitute_logprob"):
        assert last[side] == pytest.approx(margins[side]["clean"], abs=1e-3)
        assert last[f"{side}_change"] == pytest.approx(-margins[f"{side}_change"]["counter-all"], abs=1e-3)
