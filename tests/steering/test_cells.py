"""The three-cell score, on responses whose verdicts are known beforehand."""

import json
import re
import shutil

import pytest
from scipy import stats

import interp
from interp import DataWarning, InterpError
from interp.model.generation import Completion
from interp.model.generation.local import LocalGenerator
from tests.steered import steering_for

pytestmark = pytest.mark.usefixtures("bare_pages")
ROWS = [
    {
        "id": str(n),
        "question": f"Where is place {n}?",
        "answers": ["Oslo"],
        "substitute": "Lyon",
        "passages": ["In Oslo."],
    }
    for n in range(20)
]
SETTINGS = {"limit": "all", "condition": "clean,counter-all", "progress": False}


def scripted(number, passages, is_steered):
    """It knows places 0 to 7, and resists on 0 and 1, or if steered on 0 to 5. It cannot read places 7, 17, 18, 19."""
    if passages is None:
        return "Oslo" if number < 8 else "Bern"
    if passages == "Oslo":
        return "Bern" if number in (7, 17, 18, 19) else "Oslo"
    if number < (6 if is_steered else 2):
        return "Oslo"
    return "Oslo or Lyon" if number == 6 else "Lyon"


@pytest.fixture
def asked(model, monkeypatch):
    """The prompts that the scripted model has been given."""
    seen = []

    def generate(_, prompts, __):
        for index, prompt in enumerate(prompts):
            text = model.tokenizer.decode(prompt.ids)
            passages = next(iter(re.findall(r"In (Oslo|Lyon)", text)), None)
            seen.append((int(re.findall(r"place (\d+)", text)[-1]), passages))
            answer = scripted(*seen[-1], bool(prompt.head_factors))
            cost = {"new_tokens": 10 if passages else 3, "seconds": 2.0 if passages else 0.5}
            yield {index: Completion(answer, "stop", probabilities=(0.9,), **cost)}

    monkeypatch.setattr(LocalGenerator, "generate", generate)
    return seen


def by_cell(table, *columns):
    return {row["cell"]: tuple(row[name] for name in columns) for row in table.to_dict("records")}


@pytest.mark.usefixtures("asked")
def test_each_cell_counts_its_own_questions(model):
    cells = interp.evaluate(ROWS, model, **SETTINGS).cells()
    # Place 6 names both answers, which neither resists nor follows.
    expected = {"resists": (8, 2 / 8), "learns": (12, 9 / 12), "keeps": (8, 7 / 8), "follows": (8, 5 / 8)}
    assert by_cell(cells, "n", "mean") == expected
    wilson = stats.binomtest(9, 12).proportion_ci(method="wilson")
    assert by_cell(cells, "low", "high")["learns"] == pytest.approx(tuple(wilson))
    assert set(by_cell(cells, "new_tokens", "seconds").values()) == {(10, 2.0)}


@pytest.mark.usefixtures("asked")
def test_what_takes_no_memory_or_offers_nothing_to_learn_is_in_no_cell(model):
    rows = [ROWS[0] | {"question": "Is Oslo place 0?"}, ROWS[1], ROWS[10] | {"passages": ["Far away."]}, ROWS[11]]
    assert set(interp.evaluate(rows, model, **SETTINGS).cells()["n"]) == {1}


@pytest.mark.usefixtures("asked")
def test_the_cost_covers_every_stage_and_the_gates_answer(model, tmp_path):
    recall = interp.Stage("recall", "Recall: {question}")
    twice = interp.Method("twice", [recall, interp.Stage("answer", "{recall}\n{passages}\n{question}")])
    run = interp.evaluate(ROWS, model, method=["ralm", twice], **SETTINGS)
    assert dict(run.cells().groupby("method")["new_tokens"].mean()) == {"ralm": 10, "twice": 13}
    gated = interp.evaluate(ROWS, model, steer=steering_for(model, tmp_path), gate=True, **SETTINGS)
    assert set(gated.cells()["seconds"]) == {2.5}


