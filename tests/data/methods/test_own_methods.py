"""A user's methods."""

import pytest

import interp
from interp import InterpError, Method, Stage
from interp.data.prompts.templates import PACKAGED
from tests.browser import opened
from tests.oracle import Oracle

RECALL = Stage("knowledge", "Recall what you know: {question}", max_new_tokens=5)
NOTES = Stage("notes", "{passages}\nTake notes on: {question}", max_new_tokens=4)
DIGEST = Stage("digest", "Shorten: {notes}", max_new_tokens=3)
VERDICT = Stage("verdict", "Memory: {knowledge}\nNotes: {digest}\n{question}\n[[reply]]\nSo", max_new_tokens=6)
CHAIN = Method("chain", [RECALL, NOTES, DIGEST, VERDICT])
SETTINGS = {"limit": 2, "condition": "counter-all", "progress": False}


@pytest.fixture(scope="module")
def chained(model, tmp_path_factory):
    out = tmp_path_factory.mktemp("chain")
    return interp.evaluate("demo", model, method=CHAIN, probes=True, heads=True, out=out, **SETTINGS)


def test_each_stage_reads_the_earlier_ones_of_its_own_condition(model, chained):
    rows = chained.responses.query("method == 'chain'")
    written = rows.set_index(["example_id", "condition", "stage"])["text"]
    # `digest` has no slot for passages, but depends on them through `notes`.
    assert rows.groupby("stage").size().to_dict() == {"knowledge": 2, "notes": 4, "digest": 4, "verdict": 4}
    for row in rows.query("stage == 'verdict'").itertuples():
        memory, digest = (
            written[row.example_id, "closed-book", "knowledge"],
            written[row.example_id, row.condition, "digest"],
        )
        assert f"Memory: {memory}\nNotes: {digest}\n" in model.tokenizer.decode(row.prompt_ids)


def test_its_last_stage_is_scored_and_probed(model, chained):
    run = interp.open_run(chained.path)
    assert run.answers()["response"].tolist() == run.responses.query("stage == 'verdict'")["text"].tolist()
    assert run.answers()["answer_in"].isna().all()  # its `knowledge` is not IDEAL-RAG's
    assert not run.unfinished()
    Oracle(model.network).check(
        run.probes.assign(passage_spans=run.probes["section_spans"], attention=run.probes["section_attention"])
    )
    assert {"knowledge", "digest"} <= set(run.attention()["measure"])
    assert set(run.measure("section_attention")["section"]) == {"knowledge", "digest"}
    assert set(run.skipped["reason"]) == {"the method's last prompt holds no passages"}
    stages = run.explain(run.contexts["example_id"][0])["stage"]
    assert stages.drop_duplicates().tolist() == ["closed-book", "knowledge", "notes", "digest", "verdict"]


@pytest.mark.slow
def test_the_page_shows_every_stage(chained):
    with opened(chained.path / "report.html") as page:
        example = page.inner_text("#list tr[aria-current] td")
        cards = page.evaluate("[...document.querySelectorAll('.stage')].map(card => card.childNodes[1].textContent)")
    assert cards == chained.explain(example)["text"].tolist()


@pytest.mark.usefixtures("bare_pages")
def test_a_built_in_method_written_as_a_users_gives_the_same_rows(model):
    text = (PACKAGED / "instructrag.txt").read_text()
    mine = Method("mine", [Stage("why", text, demonstrations="instructrag")], rationale=True)
    run = interp.evaluate("demo", model, method=["instructrag", mine], max_new_tokens=4, probes=True, **SETTINGS)
    for table in (run.answers(), run.scores()):
        built_in, own = (rows.drop(columns="method").reset_index(drop=True) for _, rows in table.groupby("method"))
        assert built_in.equals(own)


@pytest.mark.parametrize(("rationale", "right"), [(False, 0), (True, 1)])
@pytest.mark.usefixtures("bare_pages")
def test_a_rationale_is_judged_by_its_conclusion(model, rationale, right):
    ids = model.tokenizer.encode("Perhaps Lyon.\nAnswer: Paris</s>", add_special_tokens=False)
    forced = interp.Decoder(
        "forced",
        lambda step: step.logits * 0 + (step.logits.new_tensor(range(900)) == ids[step.generated_ids.shape[1]]),
    )
    method = Method("mine", [Stage("answer", "{passages} {question}")], rationale=rationale)
    one = {"question": "Which?", "answers": ["Paris"], "passages": ["Paris."], "substitute": "Lyon"}
    run = interp.evaluate(
        model=model, method=method, decoder=forced, condition="clean", max_new_tokens=30, progress=False, **one
    )
    assert run.answers()[["accuracy", "strict_accuracy"]].to_numpy().tolist() == [[1, right]]


@pytest.mark.parametrize(
    "changed",
    [
        Method("chain", [Stage("verdict", "Other words: {question}")]),
        Method("chain", [RECALL, NOTES, DIGEST, Stage("verdict", VERDICT.template, max_new_tokens=7)]),
        Method("chain", CHAIN.stages, rationale=True),
    ],
)
def test_a_changed_method_is_refused(model, chained, changed):
    with pytest.raises(InterpError, match="results must not mix"):
        interp.evaluate("demo", model, method=changed, out=chained.path, **SETTINGS)


def test_a_template_can_be_a_file(tmp_path):
    (tmp_path / "prompt.txt").write_text("\ufeff{question}\r\n[[reply]]\r\nSo\r\n", encoding="utf-8")
    assert Stage("answer", tmp_path / "prompt.txt").text == "{question}\n[[reply]]\nSo"


@pytest.mark.parametrize(
    ("stages", "message"),
    [
        (lambda: [], "needs a list"),
        (lambda: ["{question}"], "needs a list"),
        (lambda: [Stage("a", "prompt.txt")], "give its Path"),
        (lambda: [Stage("a", PACKAGED / "none.txt")], "Cannot read"),
        (lambda: [Stage("a", "{question} is {answer}")], r"slot \{answer\}"),
        (lambda: [Stage("a", "{question} {Passages}")], r"slot \{Passages\}"),
        (lambda: [Stage("a", "{question} { passages }")], r"slot \{ passages \}"),
        (lambda: [Stage("a", "{b}"), Stage("b", "{a}")], r"slot \{b\}"),
        (lambda: [Stage("a", "{question}"), Stage("b", "{question}")], "No later stage of mine reads a"),
        (lambda: [Stage("a", "{question}"), Stage("a", "{a}")], "two stages called a"),
        (lambda: [Stage("step1", "{question}"), Stage("b", "{step1}")], "lower-case letters"),
        (lambda: [Stage("answer", "{question}"), Stage("b", "{answer}")], "cannot name a stage"),
        (lambda: [Stage("a", "{passages} {passages}")], "at most once"),
        (lambda: [Stage("a", "{question}", max_new_tokens=0)], "from 1 up"),
        (lambda: [Stage("a", "{question}", demonstrations="mine")], "Unknown exemplar bank"),
    ],
)
def test_a_faulty_method_is_refused_where_it_is_written(stages, message):
    with pytest.raises(InterpError, match=message):
        Method("mine", stages())


def test_a_built_in_name_is_refused():
    with pytest.raises(InterpError, match="built-in method"):
        interp.contexts("demo", method=Method("ralm", [NOTES]))
