from pathlib import Path

import pytest

import interp
from interp.app.studies.grid import read_design

ANALYSES = Path(__file__).parents[3] / "analyses"


def design(tmp_path, text, **overrides):
    (tmp_path / "study.toml").write_text(text)
    return read_design(tmp_path / "study.toml", overrides)


def test_a_grid_is_the_product_of_the_models_and_its_axes(tmp_path):
    text = """
        models = [{model = "a/chat", base = "a/base"}, {model = "b/chat", base = "b/base"}]
        settings = {top_k = 2, seed = 7}
        [[grid]]
        seed = 8
        each.form = ["base", "instruct", "chat"]
        each.size = [{label = "small", top_k = 1}, {label = "usual"}]
    """
    cells = design(tmp_path, text).cells
    forms = [("base", False), ("chat", False), ("chat", True)]
    assert [(cell.settings.model, cell.settings.chat_template, cell.settings.top_k) for cell in cells] == [
        (f"{family}/{weights}", template, k) for family in "ab" for weights, template in forms for k in (1, 2)
    ]
    assert {cell.settings.seed for cell in cells} == {8}


def test_flags_replace_settings_but_never_what_a_label_stands_for(tmp_path):
    text = """
        settings = {limit = 9, max_new_tokens = 5}
        [[grid]]
        each.dataset = ["nq", "popqa"]
        each.rung = [{label = "100 tokens", max_new_tokens = 100}, {label = "usual"}]
    """
    cells = design(tmp_path, text, limit=3, max_new_tokens=7, dataset="demo", model="mine").cells
    assert [(cell.labels["rung"], cell.settings.max_new_tokens) for cell in cells] == [
        ("100 tokens", 100),
        ("usual", 7),
    ]
    assert {(cell.settings.limit, cell.labels["dataset"], cell.labels["model"]) for cell in cells} == {
        (3, "demo", "mine")
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("modles = []", "'modles'. Did you mean 'models'"),
        ("[settings]\ntopk = 3", "'topk'. Did you mean 'top_k'"),
        ("[training]\nepoch = 3", "'epoch'. Did you mean 'epochs'"),
        ("[[grid]]\nmethods = 'ralm'", "Did you mean 'method'"),
        ("[[grid]]\neach.topk = [1]", "Did you mean 'top_k'"),
        ("[[grid]]\neach.x = [{label = 'a', sed = 1}]", "Did you mean 'seed'"),
        ("[[grid]]\neach.x = [{seed = 1}]", "needs a label"),
        ("[[grid]]\neach.x = [{label = 'a', seed = 1}, {label = 'a', seed = 2}]", "Two runs are both called"),
        ("[[grid]]\neach.mean = [{label = 'a', seed = 1}]", "'mean' is the name of a column"),
        ("[[grid]]\neach.method = [{label = 'a', seed = 1}]", "'method' is the name of a column"),
        ("[[grid]]\neach.top_k = 3", "must be a list"),
        ("[[grid]]\neach.top_k = []", "must be a list"),
        ("[[grid]]\nmethod = 'ralmm'", "Did you mean 'ralm'"),
        ("[[grid]]\nwork = 'probes'", "Did you mean 'probe'"),
        ("[[grid]]\nform = 'base'", "--base-model"),
        ("[[grid]]\ntop_k = 'many'", "top.k"),
        ("[grid]\nname = 'a'", "must be a list"),
        ("figures = 'nois'", "Did you mean 'noise'"),
        ("title = ", "must be a TOML file"),
    ],
)
def test_a_mistake_is_one_error_that_names_the_file(tmp_path, text, message):
    with pytest.raises(interp.InterpError, match=message) as error:
        design(tmp_path, text)
    assert "study.toml" in str(error.value)


def test_the_published_settings():
    cells = read_design(ANALYSES / "instruct.toml", {}).cells
    assert len(cells) == 3 * 2 * 3 * 7
    assert {cell.settings.top_k for cell in cells} == {1, 2, 3, 4, 5, 8, 10}
    assert {(cell.settings.quantize, cell.settings.repetition_penalty) for cell in cells} == {("4bit", 1.1)}
    trained = [cell.training for cell in read_design(ANALYSES / "robustness.toml", {}).cells if cell.training]
    assert len(trained) == 9
    assert {tuple(map(recipe.as_json().get, ("limit", "epochs", "learning_rate"))) for recipe in trained} == {
        (10_000, 2, 2.5e-5)
    }
    ladder = [cell for cell in read_design(ANALYSES / "noise.toml", {}).cells if cell.labels["grid"] == "ladder"]
    assert [(cell.settings.chat_template, cell.settings.max_new_tokens) for cell in ladder] == [
        (False, 15), (True, 15), (True, 100), (True, 100), (True, 100),
    ]  # fmt: skip
