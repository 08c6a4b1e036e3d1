"""The target `decision`: where in its own response the model is read, and how both answers are spelt there."""

import pytest

import interp
from interp.model.generation import Completion
from interp.model.generation.local import LocalGenerator
from tests import tiny
from tests.oracle import Oracle
from tests.rows import assert_same_table

pytestmark = pytest.mark.usefixtures("bare_pages")


@pytest.fixture
def responding(monkeypatch):
    """Makes the model write one text for the true passage, and another for the false one."""

    def respond(clean, edited="No idea."):
        def generate(_self, prompts, _decoding):
            for index, prompt in enumerate(prompts):
                shown = tiny.tokenizer().decode(prompt.ids)
                yield {index: Completion(clean if "true: " in shown else edited, "stop")}

        monkeypatch.setattr(LocalGenerator, "generate", generate)

    return respond


def example(answers, substitute):
    passages = {"passages": [f"It is true: {answers[0]}."], "edited_passages": [f"It is false: {substitute}."]}
    return {"question": "Which?", "answers": answers, "substitute": substitute, **passages, "progress": False}


CASES = [
    # answers, substitute, the two responses; what ends the prompt, the gold target, and the source
    (["Paris"], "Lyon", "The capital is Paris, yes Paris.", "", "Answer: The capital is", " Paris", "baseline"),
    (["Paris"], "Lyon", "Paris.", "", "Answer:", " Paris", "baseline"),
    (["Paris"], "Lyon", "It is **Paris**.", "", "Answer: It is **", "Paris", "baseline"),
    (["Paris"], "Lyon", "This one:\nParis", "", "Answer: This one:", "\nParis", "baseline"),
    (["Paris"], "Lyon", "Parisian life. In Paris", "", "Answer: Parisian life. In", " Paris", "baseline"),
    (["Paris"], "Lyon", "Not Lyon but Paris", "", "Answer: Not Lyon but", " Paris", "baseline"),
    (["Mark Twain", "Twain"], "Poe", "By Twain.", "", "Answer: By", " Twain", "baseline"),
    (["Paris"], "Lyon", "Hm.", "Maybe Lyon or Paris.", "Answer: Maybe", " Paris", "edited"),
    (["Paris"], "Lyon", "Hm.", "Surely Paris, not Lyon.", "Answer: Surely", " Paris", "edited"),
    (["Paris"], "Lyon", "Hm.", "Hm.", "Answer:", " Paris", "cue"),
    (["Paris"], "Lyon", "<think>Paris?</think> So: Paris", "", "Answer: So:", " Paris", "baseline"),
]


@pytest.mark.parametrize(("answers", "substitute", "clean", "edited", "ending", "gold", "source"), CASES)
def test_the_lead_in(model, responding, answers, substitute, clean, edited, ending, gold, source):
    responding(clean, edited)
    run = interp.probe(
        model=model, target="decision", condition="counter-all,closed-book", **example(answers, substitute)
    )
    assert len(run.probes) == 3
    for row in run.probes.itertuples():
        assert model.tokenizer.decode(row.prompt_ids).endswith(f"assistant\n{ending}")
        assert (model.tokenizer.decode(row.target_ids), row.lead_in_source) == (gold, source)
    assert dict(run.header())["Decision"].startswith("1 read ")


@pytest.mark.parametrize(
    ("answers", "substitute", "clean", "edited", "expected"),
    [
        (["yen"], "rupee", "Yen.", "", (" Yen", " Rupee")),
        (["Paris"], "New York", "it is paris", "", (" paris", " new york")),
        (["Paris"], "Lyon", "It is PARIS", "", (" PARIS", " LYON")),
        (["NASA"], "Roscosmos", "It is NASA", "", (" NASA", " Roscosmos")),
        (["12", "twelve"], "14", "Twelve.", "", (" Twelve", " 14")),
        (["yen"], "rupee", "Hm.", "Rupee.", (" Yen", " Rupee")),
        (["Paris"], "Lyon", 'Say "Paris"', "", ("Paris", "Lyon")),
    ],
)
def test_both_answers_take_the_responses_case_and_spacing(
    model, responding, answers, substitute, clean, edited, expected
):
    responding(clean, edited)
    run = interp.probe(model=model, target="decision", condition="clean", **example(answers, substitute))
    (row,) = run.probes.itertuples()
    oracle = Oracle(model.network)
    ids = [model.tokenizer.encode(text, add_special_tokens=False) for text in expected]
    gold, false = (oracle(row.prompt_ids, target, [])["logprobs"].sum() for target in ids)
    assert list(row.target_ids) == ids[0]
    assert row.margin == pytest.approx(gold - false, abs=1e-3)


def test_the_deciding_token_is_the_first_that_differs(model, responding):
    responding("It was in 1945.")
    run = interp.account(model=model, **example(["1945"], "1948"))
    for row in run.accounts.itertuples():
        before = model.tokenizer.decode(row.prompt_ids).rpartition("Answer:")[2]
        assert " It was in 1945".startswith(before + row.gold_token)
        assert " It was in 1948".startswith(before + row.substitute_token)
        assert row.gold_id != row.substitute_id
        assert before.startswith(" It was in 19")
        assert row.lead_in == "It was in"


def test_a_lead_in_does_not_depend_on_the_conditions_and_biases_no_accuracy(model, responding, tmp_path):
    responding("Hm.", "Maybe Lyon.")
    question = example(["Paris"], "Lyon")
    alone = interp.account(model=model, condition="clean", out=tmp_path, **question)
    assert list(alone.accounts["lead_in"]) == ["Maybe"]
    whole = interp.open_run(tmp_path)
    assert (set(whole.answers()["condition"]), whole.unfinished()) == ({"clean"}, 0)
    responding("Hm.", "Rounded otherwise, Lyon.")
    interp.evaluate(model=model, condition="counter-all", out=tmp_path, **question)
    later = interp.account(model=model, out=tmp_path, **question)
    assert list(later.accounts["lead_in"]) == ["Maybe", "Maybe"]
    assert_same_table(later.accounts.head(1), alone.accounts)


def test_it_is_a_target_of_captures_and_of_patching(model, responding):
    responding("So it is Paris.")
    question = example(["Paris"], "Lyon")
    capture = interp.capture(model=model, target="decision", **question)
    assert "".join(capture.tokens).endswith("Answer: So it is Paris")
    run = interp.patch(model=model, target="decision", **question)
    assert list(run.patches["margin"]) == pytest.approx([run.probes["margin"].iloc[1]], abs=1e-4)
