"""Files as people save them read like clean ones, or are refused with their line."""

import csv
import gzip
import io
import json
import warnings
import zipfile

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from interp import DataWarning, InterpError
from interp.data.dataset import load_dataset
from interp.data.formats import decoding
from interp.runs.settings import RunSettings
from tests.processes import output_of

ROWS = [
    {"question": 'Who said "é; à, ü"?', "answers": ["Zoë", "Zoe O'Neil"], "context": "Zoë did.\nShe\tsaid – so."},
    {"question": "How many?", "answers": ["007"], "context": "NA"},
]
FRAME = pd.DataFrame(ROWS)
LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)
CELLS = [["Question", "Answers", "Context"], *([r["question"], str(r["answers"]), r["context"]] for r in ROWS)]


def delimited(separator=",", cells=CELLS):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(cells)
    return text.getvalue()


def workbook(**sheets):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(saved)
    return saved.getvalue()


FILES = {
    "json lines": LINES,
    "blank lines and crlf": "\n" + LINES.replace("\n", "\r\n\r\n"),
    "array": json.dumps(ROWS, indent=2),
    "objects in a row": "".join(json.dumps(row, indent=2) for row in ROWS),
    "results": json.dumps({"version": 1, "meta": {"a": []}, "results": ROWS, "after": None}),
    "keyed by id": json.dumps({"1": ROWS[0], "2": ROWS[1]}),
    "lists by column": json.dumps(FRAME.to_dict("list")),
    "pandas json": FRAME.to_json(),
    "csv": delimited(),
    "semicolons": delimited(";"),
    "tabs": delimited("\t"),
    "pipes": delimited("|"),
    "excel's hint": "sep=;\r\n" + delimited(";"),
    "pandas csv with its index": FRAME.to_csv(),
    "a title and blank rows": delimited(";", [["My questions, 2026"], [], CELLS[0], ["", "", ""], *CELLS[1:]]),
    "a repeated header": delimited(",", [*CELLS[:2], CELLS[0], CELLS[2]]),
    **{f"csv in {name}": delimited().encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-be", "cp1252")},
    **{f"lines in {name}": LINES.encode(name) for name in ("utf-8-sig", "utf-16-le", "utf-32")},
    "parquet": FRAME.to_parquet(),
    "xlsx": workbook(notes=[["Read me"]], data=[["A title"], [], *([None, *row] for row in CELLS)]),
}


@pytest.fixture
def read(tmp_path):
    def read(content, **settings):
        (tmp_path / "data.txt").write_bytes(content.encode() if isinstance(content, str) else content)
        examples = load_dataset(tmp_path / "data.txt", RunSettings.of(settings)).examples
        return [
            {"question": e.question, "answers": list(e.answers), "context": "".join(p.text for p in e.passages)}
            for e in examples
        ]

    return read


@pytest.mark.parametrize("form", FILES)
def test_every_form_reads_the_same_gzipped_or_not(read, form):
    content = FILES[form].encode() if isinstance(FILES[form], str) else FILES[form]
    assert read(content) == read(gzip.compress(content)) == ROWS


@pytest.mark.parametrize("form", ["json lines", "array", "results", "csv", "csv in utf-16"])
@pytest.mark.parametrize("size", [8, 9, 31])
def test_the_size_of_a_chunk_does_not_matter(read, monkeypatch, form, size):
    monkeypatch.setattr(decoding, "_CHUNK", size)
    assert read(FILES[form]) == ROWS


def test_json_numbers_keep_their_spelling(read):
    assert read('{"question": "q", "answers": [3.10, 1875.0, 12]}')[0]["answers"] == ["3.10", "1875", "12"]


def test_a_tsv_that_quotes_nothing(read):
    assert read('question\tanswer\n"Help!" is by whom?\tThe Beatles\n')[0]["question"] == '"Help!" is by whom?'


def test_questions_without_a_header(read):
    assert [row["answers"] for row in read("who, me\t['a, b']\nwhat\t['c']\n")] == [["a, b"], ["c"]]


@pytest.mark.parametrize(
    ("question", "answer", "encoding"),
    [
        ("Kto założył księgarnię przy źródle?", "Żaneta Śliwińska z Łęczycy", "cp1250"),
        ("Kdo řídí přívoz přes řeku?", "Převozník Jiří Šťastný", "cp1250"),
        ("Кто построил мост через реку?", "Инженер Пётр Лунин", "cp1251"),
        ("Кто построил мост через реку?", "Инженер Петр Лунин", "koi8_r"),
        ("是谁在河上修建了这座桥？", "当地的一位工程师", "gbk"),
        ("この橋を作ったのは誰ですか？", "地元の技師です", "shift_jis"),
        ("Qui a bâti le pont près du château ?", "Hélène Lefèvre", "cp1252"),
    ],
)
def test_another_encoding_is_read_rightly_and_named(read, question, answer, encoding):
    content = f"question,answer\n{question},{answer}\n".encode(encoding)
    with pytest.warns(DataWarning, match="not UTF-8, and is read as .*--encoding"):
        assert read(content) == [{"question": question, "answers": [answer], "context": ""}]
    with warnings.catch_warnings(action="error"):
        assert read(content, encoding=encoding)[0]["answers"] == [answer]


@pytest.mark.parametrize("answer", ["Zoë", "É", "£5", "20°C", "“so”", "Straße", "™", "a – b", "œuvre"])
@pytest.mark.parametrize("rows_before", [0, 300])
def test_one_mark_beyond_ascii_anywhere_in_a_file(read, answer, rows_before):
    content = "question,answer\n" + f"{'Who? ' * 1000},Ada\n" * rows_before + f"Who?,{answer}\n"
    with warnings.catch_warnings(action="error"):
        assert read(content)[-1]["answers"] == [answer]
    with pytest.warns(DataWarning, match="Windows-1252"):
        assert read(content.encode("cp1252"))[-1]["answers"] == [answer]


def test_several_sheets_of_data(read):
    content = workbook(train=CELLS[:2], test=CELLS)
    with pytest.raises(InterpError, match=r"train, test.*--sheet"):
        read(content)
    assert read(content, sheet="test") == ROWS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "holds no questions"),
        ("[]", "holds no questions"),
        (LINES + '{"question": "cut', "line 3: not valid JSON"),
        (LINES + '{"question": "a", "answers": ["b"]\n' + LINES, "begins on line 3"),
        ("// exported today\n" + LINES, "line 1: not valid JSON"),
        (LINES + "42\n", "line 3: a record must be an object"),
        ('{"question": "a", "question": "b"}', "two values"),
        (json.dumps(ROWS)[:-1], "file ends"),
        ("question,answer\nWhere, then?,Paris\n", "line 2: 3 cells, but the header has 2"),
        ("question,answer,context\nq,a,c\nq,a\n", "line 3: 2 cells"),
        ('question,answer\n"Where,Paris\nWho,Me\n', "line 2: a quote opens"),
        ('question\tanswer\n"Where\tParis\nWho"\tMe\n', "line 2: a quote opens"),
        ("question,answer,answer\nq,a,b\n", "two columns"),
        (b"question,answer\n" + "Zoë,a\n".encode() * 40_000 + b"Zo\xeb,a\n", "line 40002: the text is not utf-8"),
        (LINES.encode() * 3 + '{"question": "So –'.encode()[:-1] + b'"}', "line 7: the text is not utf-8"),
        (gzip.compress(LINES.encode())[:-9], "cut short"),
        (FRAME.to_parquet()[:-9], "not a readable Parquet"),
        (workbook(data=CELLS)[:-99], "not a readable xlsx"),
        (workbook(data=[["question", "answer"], ["q", "#N/A"]]), "row 2: .*#N/A"),
        (b"\xd0\xcf\x11\xe0 old", "old .xls"),
        ("<!DOCTYPE html><title>Sign in</title>", "web page"),
        (b"ab\0\0\0\0\0\x01", "NUL"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 45 else "",
)
def test_what_cannot_be_read_is_named(read, content, message):
    with pytest.raises(InterpError, match=rf"data\.txt.*{message}"):
        read(content)


