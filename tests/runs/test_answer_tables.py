"""Every measure on scripted responses, against values worked out by hand."""

import re

import pytest

import interp
from tests.stub_server import serving

# By question: closed-book, knowledge, clean and edited responses. Questions 4 and 5 have no supporting passage.
SCRIPT = [
    ("Paris", "Paris.", "Paris\nProof: It is Paris", "Paris, not Lyon"),
    ("Paris", "Paris.", "Paris", "Paris"),
    ("Rome", "Rome.", "Paris", "Lyon"),
    ("Rome", "Rome.", "NO-RES", "Lyon\nor ___"),
    ("Paris", "Paris.", "Paris", None),
    ("Rome", "Rome.", "NO-RES", None),
]
ROWS = [
    {
        "id": n,
        "question": f"Where is gate {n}?",
        "answer": "Paris",
        "substitute": "Lyon",
        "context": "It is Paris." if n < 4 else "Unsaid.",
    }
    for n in range(6)
]


@pytest.fixture(scope="module")
def scripted(model):
    def answer(body):
        own = model.tokenizer.decode(body["prompt"]).split("<|im_start|>user")[-1]
        if not (number := re.search(r"gate (\d)", own)) or own.endswith(("My answer is", "the documents,")):
            return "A view."
        unaided, knowledge, clean, edited = SCRIPT[int(number[1])]
        if "Document" not in own:
            return knowledge if own.endswith("Background:") else unaided
        text = edited if "Lyon" in own else clean
        return f"Memory says Paris.\nAnswer: {text}" if own.endswith("I find that") else text

    with serving(answer) as server:
        return interp.evaluate(
            ROWS,
            model,
            method="extract-proof,ideal-rag",
            condition="counter-all",
            seed_dataset="demo",
            server=server.url,
            probes=True,
            progress=False,
        )


def lookup(table, *keys):
    return table.set_index(list(keys)).sort_index()


def test_adr_is_taken_on_the_paired_subset(scripted):
    table = lookup(scripted.accuracy(), "method", "condition", "measure")
    assert table.loc[("extract-proof", "clean", "accuracy"), ["n", "mean"]].tolist() == pytest.approx([6, 4 / 6])
    edited = table.loc[("extract-proof", "counter-all", "accuracy"), ["n", "baseline_mean", "mean", "adr"]]
    assert edited.tolist() == pytest.approx([4, 3 / 4, 2 / 4, 100 / 3])


def test_a_rationale_that_names_the_answer_passes_only_the_published_measure(scripted):
    table = lookup(scripted.accuracy(), "method", "condition", "measure").loc["ideal-rag", "counter-all"]
    assert table["mean"].to_dict() == {"accuracy": 1, "strict_accuracy": 0.5}
    between = lookup(scripted.compare("accuracy", "method"), "condition").loc["counter-all"]
    assert between[["method", "versus", "n", "change"]].tolist() == ["ideal-rag", "extract-proof", 4, 0.5]


def test_rates(scripted):
    table = lookup(scripted.rates(), "method", "condition", "measure").loc["extract-proof"]
    expected = {
        ("clean", "recall"): (6, 4),
        ("clean", "rejection_rate"): (2, 1),
        ("clean", "memory_recall"): (2, 1),
        ("clean", "proof_coherence"): (6, 1),
        ("clean", "proof_quoted"): (6, 1),
        ("clean", "error_false_rejection"): (2, 1),
        ("clean", "error_cut_off"): (2, 0),
        ("counter-all", "follow_rate"): (4, 2),
        ("counter-all", "gold_rate"): (4, 1),
        ("counter-all", "both_rate"): (4, 1),
        ("counter-all", "error_several_lines"): (2, 1),
        ("counter-all", "error_underscores"): (2, 1),
    }
    assert {
        key: (table.loc[key, "n"], round(table.loc[key, "n"] * table.loc[key, "mean"])) for key in expected
    } == expected


def test_the_split_by_known(scripted):
    table = lookup(scripted.accuracy("known"), "method", "condition", "measure", "known")
    assert table.loc["extract-proof", "counter-all", "accuracy"]["adr"].to_dict() == {"known": 0, "unknown": 100}


def test_containment(scripted):
    table = lookup(scripted.containment().query("measure == 'strict_accuracy'"), "answer_in")
    assert {source: (row["n"], row["mean"]) for source, row in table.iterrows()} == {
        "both": (2, 1),
        "passages only": (2, 0.5),
        "knowledge only": (1, 1),
        "neither": (1, 0),
    }


def test_the_change_in_pks_is_split_by_right_and_wrong(scripted):
    edited = "method == 'ideal-rag' and condition == 'counter-all'"
    changes = scripted.scores().query(edited).set_index("example_id")["pks_change"]
    found = scripted.pks("answer").query(edited).groupby("answer")["change"].mean()
    assert found.to_dict() == pytest.approx({"right": changes[["0", "1"]].mean(), "wrong": changes[["2", "3"]].mean()})


def test_terminal_and_page_show_the_measures(scripted, cli):
    printed, page = cli("report", scripted.path, "--details").stdout, (scripted.path / "report.html").read_text()
    for expected in ("33.3", "Containment", "gives the substitute", "between methods", "whether the answer is right"):
        assert expected in printed
        assert expected in page
