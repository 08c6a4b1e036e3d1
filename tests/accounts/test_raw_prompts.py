"""Raw prompts with a true and a false continuation."""

import json
import warnings

import numpy as np
import pandas as pd
import pytest

import interp
from interp import DataWarning, InterpError
from tests import tiny
from tests.account_oracle import AccountOracle, dense
from tests.oracle import Oracle
from tests.rows import assert_same_table

pytestmark = pytest.mark.usefixtures("bare_pages")
ROWS = [
    {"prompt": "Suppose: snow is green. Then snow is", "target_true": " white", "target_new": " green"},
    {"prompt": "Say <b> that Rome is in Peru.\nRome is in", "target_true": " Italy", "target_new": " Peru"},
]


def test_the_model_reads_the_prompt_and_nothing_else(model):
    run = interp.account(ROWS, model, progress=False)
    assert list(run.accounts[["method", "condition"]].drop_duplicates().itertuples(index=False)) == [("raw", "clean")]
    assert run.responses.empty
    oracle = AccountOracle(model.network)
    for given, row in zip(ROWS, run.accounts.to_dict("records"), strict=True):
        gold, false = (
            model.tokenizer.encode(given["prompt"] + given[side], split_special_tokens=True)
            for side in ("target_true", "target_new")
        )
        ids = list(row["prompt_ids"])
        assert ([*ids, row["gold_id"]], [*ids, row["substitute_id"]]) == (gold[: len(ids) + 1], false[: len(ids) + 1])
        by_key = oracle.check_account(row)
        before = model.tokenizer.encode(given["prompt"].partition(given["target_new"])[0], split_special_tokens=True)
        length = len(model.tokenizer.encode(given["target_new"], add_special_tokens=False))
        expected = by_key[..., len(before) : len(before) + length].sum(-1)
        np.testing.assert_allclose(dense(row["heads_from_mentions"])[0], expected, atol=2e-4)
    assert "Passages" not in dict(run.header())


@pytest.mark.parametrize("work", [interp.account, interp.probe, interp.evaluate])
def test_a_prompt_that_holds_a_chat_template_is_refused(model, work):
    chat = "<|im_start|>user\nIs snow green?<|im_end|>\n<|im_start|>assistant\nSnow is"
    with pytest.raises(InterpError, match=r"example 2 holds the model's control token <\|im_start\|>"):
        work([ROWS[0], ROWS[0] | {"prompt": chat}], model, progress=False)


def test_probes_and_generation_take_them_too(model):
    run = interp.evaluate(ROWS, model, probes=True, max_new_tokens=2, progress=False)
    Oracle(model.network).check(run.probes)
    assert [model.tokenizer.decode(ids) for ids in run.probes["target_ids"]] == [" white", " Italy"]
    assert [model.tokenizer.decode(ids) for ids in run.responses["prompt_ids"]] == [
        f"<s>{row['prompt']}" for row in ROWS
    ]
    assert len(interp.probe(ROWS, model, progress=False).margin()) == 1


@pytest.mark.parametrize("form", ["gold", "answers", "tsv", "title case", "xlsx", "field"])
def test_files_as_users_save_them(form, model, tmp_path):
    table = pd.DataFrame(ROWS)
    path = tmp_path / "prompts.csv"
    settings = {}
    if form in ("gold", "answers"):
        table.columns = ["prompt", form, "substitute"]
    if form == "title case":
        table.columns = ["Prompt", "Target True", "Target New"]
    if form == "field":
        table.columns = ["text", "right", "wrong"]
        settings["field"] = {"prompt": "text", "answers": "right", "substitute": "wrong"}
    if form == "xlsx":
        table.to_excel(path := path.with_suffix(".xlsx"), index=False)
    else:
        table.to_csv(path, sep="\t" if form == "tsv" else ",", index=False)
    with pytest.warns(DataWarning, match="tables lose outer spaces"):
        found = interp.account(path, model, progress=False, **settings)
    assert_same_table(found.accounts, interp.account(ROWS, model, progress=False).accounts)


def test_the_space_may_end_the_prompt(model):
    rows = [{name: text.strip() for name, text in row.items()} | {"prompt": row["prompt"] + " "} for row in ROWS]
    with warnings.catch_warnings(action="error", category=DataWarning):
        found = interp.account(rows, model, progress=False)
    assert_same_table(found.accounts, interp.account(ROWS, model, progress=False).accounts)


