"""Past a limit the refusal comes under a memory cap. Below it, the work grows no faster than the input."""

import gzip
import io
import json
import sys
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS

import interp
from tests.processes import output_of

ROW = {"question": "How many?", "answers": ["12"], "passages": ["It is 12."], "substitute": "15"}


def zipped(content):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", content)
    return packed.getvalue()


def parquet(question, rows):
    packed = io.BytesIO()
    repeated = pa.DictionaryArray.from_arrays(pa.repeat(pa.scalar(0, pa.int8()), rows), [question])
    pq.write_table(
        pa.table({"question": repeated, "answer": pa.repeat("a", rows)}), packed, compression="zstd", store_schema=False
    )
    return packed.getvalue()


def sharing_one_text(length, columns, rows):
    """A workbook whose cells all show one stored text."""
    book, saved, packed = openpyxl.Workbook(), io.BytesIO(), io.BytesIO()
    book.active.append(["question", "answer", *(f"note {number}" for number in range(columns - 2))])
    for _ in range(rows):
        book.active.append(["SHARED"] * columns)
    book.save(saved)
    kind = f'ContentType="{SHARED_STRINGS}"'
    with zipfile.ZipFile(saved) as small, zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in small.namelist():
            content = small.read(name).decode().replace('"inlineStr"><is><t>SHARED</t></is>', '"s"><v>0</v>')
            archive.writestr(name, content.replace("</Types>", f'<Override PartName="/xl/s.xml" {kind}/></Types>'))
        archive.writestr("xl/s.xml", f'<sst xmlns="{SHEET_MAIN_NS}"><si><t>{"x " * (length // 2)}</t></si></sst>')
    return packed.getvalue()


TOO_LARGE = {
    "one long text in many rows of a workbook": lambda: sharing_one_text(40_000, 3, 20_000),
    "3 GiB of sound records": lambda: gzip.compress((json.dumps(ROW) + "\n").encode() * 200_000) * 200,
    "3 GiB of blank lines": lambda: gzip.compress(b"\n" * 2**24) * 192,
    "a workbook": lambda: zipped(b"<row></row>" * 15_000_000),
    "many Parquet rows": lambda: parquet("q", 5_000_000),
    "one long Parquet value, repeated": lambda: parquet("q" * 2**20, 3000),
}


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="the cap is set from /proc")
@pytest.mark.parametrize("name", TOO_LARGE)
def test_a_file_that_unpacks_too_far_is_refused_under_a_memory_cap(name, tmp_path):
    (tmp_path / "data").write_bytes(TOO_LARGE[name]())
    message = output_of(f"""
import resource, interp
from interp.data.dataset import ContextOptions, load_dataset
from interp.data.formats import parquet, workbook
cap = int(open("/proc/self/statm").read().split()[5]) * resource.getpagesize() + 2**31
resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
try:
    load_dataset({str(tmp_path / "data")!r}, ContextOptions())
except interp.InterpError as error:
    print(error, peak() < 2**30)
""")
    assert "unpacks to more than 128 MB and more than 200 times" in message
    assert message.endswith("True\n")


def test_one_long_text_in_many_cells_of_a_row(tmp_path):
    (tmp_path / "data").write_bytes(sharing_one_text(2**20, 5000, 1))
    with pytest.raises(interp.InterpError, match="row 2: the record is larger than 16 MB"):
        interp.contexts(tmp_path / "data")


def test_a_grid_of_millions_of_runs_is_refused_before_any_is_made(tmp_path, monkeypatch):
    monkeypatch.setattr("interp.app.studies.grid._cell", None)
    axes = "".join(f"each.{name} = {list(range(1, 201))}\n" for name in ("seed", "top_k", "limit"))
    (tmp_path / "study.toml").write_text(f"[[grid]]\n{axes}")
    with pytest.raises(interp.InterpError, match="8,000,000 runs, where the limit is 10,000"):
        interp.run_study(tmp_path / "study.toml", dry_run=True)


@pytest.mark.parametrize(
    ("field", "limit", "value", "message"),
    [
        ("answers", 1000, lambda count: list(map(str, range(count))), "1,001 answers"),
        ("answers", 1000, lambda count: [["a"], list(map(str, range(count - 1)))], "1,001 answers"),
        ("answers", 50_000, lambda count: ["x" * count], "50,001 characters"),
        ("passages", 10_000, lambda count: ["It is 12."] * count, "10,001 passages"),
    ],
)
@pytest.mark.filterwarnings("ignore::interp.DataWarning")
def test_the_limits_on_a_question(field, limit, value, message):
    settings = {"condition": "clean", "substitutes": "lexical"}
    assert len(interp.contexts([ROW | {field: value(limit)}], **settings)) == 1
    with pytest.raises(interp.InterpError, match=f"row 1: {message}.*the limit is {limit:,}"):
        interp.contexts([ROW | {field: value(limit + 1)}], **settings)


@pytest.mark.slow
@pytest.mark.parametrize("own_edit", [False, True])
def test_a_passage_with_very_many_mentions(own_edit, cli, tmp_path):
    mentions = 100_000
    row = ROW | {"passages": ["é twelve; " * mentions]}
    if own_edit:
        row["edited_passages"] = ["so 15; " * mentions]
    (tmp_path / "data").write_text(json.dumps(row))
    options = ("--condition", "clean,counter-all", "--edits", "published")
    exported = cli("contexts", "--dataset", tmp_path / "data", "--json", *options).stdout
    (tmp_path / "rows").write_text(exported.splitlines()[0] + "\n" + exported.splitlines()[1])
    edited = interp.contexts(tmp_path / "rows", condition="counter-all").iloc[0]
    assert edited["passages"][0]["text"] == ("so 15; " if own_edit else "é 15; ") * mentions
    assert len(edited["edits"]) == (1 if own_edit else mentions)
