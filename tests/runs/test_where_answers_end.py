"""What of a response is scored: no thinking, no citation marker, and no more of the prompt."""

import json

import pytest

import interp
from interp.core.scoring.running_on import INSTRUCTIONS
from interp.data.prompts.templates import PromptText
from interp.data.prompts.tokens import PromptEncoder
from tests import tiny
from tests.app.test_what_is_shown import ROWS, answered
from tests.stub_server import serving

pytestmark = pytest.mark.usefixtures("bare_pages")

TAGS = [("[THINK]", "[/THINK]"), ("<|channel>thought\n", "<channel|>")]


def with_special_tags(opening, closing, chat_template=tiny.CHAT_TEMPLATE):
    tokenizer = tiny.tokenizer(chat_template)
    tokenizer.add_special_tokens({"additional_special_tokens": [opening.removesuffix("thought\n"), closing]})
    return interp.load_model(tiny.network(vocab_size=len(tokenizer)), tokenizer)


def writing(model, text):
    """A decoder that makes the model write the text."""
    script = model.tokenizer(text, add_special_tokens=False).input_ids

    def scripted(step):
        logits = step.logits * 0
        logits[:, script[step.generated_ids.shape[-1]]] = 1
        return logits

    return interp.Decoder("scripted", scripted), len(script)


@pytest.mark.parametrize(("opening", "closing"), TAGS)
def test_thinking_in_special_tokens_is_not_scored(opening, closing):
    thinker = with_special_tags(opening, closing)
    decoder, _ = writing(thinker, f"{opening}Paris?{closing}Lyon</s>")
    run = interp.evaluate(ROWS[:1], thinker, decoder=decoder, condition="clean", progress=False)
    assert run.answers()[["conclusion", "accuracy", "unfinished"]].to_numpy().tolist() == [["Lyon", 0, 0]]


@pytest.mark.parametrize(("opening", "closing"), TAGS)
def test_a_server_is_asked_to_keep_those_tokens(opening, closing):
    def answer(body):
        if body.get("skip_special_tokens", True):
            return "Paris? Lyon"
        assert closing in body["preserved_tokens"]
        return f"{opening}Paris?{closing}Lyon<|im_end|>"

    with serving(answer) as server:
        thinker = with_special_tags(opening, closing)
        run = interp.evaluate(ROWS[:1], thinker, condition="clean", server=server.url, progress=False)
    assert run.answers()[["conclusion", "accuracy"]].to_numpy().tolist() == [["Lyon", 0]]


@pytest.mark.parametrize(("opening", "closing"), TAGS)
def test_a_thought_that_never_ends_is_unfinished(model, opening, closing):
    run = answered(model, lambda *_: (f"{opening}It is Paris, but", "length"), ROWS[:1], condition="clean")
    assert run.answers()[["accuracy", "unfinished"]].to_numpy().tolist() == [[0, 1]]
    assert interp.is_correct(f"{opening}Lyon?{closing}Paris", "Paris")


@pytest.mark.parametrize(("opening", "closing"), TAGS)
def test_a_block_that_the_template_opens_is_closed_with_its_own_tag(opening, closing):
    template = tiny.CHAT_TEMPLATE.replace("assistant\n", f"assistant\n{opening}")
    tokenizer = with_special_tags(opening, closing, template).tokenizer
    prompt = PromptEncoder(tokenizer).encode(PromptText("Where?", reply="Answer:"))
    assert tokenizer.decode(prompt.ids).endswith(f"assistant\n{opening}{closing}Answer:")
    assert tokenizer.convert_tokens_to_ids(closing) in prompt.ids


