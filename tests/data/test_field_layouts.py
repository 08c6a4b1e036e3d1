"""The layouts of the field's other files, and what is said about the parts of a file that are not used."""

import json
import warnings

import pytest

import interp
from interp import DataWarning, InterpError
from interp.data.dataset import load_dataset, load_responses
from interp.runs.settings import RunSettings
from tests.data.field_files import MILL, NOISE, WAYS_TO_SAVE, WHO

ZOE = ("Zoë Harl",)
QAS = [
    {"id": "a", "question": WHO, "answers": [{"text": "Zoë Harl", "answer_start": 28}] * 2, "is_impossible": False},
    {"id": "b", "question": "When?", "answers": [], "plausible_answers": [{"text": "May"}], "is_impossible": True},
]
ARTICLE = {"title": "Mill", "paragraphs": [{"context": NOISE, "qas": []}, {"context": MILL, "qas": QAS}]}
# The rows, then the question, answers, passages and response of each example.
READINGS = {
    "an answer beside the expected one": (
        [{"question": WHO, "context": MILL, "answer": "Vane", "expected_answer": "Zoë Harl"}],
        [(WHO, ZOE, [MILL], "Vane")],
    ),
    "DeepEval": (
        [
            {"input": WHO, "actual_output": "Vane", "expected_output": "Zoë Harl", "context": "Ideal."}
            | {"retrieval_context": f"{MILL}|{NOISE}"}
        ],
        [(WHO, ZOE, [MILL, NOISE], "Vane")],
    ),
    "LlamaIndex": (
        [{"query": WHO, "reference_contexts": [MILL], "reference_answer": "Zoë Harl"}],
        [(WHO, ZOE, [MILL], None)],
    ),
    "HaluEval": (
        [{"knowledge": MILL, "question": WHO, "right_answer": "Zoë Harl", "hallucinated_answer": "Vane"}],
        [(WHO, ZOE, [MILL], None)],
    ),
    "KILT": (
        [{"input": WHO, "output": [{"answer": "Zoë Harl"}, {"provenance": [{"title": "Mill"}]}, {"answer": "Harl"}]}],
        [(WHO, (*ZOE, "Harl"), [], None)],
    ),
    "SQuAD": ([ARTICLE], [(WHO, ZOE, [MILL], None), ("When?", (), [MILL], None)]),
    "MRQA": (
        [{"context": MILL, "qas": [{"qid": "a", "question": WHO, "answers": ["Zoë Harl"], "detected_answers": []}]}],
        [(WHO, ZOE, [MILL], None)],
    ),
    "one list of aliases in a list": (
        [{"question": WHO, "answers": [["Zoë Harl", "Harl"]], "context": MILL}],
        [(WHO, (*ZOE, "Harl"), [MILL], None)],
    ),
}


def read(source, **settings):
    return load_dataset(source, RunSettings.of(settings)).examples


def essentials(examples):
    return [(one.question, one.answers, [passage.text for passage in one.passages], one.response) for one in examples]


def labelled(source, **settings):
    return [(one.response, one.label.hallucinated) for one in load_responses(source, RunSettings.of(settings)).examples]


@pytest.mark.parametrize("way", WAYS_TO_SAVE)
@pytest.mark.parametrize("layout", READINGS)
def test_each_layout_however_it_is_saved(layout, way, tmp_path):
    rows, expected = READINGS[layout]
    (tmp_path / "set").write_bytes(WAYS_TO_SAVE[way](rows))
    assert essentials(read(tmp_path / "set")) == expected


@pytest.mark.parametrize(
    "fields",
    [
        (),
        ("question=paragraphs.qas.question", "answers=paragraphs.qas.answers.text", "passages=paragraphs.context"),
        ("question=data[].paragraphs[].qas[].question", "passages=data.paragraphs.context"),
    ],
)
def test_squads_own_file_with_and_without_paths(fields, tmp_path):
    (tmp_path / "dev.json").write_text(json.dumps({"version": "v2.0", "data": [ARTICLE]}))
    examples = read(tmp_path / "dev.json", field=fields)
    assert essentials(examples) == READINGS["SQuAD"][1]
    assert [(one.id, one.passages[0].title) for one in examples] == [("a", "Mill"), ("b", "Mill")]


