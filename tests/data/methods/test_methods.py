"""What each method's prompts hold, seen through a server that answers with a tag for each prompt."""

import zlib

import pytest

import interp
from interp import InterpError
from interp.data.methods.built_in import METHODS, SELF_RAG
from tests import tiny
from tests.oracle import Oracle
from tests.stub_server import serving

pytestmark = pytest.mark.usefixtures("bare_pages")
SERVED = [method for method, stage in METHODS.items() if stage != SELF_RAG]
# Each answer has an alias that stands nowhere else, and each passage a word of its own.
ROWS = [
    {
        "id": f"q{n}",
        "question": f"Who has gate {n}?",
        "answers": [f"Hidden{n}x", f"Keeper{n}x"],
        "substitute": f"Other{n}x",
        "ctxs": [f"Leaf{n}a says Keeper{n}x.", f"Leaf{n}b says Keeper{n}x too."],
    }
    for n in range(6)
]


def tagged(model, rows=ROWS, **settings):
    with serving(lambda body: f"Tag{zlib.crc32(str(body['prompt']).encode())}x.") as server:
        return interp.evaluate(rows, model, server=server.url, **{"limit": "all", "progress": False} | settings)


def with_prompts(model, table):
    return table.assign(prompt=[model.tokenizer.decode(ids) for ids in table["prompt_ids"]])


@pytest.fixture(scope="module")
def everything(model, tmp_path_factory):
    return tagged(model, method=SERVED, out=tmp_path_factory.mktemp("methods"))


@pytest.fixture(scope="module")
def sent(model, everything):
    return with_prompts(model, everything.responses)


def test_every_method_answers_every_evaluated_question(everything):
    assert everything.answers().groupby("method").size().to_dict() == dict.fromkeys(SERVED, 4 * 3)
    assert not set(everything.banks["example_id"]) & set(everything.contexts["example_id"])


def test_no_gold_answer_reaches_an_evaluated_prompt(model, everything, sent):
    for row in sent.itertuples():
        assert "Hidden" not in row.prompt
        assert "right answer is" not in row.prompt
        assert "know that the answer" not in row.prompt
        in_true_passages = {"clean": 2, "counter-mix": 1}.get(row.condition, 0)
        assert row.prompt.count(f"Keeper{row.example_id[1:]}x") == in_true_passages
    seen = with_prompts(model, everything.banks).query("bank != 'knowledge'")
    assert all(f' answer is "{row.answer}"' in row.prompt for row in seen.itertuples())


def test_knowledge_and_internal_see_no_passage_and_run_once(model, everything, sent):
    unaided = sent[sent["stage"].isin(["knowledge", "internal", "closed-book"])]
    seeds = with_prompts(model, everything.banks).query("bank in ['knowledge', 'internal']")
    assert (len(unaided), len(seeds)) == (4 * 3, 2 * 2)
    assert not any("Leaf" in prompt for prompt in [*unaided["prompt"], *seeds["prompt"]])


def test_each_stage_reads_the_right_outputs(everything, sent):
    reads = {
        ("ideal-rag", "internal"): {"knowledge"},
        ("ideal-rag", "link"): {"knowledge", "internal", "external"},
        ("ideal-rag-no-standpoints", "rationale"): {"knowledge"},
    }
    for row in sent.itertuples():
        quoted = sent[[text in row.prompt for text in sent["text"]]]
        assert sorted(quoted["stage"]) == sorted(reads.get((row.method, row.stage), ()))
        assert set(quoted["example_id"]) <= {row.example_id}
        assert set(quoted["condition"]) <= {row.condition, "closed-book"}


@pytest.mark.parametrize(
    ("method", "stage", "bank"),
    [
        ("instructrag", "rationale", "instructrag"),
        ("ideal-rag-no-knowledge", "rationale", "instructrag"),
        ("ideal-rag-no-standpoints", "rationale", "no-standpoints"),
        *(("ideal-rag", stage, stage) for stage in ("internal", "external", "link")),
    ],
)
def test_two_demonstrations_from_the_stages_own_bank(everything, sent, method, stage, bank):
    demonstrations = everything.banks.query("bank == @bank")["text"]
    prompt = sent.query("method == @method and stage == @stage")["prompt"].iloc[0]
    assert [prompt.count(text) for text in demonstrations] == [1, 1]
    assert (prompt.count("Leaf") == 2) == (bank == "instructrag")


def test_the_length_limit_is_for_nq_alone_and_never_for_a_files_name(model, sent, tmp_path, monkeypatch):
    assert not sent["prompt"].str.contains("five tokens").any()
    by_path = tagged(model, tiny.write_jsonl(tmp_path / "nq.jsonl", ROWS), method="extract", limit=1)
    assert not with_prompts(model, by_path.responses)["prompt"].str.contains("five tokens").any()
    monkeypatch.setenv("INTERP_DATA_DIR", str(tmp_path))
    run = tagged(model, "nq", method="extract,extract-open,extract-no-rejection", limit=1)
    prompts = with_prompts(model, run.responses).query("condition == 'clean'").set_index("method")["prompt"]
    assert {method: ("five tokens" in text, "NO-RES" in text) for method, text in prompts.items()} == {
        "extract": (True, True),
        "extract-no-rejection": (True, False),
        "extract-open": (False, False),
    }


def test_seeds_do_not_depend_on_the_limit(model, everything):
    assert tagged(model, method="instructrag", limit=1).manifest["seeds"] == everything.manifest["seeds"]
    assert len(set(tagged(model).contexts["example_id"])) == 6


