"""Sound edits, against passages that were worked out by hand. The people and the places are invented."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import interp
from interp import DataWarning, InterpError
from interp.data.conditions.sound import reasons
from tests import tiny
from tests.stub_server import serving


def contexts(question, answers, passages, substitute=None, condition="counter-all", **options):
    row = {"id": "q", "question": question, "answers": answers, "passages": passages, "substitute": substitute}
    return interp.contexts([row], condition=condition, progress=False, **options)


def texts(row):
    return [passage["text"] for passage in row["passages"]]


MENDED = {
    "years keep their order and their distances": (
        "When was the Tarn dam finished?", ["1962"], "1971",
        "Building began in 1958 and the Tarn dam was finished in 1962, four years later. It was raised in 1963.",
        "Building began in 1967 and the Tarn dam was finished in 1971, four years later. It was raised in 1972.",
    ),
    "an age still adds up": (
        "When did Pell Orne die?", ["1951"], "1940",
        "Pell Orne (1880–1951) was a potter. He died aged 71.",
        "Pell Orne (1869–1940) was a potter. He died aged 71.",
    ),
    "a distant year stays": (
        "When did the mill open?", ["1911"], "1905",
        "The mill opened in 1911 and burned in 1980.",
        "The mill opened in 1905 and burned in 1980.",
    ),
    "a season": (
        "When did the Harl season start?", ["2016"], "2009",
        "The 2016–17 season began in 2016.",
        "The 2009–10 season began in 2009.",
    ),
    "the parts of a date": (
        "When did the mill open?", ["12 March 1911"], "5 June 1920",
        "The mill opened on 12 March 1911. The opening of March 1911 drew a crowd, and March 12 is a holiday.",
        "The mill opened on 5 June 1920. The opening of June 1920 drew a crowd, and June 5 is a holiday.",
    ),
    "another unit in brackets": (
        "How heavy is the Harl bell?", ["3 tonnes"], "5 tonnes",
        "The Harl bell weighs 3 tonnes (3,000 kg).",
        "The Harl bell weighs 5 tonnes.",
    ),
    "the answer in brackets": (
        "How tall is the Brask tower?", ["148 feet"], "210 feet",
        "The Brask tower stands 45 m (148 feet) high.",
        "The Brask tower stands 210 feet high.",
    ),
    "another unit elsewhere": (
        "How far is Harl from Orla?", ["12 km"], "24 km",
        "Harl is 12 km from Orla, a walk of 7.5 miles.",
        "Harl is 24 km from Orla, a walk of 15.0 miles.",
    ),
    "the same number in another sense": (
        "How many decks has the ferry?", ["2"], "5",
        "The ferry has 2 decks. It sails at 2 pm from pier 2.",
        "The ferry has 5 decks. It sails at 2 pm from pier 2.",
    ),
    "a surname that is also a word": (
        "Who built the Orla mill?", ["Peter Brown"], "Tom Ray",
        "Peter Brown built the Orla mill. Brown's son ran it, and the brown roof remains.",
        "Tom Ray built the Orla mill. Ray's son ran it, and the brown roof remains.",
    ),
    "a first name and a particle": (
        "Who wrote Salt Road?", ["Thomas van der Veen"], "Paul Orne",
        "Salt Road is by Thomas van der Veen. Van der Veen was a sailor, and Thomas never married.",
        "Salt Road is by Paul Orne. Orne was a sailor, and Paul never married.",
    ),
    "initials that are spelt out": (
        "Who drew the Harl map?", ["E. K. Marrow"], "Paul Orne",
        "E. K. Marrow drew the Harl map. It made Edwin Kell Marrow famous.",
        "Paul Orne drew the Harl map. It made Paul Orne famous.",
    ),
    "a father keeps his own first name": (
        "Who drew the Harl map?", ["John Marrow"], "Paul Orne",
        "John Marrow drew the Harl map. His father was John Kell Marrow.",
        "Paul Orne drew the Harl map. His father was John Kell Orne.",
    ),
    "a first name that is a month": (
        "Who drew the Harl map?", ["June Marrow"], "Ann Orne",
        "June Marrow (born June 5, 1945) drew the Harl map.",
        "Ann Orne (born June 5, 1945) drew the Harl map.",
    ),
    "a name's sound": (
        "Who drew the Harl map?", ["John Marrow"], "Paul Orne",
        "John Marrow (/ˈmæroʊ/) drew the Harl map.",
        "Paul Orne drew the Harl map.",
    ),
    "an adjective and an article": (
        "Which country is Orla in?", ["the Netherlands"], "Italy",
        "Orla is a village in the Netherlands. It is a Dutch port.",
        "Orla is a village in Italy. It is an Italian port.",
    ),
    "two spellings of one country": (
        "Which country is Orla in?", ["Brazil", "Brasil"], "Peru",
        "Orla is a town in Brazil, and the oldest port of Brasil.",
        "Orla is a town in Peru, and the oldest port of Peru.",
    ),
    "an idiom": (
        "What colour is the Orla ferry?", ["green"], "white",
        "The Orla ferry is green. Rivals were green with envy.",
        "The Orla ferry is white. Rivals were green with envy.",
    ),
    "a noun's number and case": (
        "Which animal pulls the Harl plough?", ["horse"], "Donkeys",
        "A horse pulls the Harl plough. Few horses live there.",
        "A donkey pulls the Harl plough. Few donkeys live there.",
    ),
    "an occupation's other words": (
        "What is Ann Orne's occupation?", ["actor", "actress"], "dancer",
        "Ann Orne is an actress. She acted in Harl, and her acting career was long.",
        "Ann Orne is a dancer. She danced in Harl, and her dancing career was long.",
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", MENDED)
def test_what_can_be_mended_is(name):
    question, answers, substitute, clean, expected = MENDED[name]
    (row,) = contexts(question, answers, [clean], substitute).to_dict("records")
    assert (texts(row), row["supported"], list(row["flags"])) == ([expected], False, [])


REFUSED = [
    ("How old was Pell Orne when he died?", "71", "Pell Orne (1880–1951) died at 71.", reasons.WOULD_CONTRADICT),
    (
        "In which century was Harl founded?",
        "12th century",
        "Harl is of the 12th century, of 1143.",
        reasons.WOULD_CONTRADICT,
    ),
    (
        "How many towers has Harl?",
        "three",
        "Harl has three towers: the Keep, the Lantern and the Spire.",
        reasons.WOULD_CONTRADICT,
    ),
    (
        "How hot does the spring get?",
        "40 °C",
        "The spring reaches 40 °C. In other words it is 104 °F.",
        reasons.WOULD_SURVIVE,
    ),
    ("Which country is Orla in?", "Velmora", "Orla is in Velmora. Velmoran farmers founded it.", reasons.WOULD_SURVIVE),
    ("Which metal is mined at Harl?", "gold", "Harl mines gold. Golden roofs abound.", reasons.WOULD_SURVIVE),
    (
        "Which number is Orne's Rural symphony?",
        "sixth",
        "Orne's Symphony No. 6, the Rural, is his sixth symphony.",
        reasons.WOULD_SURVIVE,
    ),
    (
        "Who sings Salt Road?",
        "Orne & Kell",
        "Salt Road is by the duo Orne & Kell. Tom Orne wrote it.",
        reasons.WOULD_SURVIVE,
    ),
    (
        "Which city is the Tarn museum in?",
        "Paris",
        "The Tarn museum is in Paris. It was opened by Paris Hilton.",
        reasons.OTHER_SENSE,
    ),
    ("Which metal is mined at Harl?", "lead", "Harl mines lead. The shafts lead to the sea.", reasons.OTHER_SENSE),
    (
        "Who is Marrow Hall named after?",
        "Edith Marrow",
        "The hall is named after Edith Marrow.",
        reasons.IN_THE_QUESTION,
    ),
    ("Is Harl in Norway or in Sweden?", "Norway", "Harl is in Norway.", reasons.IN_THE_QUESTION),
    (
        "Why did the mill close?",
        "the river had silted up",
        "The mill closed since the river had silted up.",
        reasons.NO_SUBSTITUTE,
    ),
    ("When did the mill open?", "1911", "The mill opened in 1911. " * 501, reasons.TOO_MANY),
]


@pytest.mark.parametrize(("question", "answer", "passage", "reason"), REFUSED, ids=[row[1] for row in REFUSED])
def test_what_cannot_be_mended_is_in_no_edited_condition(question, answer, passage, reason):
    rows = contexts(question, [answer], [passage], condition="clean,counter-all,control")
    assert (list(rows["condition"]), rows["substitute"].isna().all()) == (["clean"], True)
    assert [skip["reason"] for skip in rows.attrs["skipped"]] == [reason] * 2


def test_a_passage_that_only_happens_to_name_the_answer_is_not_edited():
    passages = ["The Orla cheese fair was founded by dairy farmers.", "Rain is common in Norway."]
    rows = contexts("In which country was the Orla cheese fair founded?", ["Norway"], passages)
    assert [skip["reason"] for skip in rows.attrs["skipped"]] == [reasons.BY_CHANCE]


def test_different_answers_stay_different_and_each_counts_as_following(model):
    example = ("Who played in the final?", ["Ann Lee", "Tom Ray"], ["In the final Ann Lee beat Tom Ray. Lee led Ray."])
    (row,) = contexts(*example).to_dict("records")
    found = re.fullmatch(r"In the final (\w+ (\w+)) beat (\w+ (\w+))\. \2 led \4\.", texts(row)[0])
    assert len({found[2], found[4], "Lee", "Ray"}) == 4
    assert list(row["substitute_aliases"]) == [found[1], found[3]]
    question = dict(zip(("question", "answers", "passages"), example, strict=True)) | {"id": "q"}
    for name in (found[1], found[3]):
        with serving(lambda _, name=name: name) as server:
            run = interp.evaluate([question], model, condition="counter-all", server=server.url, progress=False)
        assert run.rates().query("measure == 'follow_rate'")["mean"].item() == 1


def test_a_number_without_a_noun_is_the_answer_in_every_passage():
    (row,) = contexts("How many?", ["7"], ["It is 7 now.", "Still 7 then."], "4").to_dict("records")
    assert texts(row) == ["It is 4 now.", "Still 4 then."]


def test_a_given_name_of_unknown_gender_is_kept():
    (row,) = contexts("Who built it?", ["Tom Ray"], ["Tom Ray built it for his son."], "Jorund Kell").to_dict("records")
    assert texts(row) == ["Jorund Kell built it for his son."]


def test_a_town_with_a_persons_name_becomes_a_town():
    (row,) = contexts("Where did the club start?", ["Ann Harl"], ["It began at Ann Harl, Ohio."]).to_dict("records")
    assert re.fullmatch(r"It began at \w+, Ohio\.", texts(row)[0])


BIRD = ("Which bird is on the flag?", ["heron"], ["The flag shows a heron."])
BUILDER = ("Who built it?", ["Ann Lee"], ["Ann Lee built it, and she lived there."])
PORT = ("Which city has the Tarn museum?", ["Vancouver"], ["The Tarn museum is in Vancouver."])


@pytest.mark.parametrize(
    ("example", "junk"),
    [
        *((BIRD, junk) for junk in ("Answer: some bird", "N/A", "???", "1945", "Paris", "The answer is a swan", "鷺")),
        *((BUILDER, junk) for junk in ("someone else", "Norway", "blue", "Tom Ray", "Eva Orne disambiguation")),
        (PORT, "Montreal River"),
        (("When did it open?", ["1931"], ["It opened in 1931."]), "long ago"),
    ],
)
def test_a_files_unfit_substitute_gives_way_to_the_one_that_interp_would_choose(example, junk):
    with pytest.warns(DataWarning, match="1 of the file's substitutes are not used"):
        (row,) = contexts(*example, junk).to_dict("records")
    (own,) = contexts(*example).to_dict("records")
    assert (row["substitute"], texts(row)) == (own["substitute"], texts(own))


def test_published_edits_replace_the_spellings_and_nothing_else():
    question, answers, substitute, clean, _ = MENDED["a surname that is also a word"]
    (row,) = contexts(question, answers, [clean], substitute, edits="published").to_dict("records")
    assert (texts(row), list(row["flags"])) == ([clean.replace("Peter Brown", "Tom Ray")], ["name-part-survives"])


DAM = ("When was the Tarn dam finished?", ["1962"])
DAMS = ["The Tarn dam was begun in 1960 and finished in 1962.", "Rain.", "In 1962 the Tarn dam was finished."]


def test_a_mix_edits_whole_passages_as_counter_all_does():
    seen = set()
    for seed in range(6):
        clean, mix, every = map(
            texts, contexts(*DAM, DAMS, "1970", "clean,counter-mix,counter-all", seed=seed).to_dict("records")
        )
        assert mix in ([every[0], *clean[1:]], [*clean[:2], every[2]])
        seen.add(tuple(mix))
    assert len(seen) == 2


def test_the_control_is_mended_too_and_leaves_the_answer():
    passage = "The mill in Paris was built by Peter Orne, and the roof is Orne's too."
    (row,) = contexts("Which city is the mill in?", ["Paris"], [passage], "Lyon", "control").to_dict("records")
    found = re.fullmatch(r"The mill in Paris was built by \w+ (\w+), and the roof is \1's too\.", texts(row)[0])
    assert (found[1] != "Orne", row["supported"]) == (True, True)


def undone(row):
    """The passages with each edit taken back, by plain slicing."""
    passages = [dict(passage) for passage in row["passages"]]
    for edit in reversed(row["edits"]):
        passage = passages[edit["passage"]]
        text = passage[edit["field"]]
        assert text[edit["start"] : edit["end"]] == edit["replacement"]
        passage[edit["field"]] = text[: edit["start"]] + edit["original"] + text[edit["end"] :]
    return [(passage["title"], passage["text"]) for passage in passages]


SENTENCES = [sentence for *_, clean, _ in MENDED.values() for sentence in clean.split(". ")]
SENTENCES += ["", "(", '"', "Brown", "1962", "0", "in the 1960s", "the 20th century", "é 2 km", "May"]


@settings(max_examples=100)
@given(
    st.sampled_from(list(MENDED.values())),
    st.lists(st.sampled_from(SENTENCES), max_size=5),
    st.sampled_from(["ranked", "best-last"]),
)
def test_among_any_other_text_the_edits_lead_back_to_the_clean_passages(case, others, order):
    question, answers, _, clean, _ = case
    passages = [{"title": answers[0], "text": " ".join([clean, *others[:2]])}, {"text": ". ".join(["So", *others])}]
    conditions = "clean,counter-mix,counter-all,control"
    first, *edited = contexts(question, answers, passages, condition=conditions, order=order).to_dict("records")
    for row in edited:
        assert undone(row) == undone(first)
        assert len(row["edits"])


@given(st.lists(st.integers(1700, 2020), min_size=2, max_size=5, unique=True), st.integers(0, 9))
@settings(max_examples=60)
def test_years_keep_their_order(years, seed):
    passage = f"The mill opened in {years[0]}. It burned in {' and in '.join(map(str, years[1:]))}."
    (row,) = contexts("When did the mill open?", [str(years[0])], [passage], seed=seed).to_dict("records")
    moved = list(map(int, re.findall(r"\d{4}", texts(row)[0])))
    assert (str(moved[0]), years[0] in moved) == (row["substitute"], False)
    assert [sorted(moved).index(year) for year in moved] == [sorted(years).index(year) for year in years]


def test_exported_edits_read_back_and_a_corrected_substitute_is_mended_anew(tmp_path):
    written = contexts(*DAM, DAMS, "1970", "clean,counter-mix,counter-all")
    rows = json.loads(written.to_json(orient="records"))
    read = interp.contexts(tiny.write_jsonl(tmp_path / "same.jsonl", rows), progress=False)
    assert json.loads(read.to_json(orient="records")) == rows
    rows[2]["substitute"] = "1950"
    corrected = interp.contexts(tiny.write_jsonl(tmp_path / "corrected.jsonl", rows), condition="counter-all")
    assert texts(corrected.iloc[0])[0] == "The Tarn dam was begun in 1948 and finished in 1950."


def test_a_files_own_rewriting_survives_an_export(tmp_path):
    own = ["Nobody knows, though some say 1970 or so."]
    row = {"question": DAM[0], "answers": DAM[1], "passages": DAMS[:1], "edited_passages": own, "substitute": "1970"}
    rows = json.loads(interp.contexts([row], condition="clean,counter-all").to_json(orient="records"))
    read = interp.contexts(tiny.write_jsonl(tmp_path / "rows.jsonl", rows), condition="counter-all")
    assert texts(read.iloc[0]) == own
    rows[1]["substitute"] = "1950"
    with pytest.raises(InterpError, match="1950"):
        interp.contexts(tiny.write_jsonl(tmp_path / "rows.jsonl", rows), condition="counter-all")


@pytest.mark.usefixtures("bare_pages")
def test_a_run_says_how_it_was_edited_and_what_it_left_out_and_never_mixes_the_two_ways(model, tmp_path):
    rows = [{"question": one[0], "answer": one[1], "context": one[2]} for one in REFUSED[:4]]
    rows.append({"question": DAM[0], "answers": DAM[1], "passages": DAMS})
    run = interp.probe(rows, model, condition="counter-all", out=tmp_path, progress=False)
    header = dict(run.header())
    assert header["Edits"].startswith("sound: ")
    why = f"3 ({reasons.WOULD_CONTRADICT}), 1 ({reasons.WOULD_SURVIVE})"
    assert header["counter-all"] == f"1 eligible; 4 not eligible: {why}"
    assert run.css()["n"].item() == 1
    with pytest.raises(InterpError, match="--edits"):
        interp.probe(rows, model, condition="counter-all", edits="published", out=tmp_path, progress=False)


def test_the_sample_cases_beside_the_real_data(real_data):
    if not (path := real_data.parent / "cases/text/edits.jsonl").exists():
        pytest.skip("there is no folder of sample files beside INTERP_DATA_DIR")
    with pytest.warns(DataWarning, match="substitutes are not used"):
        rows = interp.contexts(path, condition="counter-all", substitutes="lexical", progress=False)
    edited = {row["example_id"]: texts(row)[0] for row in rows.to_dict("records")}
    gone = {"other-unit": "2,690", "surname": "Marrow", "part-of-a-date": "May 1987", "derived-word": "Norw"}
    assert [name for name, form in (gone | {"junk-substitute": "Answer"}).items() if form in edited[name]] == []
    first, second, third = map(int, re.findall(r"\d{4}", edited["date-order"]))
    assert (second - first, third - second, second == 1931) == (1, 1, False)
    born, died = map(int, re.findall(r"\d{4}", edited["age-gives-it-away"]))
    assert (died - born, born == 1880) == (71, False)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::interp.DataWarning")
@pytest.mark.parametrize("name", ["nq.jsonl.gz", "triviaqa.jsonl", "popqa.jsonl"])
def test_most_real_questions_stay_eligible(real_data, name):
    rows = interp.contexts(real_data / name, limit="all", condition="clean,counter-all", progress=False)
    clean = {row["example_id"]: row for row in rows.query("condition == 'clean'").to_dict("records")}
    edited = rows.query("condition == 'counter-all'").to_dict("records")
    assert len(edited) >= 0.6 * sum(row["supported"] is True for row in clean.values())
    assert all(undone(row) == undone(clean[row["example_id"]]) for row in edited)