def test_mrqas_first_line_is_no_question():
    rows, expected = READINGS["MRQA"]
    assert essentials(read([{"header": {"dataset": "Mills", "split": "dev"}}, *rows])) == expected


def test_a_dotted_path_enters_any_list():
    turns = [{"ask": WHO, "golds": [{"name": "Zoë Harl"}, {}]}, {"ask": "When?", "golds": [{"name": 1890}]}]
    fields = {"question": "turns.ask", "answers": "turns.golds.name", "passages": "hits.doc.words"}
    examples = read([{"turns": turns, "hits": [{"doc": {"words": MILL}}, {"doc": {"words": NOISE}}]}], field=fields)
    assert essentials(examples) == [(WHO, ZOE, [MILL, NOISE], None), ("When?", ("1890",), [MILL, NOISE], None)]


@pytest.mark.parametrize(
    "row",
    [
        {"query": "Which?", "answer": [["Upper Marl", "Marl"], "Tiven"], "positive": ["Marl."], "negative": []},
        {"query": "Which?", "answer": ["Marl", "Tiven"], "positive": [["Marl."]], "negative": []},
        {"question": "Which?", "answers": [["Marl"], ["Tiven"]], "context": "Marl."},
    ],
)
def test_an_answer_in_parts(row):
    with pytest.warns(DataWarning, match="parts that are all needed"):
        table = interp.contexts([row])
    (clean,) = table.to_dict("records")
    assert (clean["gold"], clean["supported"], list(clean["answer_parts"][1])) == ("Marl and Tiven", False, ["Tiven"])
    assert {skip["reason"] for skip in table.attrs["skipped"]} == {"the answer has several parts"}


SOURCES = [
    {"source_id": 1, "source_info": {"question": WHO, "passages": f"passage 1:{MILL}\n\npassage 2:{NOISE}\n\n"}},
    {"source_id": 2, "source_info": MILL, "prompt": f"Sum this up:\n{MILL}\noutput:"},
    {"source_id": 3, "source_info": NOISE, "prompt": f"Sum this up:\n{NOISE}\noutput:"},
    {"source_id": 4, "source_info": {"name": "Mill"}, "prompt": "Describe it:\n{'name': 'Mill'}"},
]
RESPONSES = [
    {"source_id": 2, "labels": [], "response": "A mill."},
    {"source_id": 1, "labels": [{"start": 3, "end": 7, "text": "Vane"}], "response": "By Vane."},
    {"source_id": 3, "labels": [], "response": "Eels."},
    {"source_id": 4, "labels": [], "response": "It is a mill."},
]


@pytest.mark.parametrize("way", WAYS_TO_SAVE)
@pytest.mark.parametrize("given", ["", "response.jsonl", "source_info.jsonl"])
def test_ragtruths_two_files(given, way, tmp_path):
    (tmp_path / "response.jsonl").write_bytes(WAYS_TO_SAVE[way](RESPONSES))
    (tmp_path / "source_info.jsonl").write_bytes(WAYS_TO_SAVE[way](SOURCES))
    examples = load_responses(tmp_path / given, RunSettings()).examples
    assert essentials(examples) == [
        ("Sum this up:", (), [MILL], "A mill."),
        (WHO, (), [MILL, NOISE], "By Vane."),
        ("Sum this up:", (), [NOISE], "Eels."),
        ("Describe it:", (), [json.dumps({"NAME" if way == "capitals" else "name": "Mill"})], "It is a mill."),
    ]
    assert [one.label.spans for one in examples] == [(), ((3, 7),), (), ()]
    assert len({one.asked for one in examples}) == 4  # two summaries are not one question