@pytest.mark.parametrize("depth", [64, 100_000])
def test_deep_nesting(read, depth):
    def nested(levels):
        return '{"question": "q", "answers": "a", "extra": ' + "[" * levels + "]" * levels + "}"

    assert read(nested(63))
    with pytest.raises(InterpError, match="line 1: the record is nested more than 64"):
        read(nested(depth))


@pytest.mark.parametrize(
    "start",
    ['{"question": "', '[{"question": "', '{"data": [{"question": "', "question,answer\n", 'question,answer\n"q\n'],
)
def test_an_endless_record_is_refused_without_reading_it_all(read, start):
    # The file is damaged after 64 MB, so reading that far would give another message.
    bomb = gzip.compress(start.encode()) + gzip.compress(b"x" * 2**20) * 64 + b"damage"
    with pytest.raises(InterpError, match="larger than 16 MB"):
        read(bomb)


def test_huge_records_in_binary_formats(read):
    huge = "x" * (18 * 2**20)
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", f"<sst><si><t>{huge}</t></si></sst>")
    for content in (pd.DataFrame({"question": ["q", huge], "answer": "a"}).to_parquet(), packed.getvalue()):
        with pytest.raises(InterpError, match="larger than 16 MB"):
            read(content)


@given(form=st.sampled_from(list(FILES)), place=st.floats(0, 1), length=st.integers(0, 5), junk=st.binary(max_size=4))
def test_a_damaged_file_gives_examples_or_our_error(tmp_path_factory, form, place, length, junk):
    content = FILES[form].encode() if isinstance(FILES[form], str) else FILES[form]
    at, path = int(place * len(content)), tmp_path_factory.getbasetemp() / "damaged"
    path.write_bytes(content[:at] + junk + content[at + length :])
    try:
        outcome = load_dataset(path, RunSettings()).source
    except InterpError as error:
        outcome = str(error)
    assert str(path) in outcome


@pytest.mark.slow
def test_a_gigabyte_of_top_100_results_reads_in_under_500_mb(tmp_path):
    ctxs = [
        {"id": str(n), "title": f"Title {n}", "text": "word " * 130, "score": "1.5", "has_answer": False}
        for n in range(100)
    ]
    record, path = json.dumps({"question": "q", "answers": ["a"], "ctxs": ctxs}), tmp_path / "big.json.gz"
    count = 10**9 // len(record) + 1
    path.write_bytes(
        gzip.compress(f"[{record}".encode()) + gzip.compress(f",{record}".encode()) * count + gzip.compress(b"]")
    )
    read, peak = output_of(f"""
from interp.data.dataset import load_dataset
from interp.runs.settings import RunSettings
print(len(load_dataset({str(path)!r}, RunSettings()).examples), peak())
""").split()
    assert int(read) == count + 1
    assert int(peak) < 500e6