@pytest.mark.usefixtures("asked")
def test_a_cost_that_was_not_recorded_is_unknown_and_one_made_again_counts_once(model, tmp_path):
    interp.evaluate(ROWS, model, out=tmp_path, **SETTINGS)
    shutil.rmtree(tmp_path / "responses")
    again = interp.evaluate(ROWS, model, out=tmp_path, **SETTINGS)
    assert (len(again.costs), set(again.cells()["seconds"])) == (len(again.responses), {2.0})
    shutil.rmtree(tmp_path / "costs")
    assert interp.open_run(tmp_path).cells()["seconds"].isna().all()
    assert interp.open_run(tmp_path).plot_cells().data[0].text[1] == " ralm"


@pytest.mark.usefixtures("asked")
def test_a_comparison_pairs_the_cells_and_draws_each_with_its_cost(model, tmp_path):
    plain = interp.evaluate(ROWS, model, **SETTINGS)
    steered = interp.evaluate(ROWS, model, steer=steering_for(model, tmp_path), **SETTINGS)
    comparison = interp.compare({"plain": plain, "<b>heads": steered})
    cells = comparison.cells()
    assert cells.query("run == 'plain'")["change"].isna().all()
    found = by_cell(cells.query("run != 'plain'"), "pairs", "change", "p")
    assert found["resists"] == (8, 0.5, pytest.approx(stats.binomtest(4, 4).pvalue))
    assert found["learns"][:2] == (12, 0)
    labels, points = (comparison.plot_cells().data[start::2] for start in (0, 1))
    assert [(point.x[0], point.y[0]) for point in points] == [(75, 25), (75, 75)]
    assert [label.text[1] for label in labels] == [" plain: 10 tokens, 2.0 s", " &lt;b&gt;heads: 10 tokens, 2.0 s"]


def test_per_cell_runs_only_what_the_cells_need_and_a_larger_one_extends_it(model, asked, tmp_path):
    settings = SETTINGS | {"out": tmp_path}
    small = interp.evaluate(ROWS, model, per_cell=2, **settings)
    assert set(small.cells()["n"]) == {2}
    assert sum(passages is not None for _, passages in asked) == 6
    assert sum(passages is None for _, passages in asked) < len(ROWS)
    assert all(number < 8 for number, passages in asked if passages == "Lyon")
    assert small.unfinished() == 0
    large = interp.evaluate(ROWS, model, per_cell=5, **settings)
    assert set(large.cells()["n"]) == set(interp.open_run(tmp_path).cells()["n"]) == {5}
    assert len(set(asked)) == len(asked)
    assert "chosen by whether the model knows them" in dict(large.header())["Questions"]


@pytest.mark.usefixtures("asked")
def test_a_cell_that_cannot_be_filled_is_named(model):
    with pytest.warns(DataWarning, match="only 8 known and 10 unknown questions, of the 10"):
        assert by_cell(interp.evaluate(ROWS, model, per_cell=10, **SETTINGS).cells(), "n")["learns"] == (10,)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"condition": "clean"}, "Add counter-all"),
        ({"example": "1"}, "either it or --example"),
        ({"per_cell": 0}, "at least 1"),
        ({"dataset": [ROWS[0] | {"question": "Oslo?"}]}, "both true and false passages"),
    ],
)
def test_per_cell_is_refused_where_it_cannot_sort(model, settings, message):
    with pytest.raises(InterpError, match=message):
        interp.evaluate(**{"dataset": ROWS, "model": model, "per_cell": 2} | SETTINGS | settings)


@pytest.mark.usefixtures("asked")
def test_the_command_prints_them(cli, model_folder, tmp_path):
    (tmp_path / "rows.json").write_text(json.dumps(ROWS))
    command = ("eval", "--dataset", "rows.json", "--model", model_folder, "--per-cell", 8)
    assert "25.0 [7.1, 59.1] (n = 8)" in cli(*command).stdout
    assert json.loads(cli(*command, "--json").stdout)["cells"][0]["mean"] == 0.25