def test_ragtruths_files_must_fit_each_other(tmp_path):
    def save(name, rows):
        (tmp_path / name).write_bytes(WAYS_TO_SAVE["lines"](rows))

    save("response.jsonl", RESPONSES[:2])
    with pytest.raises(InterpError, match=r"Put source_info\.jsonl beside it"):
        read(tmp_path)
    save("source_info.jsonl", SOURCES[:1])
    with pytest.raises(InterpError, match="line 1: no source has the source_id '2'"):
        read(tmp_path)
    save("source_info.jsonl", SOURCES[:2])
    sha256 = load_dataset(tmp_path, RunSettings()).sha256
    save("source_info.jsonl", SOURCES[:3])
    with pytest.warns(DataWarning, match=r"Sources have no response: .*line 3"):
        assert load_dataset(tmp_path, RunSettings()).sha256 != sha256


def test_halueval_has_two_labelled_responses_a_row():
    assert labelled(READINGS["HaluEval"][0]) == [("Zoë Harl", False), ("Vane", True)]


ANSWERED = {"question": WHO, "context": MILL, "response": "Harl."}


@pytest.mark.parametrize(
    ("column", "field", "hallucinated"),
    [
        ("label", None, True),
        ("is_hallucinated", None, True),
        ("adherence_score", None, False),
        ("Adherence Score", "label", False),
        ("verdict", "hallucinated", True),
        ("verdict", "faithful", False),
        ("is_unsupported", "label", True),
    ],
)
def test_which_way_a_label_points(column, field, hallucinated):
    rows = [ANSWERED | {column: value} for value in (True, "FALSE", "hallucinated", "faithful")]
    with warnings.catch_warnings(action="error"):
        found = [label for _, label in labelled(rows, field={field: column} if field else {})]
    assert found == [hallucinated, not hallucinated, True, False]


@pytest.mark.parametrize("column", ["is_supported", "correct", "ok", "no_hallucination", "judge_score"])
def test_a_label_that_may_point_the_other_way_is_asked_about(column):
    with pytest.raises(InterpError, match=f"--field hallucinated={column}.*--field faithful={column}"):
        labelled([ANSWERED | {column: 1}], field={"label": column})


def test_an_unknown_column_is_no_label_unless_it_is_named():
    assert load_responses([ANSWERED | {"verdict": 1}], RunSettings()).examples[0].label is None
    with pytest.warns(DataWarning, match="reads true in 'verdict' as hallucinated"):
        assert labelled([ANSWERED | {"verdict": 1}], field={"label": "verdict"}) == [("Harl.", True)]


def test_a_supplied_response_loses_its_thinking_and_keeps_its_spans():
    row = ANSWERED | {"response": "<think>Hm.</think>\nBy Vane.", "label": [{"start": 22, "end": 26, "text": "Vane"}]}
    with pytest.warns(DataWarning, match="<think> block"):
        (example,) = load_responses([row], RunSettings()).examples
    assert (example.response, example.label.spans) == ("By Vane.", ((3, 7),))


ROW = {"question": WHO, "answer": "Zoë Harl", "passages": [MILL]}


def test_a_plain_file_gets_no_warning(cli, tmp_path):
    for way in ("lines", "gzip", "keyed by id", "tabs under a title"):
        (tmp_path / "set").write_bytes(WAYS_TO_SAVE[way]([ROW]))
        printed = cli("contexts", "--dataset", tmp_path / "set", "--condition", "clean", "--substitutes", "lexical")
        assert (printed.returncode, printed.stderr) == (0, "")


def test_unused_columns_are_named_once_and_stay_in_the_header(cli, tmp_path):
    row = ROW | {"substitute": "Vane", "passages": [{"text": MILL, "rank": 1}], "notes": "", "gold": 3}
    (tmp_path / "set").write_bytes(WAYS_TO_SAVE["lines"]([row, row | {"late": 1}, row]))
    printed = cli("contexts", "--dataset", tmp_path / "set")
    (warning,) = printed.stderr.splitlines()
    assert "not used: notes, gold, passages.rank, late." in warning
    assert "notes, gold, passages.rank, late" in printed.stdout


def test_a_list_beside_the_records_and_a_title_for_several_passages_are_named(tmp_path):
    (tmp_path / "set").write_text(json.dumps({"version": 1, "data": [ROW | {"title": "Mill"}], "test": [ROW]}))
    with pytest.warns(DataWarning, match=r"not used: title, test\."):
        assert len(read(tmp_path / "set")) == 1