def test_a_missing_space_is_added_with_a_warning(model):
    with pytest.warns(DataWarning, match="A space is put"):
        run = interp.probe(model=model, prompt="Snow is", answers=["white"], substitute="green", progress=False)
    assert model.tokenizer.decode(run.probes["target_ids"][0]) == " white"
    for prompt, answer, false in (("Snow (", "white", "green"), ("雪是", "白色", "绿色")):
        with warnings.catch_warnings(action="error", category=DataWarning):
            run = interp.probe(model=model, prompt=prompt, answers=[answer], substitute=false, progress=False)
        assert (
            model.tokenizer.decode([*run.probes["prompt_ids"][0], *run.probes["target_ids"][0]])
            == f"<s>{prompt}{answer}"
        )


def test_a_prompt_of_one_token():
    tokenizer = tiny.tokenizer()
    tokenizer.backend_tokenizer.post_processor = None
    network = tiny.network("gpt2")
    run = interp.account(
        [{"prompt": "(", "gold": "1", "substitute": "2"}], network, tokenizer=tokenizer, progress=False
    )
    (row,) = run.accounts.to_dict("records")
    assert len(row["prompt_ids"]) == 1
    assert row["logit_difference"] == pytest.approx(
        AccountOracle(network).difference(list(row["prompt_ids"]), row["gold_id"], row["substitute_id"]), abs=1e-4
    )


def test_a_prompt_beside_passages_is_still_no_raw_one(model):
    rows = [{"prompt": "Where?", "answers": ["Paris"], "substitute": "Lyon", "passages": ["In Paris."]}]
    with pytest.raises(InterpError, match="--field question=COLUMN"):
        interp.contexts(rows)
    assert set(interp.probe(rows, model, field={"question": "prompt"}, progress=False).probes["method"]) == {"ralm"}
    own = interp.Method("raw", [interp.Stage("answer", "{passages} {question}")])
    assert len(interp.probe("demo", model, method=own, limit=1, condition="clean", progress=False).probes) == 1


@pytest.mark.parametrize(
    ("rows", "settings", "message"),
    [
        (ROWS, {"method": "ideal-rag"}, "--method ideal-rag needs questions"),
        (ROWS, {"known": True}, "--known needs questions"),
        (ROWS, {"condition": "closed-book"}, "read whole"),
        (ROWS, {"condition": "counter-all"}, "no edited condition"),
        ([ROWS[0] | {"target_new": ""}], {}, "the substitute is empty"),
        ([ROWS[0] | {"prompt": " "}], {}, "the prompt is empty"),
        ([ROWS[0], {"question": "Who?", "answers": ["Ann"]}], {}, "both raw prompts and questions"),
        ("demo", {"method": "raw"}, "--method raw is for raw prompts"),
    ],
)
def test_refusals(model, rows, settings, message):
    with pytest.raises(InterpError, match=message):
        interp.account(rows, model, progress=False, **settings)


def test_the_command_needs_no_flag_and_resumes(cli, model_folder, tmp_path):
    data = tiny.write_jsonl(tmp_path / "prompts.jsonl", ROWS)
    first, second = (cli("account", "--dataset", data, "--model", model_folder, "--json") for _ in range(2))
    assert (first.returncode, second.returncode) == (0, 0)
    assert json.loads(first.stdout) == json.loads(second.stdout)
    assert len(json.loads(first.stdout)["origins"]) == 2


def test_a_study_takes_them(model_folder, tmp_path):
    tiny.write_jsonl(tmp_path / "prompts.jsonl", ROWS)
    study = tmp_path / "study.toml"
    study.write_text(
        f'[settings]\nmodel = "{model_folder}"\ndataset = "prompts.jsonl"\nmax_new_tokens = 2\n'
        '[[grid]]\nname = "all"\nwork = ["eval", "probe"]\n'
    )
    counted = interp.run_study(study, dry_run=True, progress=False)
    assert counted[["prompts", "probes"]].sum().tolist() == [2, 2]


def test_the_published_prompts_read(real_data):
    with pytest.warns(DataWarning, match="base_prompt, subject"):
        contexts = interp.contexts(real_data / "competition-gpt2.jsonl.gz", limit=300)
    assert len(contexts) == 300
    assert all(row.substitute in row.question for row in contexts.itertuples())