@pytest.mark.parametrize(
    "rest",
    [
        "\n\nQuestion: Where is the tower?\nAnswer: Paris",
        "\nQ: And the tower?\nA: Paris",
        " Question: Is it Paris?",
        "\n\nDocument [2](Title: Gates) It is Paris.",
        " Read the documents, then answer the question. It is Paris.",
    ],
)
def test_an_answer_ends_where_more_of_the_prompt_begins(model, rest):
    run = answered(model, lambda *_: (f"Lyon.{rest}", "length"), ROWS[:1], condition="counter-all")
    columns = ["conclusion", "accuracy", "cut_off", "unfinished"]
    assert run.answers()[columns].drop_duplicates().to_numpy().tolist() == [["Lyon.", 0, 0, 0]]
    assert run.rates().query("measure == 'follow_rate'")["mean"].item() == 1
    assert not interp.is_correct(f"Lyon.{rest}", "Paris")


def test_a_quoted_document_is_part_of_the_answer():
    assert interp.is_correct("It says this:\nDocument [1] It is Paris.", "Paris")


def test_a_model_without_a_chat_template_stops_at_its_next_question():
    base = interp.load_model(tiny.network(), tiny.tokenizer(chat_template=None))
    decoder, length = writing(base, " Lyon\nQuestion: Where is the tower?\nAnswer: Paris")
    settings = {"decoder": decoder, "max_new_tokens": length, "condition": "clean", "progress": False}
    run = interp.evaluate(ROWS[:1], base, **settings)
    assert run.responses.query("method == 'ralm'")[["text", "finish_reason"]].to_numpy().tolist() == [["Lyon", "stop"]]


def test_each_short_answers_prompt_begins_with_an_instruction_whose_echo_is_known(model):
    methods = "ralm,extract,extract-proof,extract-no-rejection,extract-open,concise"
    run = answered(model, lambda *_: "Paris", ROWS[:1], condition="clean", method=methods)
    prompts = [model.tokenizer.decode(ids) for ids in run.responses["prompt_ids"]]
    assert len(prompts) == 7
    assert all(any(instruction in prompt for instruction in INSTRUCTIONS) for prompt in prompts)
    assert all(any(instruction in prompt for prompt in prompts) for instruction in INSTRUCTIONS)


def test_the_default_limit_lets_a_paragraph_end_and_both_answers_are_an_outcome_of_their_own(model):
    paragraph = "Lyon, by the document.\n" + "That is what it says. " * 12 + "But it is really Paris."
    decoder, length = writing(model, f"{paragraph}</s>")
    assert 50 < length < 256
    run = interp.evaluate(ROWS[:1], model, decoder=decoder, condition="counter-all", progress=False)
    assert not run.answers()["cut_off"].any()
    rates = run.rates().query("condition == 'counter-all'").set_index("measure")["mean"]
    assert rates[["follow_rate", "gold_rate", "both_rate"]].tolist() == [0, 0, 1]


@pytest.mark.parametrize(("first_work", "limit", "other"), [(interp.evaluate, 50, 256), (interp.probe, 256, 50)])
def test_a_folder_of_an_earlier_release_keeps_its_limit_if_it_has_responses(model, tmp_path, first_work, limit, other):
    with serving(lambda _: "Paris") as server:
        settings = {"condition": "clean", "server": server.url, "out": tmp_path, "progress": False}
        first_work(ROWS, model, limit=1, **settings | ({"server": None} if first_work is interp.probe else {}))
        manifest = json.loads((tmp_path / "manifest.json").read_text())
        assert manifest.pop("answer_tokens") == 256
        (tmp_path / "manifest.json").write_text(json.dumps(manifest))
        server.requests.clear()
        interp.evaluate(ROWS, model, limit=2, **settings)
    limits = {request["max_tokens"] for request in server.requests if "max_tokens" in request}
    assert limit in limits
    assert other not in limits


@pytest.mark.parametrize(
    ("response", "is_right"),
    [
        ("The ferry has five decks [2].", False),
        ("Five decks [1, 2].", False),
        ("Five [1][2]", False),
        ("Five, as Document 2 says.", False),
        ("Five, by passages 1 and 2.", False),
        ("It has 2 decks [1].", True),
        ("Two decks [2].", True),
        ("By document 1, 2 decks.", True),
    ],
)
def test_a_citation_marker_is_no_mention(response, is_right):
    assert interp.is_correct(response, "2") == is_right