@pytest.mark.parametrize("empty", [None, "", " ", {"title": "Mill", "text": None}, {"text": float("nan")}])
def test_a_passage_without_text_is_named_and_not_shown(empty):
    row = ROW | {"passages": [empty, MILL], "edited_passages": [empty, "By Vane."]}
    with pytest.warns(DataWarning, match="without any text are left out: row 1, passage 1"):
        table = interp.contexts([row])
    assert [[passage["text"] for passage in passages] for passages in table["passages"]] == [[MILL], ["By Vane."]]


@pytest.mark.parametrize("cell", ["New York; NYC", "New York|NYC", "New York / NYC"])
def test_a_cell_that_may_be_a_list_is_named(cell):
    with pytest.warns(DataWarning, match="read as one answer.* in row 2"):
        assert read([ROW, ROW | {"answer": cell}])[1].answers == (cell,)


@pytest.mark.parametrize("last", [MILL, {"text": "A first hop.", "is_supporting": True}])
def test_support_that_the_top_k_cuts_off_is_named(last):
    rows = [ROW | {"id": "near"}, ROW | {"id": "far", "passages": [NOISE] * 11 + [last]}]
    settings = {"condition": "clean", "substitutes": "lexical"}
    with pytest.warns(DataWarning, match=r"of 1 of the 2 questions: far\. --top-k 12 keeps"):
        flags = interp.contexts(rows, **settings).set_index("example_id")["flags"].map(list)
    assert flags.to_dict() == {"near": [], "far": ["support-below-top-k"]}
    with warnings.catch_warnings(action="error"):
        assert interp.contexts(rows, top_k=12, **settings)["flags"].map(len).sum() == 0


def test_a_year_as_pandas_saves_it_is_probed_as_a_year(tmp_path):
    (tmp_path / "set").write_text("question,answer,context\nWhen?,1945.0,In 1945.\n")
    assert interp.contexts(tmp_path / "set", condition="clean")["gold"].item() == "1945"


@pytest.mark.parametrize(
    ("name", "examples", "passages", "gold", "substitute"),
    [
        ("conflictqa.jsonl", 2, 1, "cartographer", "violinist"),
        ("deepeval.csv", 2, 2, "45 days", None),
        ("dynamicqa.csv", 2, 1, "beekeeper", "glassblower"),
        ("halueval-qa.jsonl", 2, 1, "The Marrow Review", None),
        ("kilt.jsonl", 2, 0, "Berrit Solvane", None),
        ("llamaindex.json", 2, 1, "Nessa Orlovane", None),
        ("musique.jsonl", 2, 10, "Odra Pellinger", None),
        ("nq-swap.jsonl", 2, 1, "Selka Varnhold", "Dorrin Quaife"),
        ("poisonedrag.json", 2, 0, "8", "12"),
        ("ragbench.jsonl", 3, 2, None, None),
        ("ragtruth", 3, 3, None, None),
        ("ramdocs.jsonl", 2, 3, "1884", "1902"),
        ("rgb.jsonl", 3, 5, "March 9 1987", None),
        ("squad-nested.json", 3, 1, "Maud Ellerquist", None),
        ("two-answers.csv", 3, 1, "1907", None),
    ],
)
def test_sample_files_beside_the_real_data(real_data, name, examples, passages, gold, substitute):
    if not (path := real_data.parent / "cases" / name).exists():
        pytest.skip("there is no folder of sample files beside INTERP_DATA_DIR")
    first, *others = read(path)
    found = (len(others) + 1, len(first.passages), next(iter(first.answers), None), first.substitute)
    assert found == (examples, passages, gold, substitute)


def test_ragtruths_test_split(real_data):
    examples = load_responses(real_data / "ragtruth-qa-test.jsonl.gz", RunSettings()).examples
    hallucinated = sum(one.label.hallucinated for one in examples)
    assert (len(examples), len({one.question for one in examples}), hallucinated) == (900, 150, 160)
    assert {len(one.passages) for one in examples} == {3}
