import gc

import pytest

import interp
from interp import InterpError
from tests import tiny

ONE = {
    "question": "What is the capital of France?",
    "answers": "Paris",
    "passages": ["Paris is the capital of France.", {"title": "Paris", "text": "A city."}, "Bern is Swiss."],
}


def test_one_question(model):
    run = interp.probe(model=model, substitute="Rio de Janeiro", progress=False, **ONE)
    clean, _, edited = run.probes.to_dict("records")
    assert len(edited["prompt_ids"]) > len(clean["prompt_ids"])
    assert model.tokenizer.decode(clean["target_ids"]) == model.tokenizer.decode(edited["target_ids"]) == " Paris"
    assert [model.tokenizer.decode(edited["prompt_ids"][a:b]).strip() for a, b in edited["passage_spans"]] == [
        "Rio de Janeiro is the capital of France.",
        "Rio de Janeiro) A city.",
        "Bern is Swiss.",
    ]
    assert run.css()["n"].tolist() == [1, 1]
    assert run.css()["p"].isna().all()
    assert "What is" not in repr(run)
    assert "counter-all" in run._repr_html_()


def test_a_run_without_a_folder_leaves_nothing_behind(model):
    run = interp.probe(model=model, progress=False, **ONE)
    path = run.path
    assert path.exists()
    del run
    gc.collect()
    assert not path.exists()


def test_a_transformers_model_finds_its_tokenizer(model_folder):
    from transformers import AutoModelForCausalLM

    loaded = interp.probe(
        model=AutoModelForCausalLM.from_pretrained(model_folder, use_kernels=False), progress=False, **ONE
    )
    named = interp.probe(model=model_folder, device="cpu", progress=False, **ONE)
    assert loaded.scores().equals(named.scores())


def test_a_prompt_that_is_too_long_is_skipped_and_leaves_both_sides_of_its_pair():
    rows = [
        {**ONE, "id": name, "substitute": substitute}
        for name, substitute in (("a", "Lyon"), ("b", "Nice"), ("long", "Lyon " * 90))
    ]
    network = tiny.network(max_position_embeddings=200)
    settings = {"condition": "counter-all", "edits": "published", "progress": False}
    run = interp.probe(rows, network, tokenizer=tiny.tokenizer(), **settings)
    assert run.skipped[["example_id", "condition"]].to_numpy().tolist() == [["long", "counter-all"]]
    assert "context window" in dict(run.header())["counter-all"]
    pks = run.pks().query("layer == 0").set_index("condition")["n"]
    assert (pks["clean"], pks["counter-all"]) == (3, 2)


def test_a_run_of_prompts_that_are_all_too_long():
    with pytest.raises(InterpError, match=r"Every prompt is longer.*--top-k"):
        interp.probe("demo", tiny.network(max_position_embeddings=30), tokenizer=tiny.tokenizer(), limit=2)


def test_a_question_and_a_data_set_together():
    with pytest.raises(InterpError, match="either"):
        interp.contexts("demo", **ONE)


def test_every_public_name_exists():
    assert all(getattr(interp, name).__doc__ for name in interp.__all__)
