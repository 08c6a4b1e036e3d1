import math
import re
import sys
from collections import Counter

import pytest

import interp
from interp import InterpError
from interp.core.matching import Matcher
from interp.data.dataset import load_dataset
from interp.data.retrieval import bm25, trec
from interp.data.retrieval.corpus import Corpus
from interp.runs.settings import RunSettings
from tests import tiny

PASSAGES = list({p["text"]: p for row in tiny.DEMO for p in row["ctxs"]}.values())
QUESTIONS = [{key: value for key, value in row.items() if key != "ctxs"} for row in tiny.DEMO]


@pytest.fixture
def corpus(tmp_path, monkeypatch):
    monkeypatch.setenv("INTERP_CACHE_DIR", str(tmp_path / "cache"))
    return tiny.write_jsonl(tmp_path / "corpus.jsonl", [{"_id": f"d{n}", **p} for n, p in enumerate(PASSAGES)])


def retrieved(**settings):
    table = interp.contexts(QUESTIONS, **{"condition": "clean", "limit": "all"} | settings)
    return table.set_index("example_id")


def test_bm25_agrees_with_the_formula(corpus):
    from bm25s.stopwords import STOPWORDS_EN

    def terms(text):
        return [word for word in re.findall(r"\w\w+", text.lower()) if word not in STOPWORDS_EN]

    documents = [Counter(terms(f"{p['title']} {p['text']}")) for p in PASSAGES]
    average = sum(document.total() for document in documents) / len(documents)
    holding = Counter(term for document in documents for term in document)

    def score(question, document):
        saturation = 1.5 * (0.25 + 0.75 * document.total() / average)
        return sum(
            math.log(1 + (len(documents) - holding[t] + 0.5) / (holding[t] + 0.5))
            * document[t]
            / (document[t] + saturation)
            for t in terms(question)
        )

    questions = [row["question"] for row in QUESTIONS[::4]] + ["zzz the"]
    for question, rows in zip(questions, bm25.search(Corpus.of_file(corpus), questions, 5), strict=True):
        best = sorted((score(question, document) for document in documents), reverse=True)[:5]
        assert [score(question, documents[row]) for row in rows] == pytest.approx(best, abs=1e-5)


def test_the_index_is_reused_until_the_corpus_changes(corpus, capsys, tmp_path):
    first = retrieved(corpus=corpus)
    assert "Indexing" in capsys.readouterr().err
    assert retrieved(corpus=corpus)["passages"].map(list).equals(first["passages"].map(list))
    assert capsys.readouterr().err == ""
    assert first["supported"].mean() > 0.95
    (tmp_path / "corpus.jsonl").write_text('id\ttext\ttitle\n1\t"A ""quoted"" text"\tOnly\n')
    assert retrieved(corpus=corpus)["passages"].iloc[0].tolist() == [
        {"title": "Only", "text": 'A "quoted" text', "role": "distracting"}
    ]


def test_a_run_file_is_ranked_by_score(corpus, tmp_path):
    (tmp_path / "run.trec").write_text("demo-01 Q0 d7 2 0.5 x\n\ndemo-01\tQ0\td3\t1\t10\tx\nother Q0 nothing 1 1 x\n")
    table = retrieved(corpus=corpus, retriever=tmp_path / "run.trec")
    assert [p["text"] for p in table.loc["demo-01", "passages"]] == [PASSAGES[3]["text"], PASSAGES[7]["text"]]
    assert Counter(row["reason"] for row in table.attrs["skipped"]) == {"it has no passages": 79}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("demo-01 Q0 gone 1 1 x", "'gone', which the corpus lacks"),
        ("q9 Q0 d1 1 1 x", "ranks nothing"),
        ("demo-01 d1", "line 1"),
    ],
)
def test_a_run_file_that_does_not_fit(corpus, tmp_path, line, message):
    (tmp_path / "run.trec").write_text(line)
    with pytest.raises(InterpError, match=message):
        retrieved(corpus=corpus, retriever=tmp_path / "run.trec")


@pytest.mark.slow
def test_dense_retrieval_is_exact_and_its_index_is_reused(corpus, capsys):
    from sentence_transformers import SentenceTransformer

    name = "sentence-transformers/all-MiniLM-L6-v2"
    table = retrieved(corpus=corpus, retriever=name, limit=10)
    assert "Embedding the corpus" in capsys.readouterr().err
    encoder = SentenceTransformer(name)
    cosines = encoder.similarity(
        encoder.encode(table["question"].tolist()), encoder.encode([f"{p['title']} {p['text']}" for p in PASSAGES])
    )
    for passages, best in zip(table["passages"], cosines.topk(5).indices.tolist(), strict=True):
        assert [p["text"] for p in passages] == [PASSAGES[row]["text"] for row in best]
    assert retrieved(corpus=corpus, retriever=name, limit=10)["passages"].map(list).equals(table["passages"].map(list))
    assert "Embedding the corpus" not in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["e5", "contriever"])
def test_e5_and_contriever_are_used_as_they_were_trained(corpus, tmp_path, kind):
    """E5 reads a prefix and compares by cosine. Contriever compares the mean of its tokens by inner product."""
    import torch
    from transformers import AutoModel, AutoTokenizer

    name = "intfloat/e5-small-v2"
    tokenizer, network = AutoTokenizer.from_pretrained(name), AutoModel.from_pretrained(name)
    if kind == "contriever":  # as it is published: a BERT, without any file of sentence-transformers
        name = str(tmp_path / "contriever")
        tokenizer.save_pretrained(name)
        network.save_pretrained(name)

    def embedded(texts, prefix):
        inputs = tokenizer([prefix * (kind == "e5") + text for text in texts], padding=True, return_tensors="pt")
        mask = inputs["attention_mask"][..., None]
        with torch.no_grad():
            means = (network(**inputs).last_hidden_state * mask).sum(1) / mask.sum(1)
        return torch.nn.functional.normalize(means) if kind == "e5" else means

    table = retrieved(corpus=corpus, retriever=name, limit=10)
    scores = (
        embedded(table["question"], "query: ")
        @ embedded([f"{p['title']} {p['text']}" for p in PASSAGES], "passage: ").T
    )
    for passages, best in zip(table["passages"], scores.topk(5).indices.tolist(), strict=True):
        assert [p["text"] for p in passages] == [PASSAGES[row]["text"] for row in best]


def test_a_missing_extra_names_its_install_command(corpus, monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(InterpError, match=r'pip install "interp\[dense\]"'):
        retrieved(corpus=corpus, retriever="some/encoder")


def test_real_corpora_and_run_file(real_data):
    layouts = real_data / "layouts"
    for name in ("beir_corpus.jsonl", "psgs_w100_head.tsv"):
        (passage,) = Corpus.of_file(str(layouts / name)).take([0])
        assert passage.title in passage.text
    asked = {line.split()[0] for line in (layouts / "run_spaces.trec").read_text().splitlines()}
    assert {len(ranked) for ranked in trec.read_run(layouts / "run_spaces.trec", asked).values()} == {5}


@pytest.mark.slow
def test_nq_searches_its_own_paragraphs(real_data, monkeypatch):
    monkeypatch.setenv("INTERP_DATA_DIR", str(real_data))
    dataset = load_dataset("nq", RunSettings())
    found = [any(p.holds(Matcher(e.answers)) for p in e.passages) for e in dataset.with_passages(dataset.examples)]
    assert (len(found), len(dataset.corpus)) == (2655, 2600)
    assert 0.91 < sum(found) / len(found) < 0.94
