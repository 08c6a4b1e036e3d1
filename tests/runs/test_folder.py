import errno
import json
import shutil

import pandas as pd
import pyarrow.parquet as pq
import pytest

import interp
from interp import InterpError
from interp.core.errors import StorageError
from interp.runs import folder as folder_module
from interp.runs.folder import RunFolder


def skip_row(number):
    return {"example_id": str(number), "condition": "clean", "reason": "test"}


@pytest.fixture
def copy(run, tmp_path):
    return shutil.copytree(run.path, tmp_path / "run")


def test_the_tables_open_with_pandas(run):
    contract = {
        "contexts": "example_id condition question answers substitute passages",
        "probes": "example_id method condition target prompt_ids target_ids logprobs pks passage_spans attention",
        "responses": "example_id method condition stage prompt_ids text finish_reason",
        "skipped": "example_id condition reason",
    }
    for table, columns in contract.items():
        assert set(columns.split()) <= set(pd.read_parquet(run.path / table).columns)
    assert json.loads((run.path / "manifest.json").read_text())["format_version"] == 1


def test_rows_reach_the_disk_within_ten_seconds(tmp_path, monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(folder_module.time, "monotonic", lambda: clock[0])
    folder = RunFolder(tmp_path)
    with folder.writing() as writer:
        for second in range(40):
            clock[0] = second
            writer.add("skipped", [skip_row(second)])
            assert folder.read("skipped").num_rows > max(second - 10, 0)
    assert folder.read("skipped").num_rows == 40
    assert len(folder.parts("skipped")) < 12


def test_a_full_disk_leaves_no_broken_part(tmp_path, monkeypatch):
    def half_write(_table, path, **_):
        path.write_bytes(b"PAR1 and no more")
        raise OSError(errno.ENOSPC, "No space left on device")

    def fill_the_disk():
        with RunFolder(tmp_path).writing() as writer:
            writer.add("skipped", [skip_row(1)])
            monkeypatch.setattr(pq, "write_table", half_write)
            writer.add("skipped", [skip_row(2)])

    with pytest.raises(StorageError, match=r"No space left.*same command"):
        fill_the_disk()
    assert [file.name for file in (tmp_path / "skipped").iterdir()] == ["part-000000.parquet"]
    assert pd.read_parquet(tmp_path / "skipped")["example_id"].tolist() == ["1"]


def test_a_folder_of_other_files_is_left_alone(model, tmp_path):
    (tmp_path / "thesis.txt").write_text("mine")
    with pytest.raises(InterpError, match="not a run folder"):
        interp.probe("demo", model, out=tmp_path, limit=1, progress=False)
    assert [file.name for file in tmp_path.iterdir()] == ["thesis.txt"]


def test_a_damaged_part_is_named_and_can_be_made_again(model, run, copy):
    part = RunFolder(copy).parts("probes")[-1]
    part.write_bytes(part.read_bytes()[:-20])
    with pytest.raises(InterpError, match=f"{part.name} is damaged"):
        interp.open_run(copy).pks()
    part.unlink()
    again = interp.probe("demo", model, limit=12, seed=2, target="gold,substitute", out=copy, progress=False)
    pd.testing.assert_frame_equal(again.pks(), run.pks())


@pytest.mark.parametrize(
    ("content", "message"),
    [("{", "damaged"), ("[]", "damaged"), ('{"format_version": 1}', "damaged"), ('{"format_version": 2}', "Upgrade")],
)
def test_a_manifest_that_cannot_be_read(copy, content, message):
    (copy / "manifest.json").write_text(content)
    with pytest.raises(InterpError, match=message):
        interp.open_run(copy)