def test_a_seed_data_set_shares_no_question_with_the_evaluated_one(model, tmp_path):
    seeds = tiny.write_jsonl(tmp_path / "seeds.jsonl", ROWS)
    run = tagged(model, ROWS[:4], method="instructrag", seed_dataset=seeds)
    assert (set(run.banks["example_id"]), run.contexts["example_id"].nunique()) == ({"q4", "q5"}, 4)
    with pytest.raises(InterpError, match="which are not in"):
        tagged(model, method="instructrag", seed_dataset=seeds)


def test_banks_are_reused(model, everything):
    with serving(lambda _: "New.") as server:
        run = interp.evaluate("demo", model, method="ideal-rag", banks=everything.path, server=server.url, limit=1)
    assert sorted(run.banks["text"]) == sorted(everything.banks["text"])
    assert len(server.requests) == len(run.responses)


def test_a_users_template_is_used_and_hashed(model, tmp_path):
    (tmp_path / "ralm.txt").write_text('Mine {"json": 1}: {question}\n{passages}\n[[reply]]\nSo:')
    run = tagged(model, templates=tmp_path, limit=1, chat_template=False, out=tmp_path / "run")
    prompt = with_prompts(model, run.responses).query("method == 'ralm'")["prompt"].iloc[0]
    assert (prompt[:20], prompt[-4:]) == ('<s>Mine {"json": 1}:', "\nSo:")
    with pytest.raises(InterpError, match="another text of the template ralm"):
        tagged(model, limit=1, chat_template=False, out=tmp_path / "run")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("ralm", "{passages} {question} {answer}", r"slot \{answer\}"),
        ("internal", "{passages} {question}", r"slot \{passages\}"),
        ("ralm", "{question}", "exactly once"),
        ("ralm", "{passages}", "lacks"),
        ("lnik", "x", "Did you mean 'link'"),
    ],
)
def test_a_bad_template_is_refused_before_the_model_loads(tmp_path, name, text, message):
    (tmp_path / f"{name}.txt").write_text(text)
    with pytest.raises(InterpError, match=message):
        interp.evaluate(ROWS, "./absent", templates=tmp_path)


@pytest.fixture(scope="module")
def probed(model):
    targets = "gold,substitute,after-rationale,response"
    return tagged(model, method="ralm,ideal-rag", condition="counter-all", target=targets, limit=2, probes=True)


def test_every_target_of_a_few_shot_prompt_matches_the_oracle(model, probed):
    assert len(probed.probes) == 2 * 2 * 2 * 4
    oracle = Oracle(model.network)
    oracle.check(probed.probes)
    oracle.check(
        probed.probes.assign(passage_spans=probed.probes["section_spans"], attention=probed.probes["section_attention"])
    )


def test_only_the_examples_own_passages_and_standpoints_are_marked(model, probed):
    for row in probed.probes.query("method == 'ideal-rag'").itertuples():
        passages, sections = (
            [model.tokenizer.decode(row.prompt_ids[a:b]).strip() for a, b in spans]
            for spans in (row.passage_spans, row.section_spans)
        )
        assert [text[:6] for text in passages] == [f"Leaf{row.example_id[1:]}{letter}" for letter in "ab"]
        own = probed.responses.query("example_id == @row.example_id and condition in [@row.condition, 'closed-book']")
        assert (
            dict(zip(row.sections, sections, strict=True))
            == own.set_index("stage")["text"][["knowledge", "internal", "external"]].to_dict()
        )
    assert {"knowledge", "internal", "external"} < set(probed.attention()["measure"])


def test_what_the_later_targets_read(model, probed):
    responses = probed.answers().set_index(["example_id", "method", "condition"])["response"]
    for row in with_prompts(model, probed.probes).itertuples():
        if row.target == "response":
            assert model.tokenizer.decode(row.target_ids) == " " + responses[row.example_id, row.method, "clean"]
        elif row.target == "after-rationale":
            assert row.prompt.endswith(f"{responses[row.example_id, row.method, row.condition]}\nAnswer:")
            assert model.tokenizer.decode(row.target_ids) == f" Keeper{row.example_id[1:]}x"


def test_a_response_from_elsewhere_needs_no_generation(model):
    row = {"question": "Who?", "contexts": ["Ann did."], "response": "It was Ann."}
    run = interp.probe([row], model, target="response", condition="clean", progress=False)
    assert (model.tokenizer.decode(run.probes["target_ids"][0]), len(run.responses)) == (" It was Ann.", 0)


def test_a_repetition_penalty_never_reaches_a_probe(model):
    plain, penalised = (interp.probe(ROWS, model, limit=1, repetition_penalty=value).scores() for value in (1, 2))
    assert plain.equals(penalised)


def test_a_prompt_too_long_for_one_stage_is_skipped_once(tmp_path):
    model = interp.load_model(tiny.network(max_position_embeddings=1500), tiny.tokenizer())
    rows = [ROWS[0], ROWS[1] | {"ctxs": ["Keeper1x. " * 400]}]
    for _ in range(2):
        run = tagged(
            model,
            rows,
            method="ideal-rag",
            condition="clean",
            seed_dataset=tiny.write_jsonl(tmp_path / "s", ROWS[2:]),
            probes=True,
            out=tmp_path / "run",
        )
    assert run.skipped["example_id"].tolist() == ["q1", "q1"]
    assert run.answers()["example_id"].tolist() == run.scores()["example_id"].tolist() == ["q0"]
