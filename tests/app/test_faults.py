"""Each fault ends in recovery or in one message, and finished rows are kept."""

import ctypes
import json
import os
import resource
import shutil
import subprocess
import sys
from contextlib import contextmanager

import pandas as pd
import pytest

import interp
from interp import InterpError
from interp.data import sources
from interp.model.prober import Prober
from interp.runs.folder import RunFolder
from interp.runs.results.overview import header
from tests import tiny
from tests.processes import output_of
from tests.rows import assert_same_rows


def parts(folder):
    return {part: part.read_bytes() for part in folder.glob("*/part-*")}


def one_message(result, status, words):
    *_, last = result.stderr.splitlines()
    assert (result.returncode, "Traceback" in result.stderr) == (status, False)
    assert last.startswith("error: ")
    assert words in last


@pytest.fixture
def copy(run, tmp_path):
    return shutil.copytree(run.path, tmp_path / "copy")


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="forks a process that has loaded torch")
def test_kills_at_random_moments(model_folder, tmp_path):
    settings = {"limit": 10, "method": "ralm,ideal-rag", "max_new_tokens": 3, "batch_size": 4, "probes": True}
    kills = output_of(f"""
import os, random, signal, sys
from pathlib import Path
import interp, interp.app.api.running, interp.runs.folder, interp.runs.engine.workers.local
import transformers.models.llama.modeling_llama
interp.runs.folder.SECONDS_BETWEEN_PARTS = 0
out, draw, kept, kills = Path({str(tmp_path / "run")!r}), random.Random(0), {{}}, 0
while True:
    steps = [draw.randrange(1, 70)]
    if not (child := os.fork()):
        def dying(event, arguments):  # just before a file is opened, synced or renamed
            if event in ("open", "os.rename", "os.mkdir") and str(out) in str(arguments[0]):
                steps[0] -= 1
                if not steps[0]:
                    os.kill(os.getpid(), signal.SIGKILL)
        sys.addaudithook(dying)
        interp.evaluate("demo", {model_folder!r}, out=out, progress=False, **{settings!r})
        os._exit(0)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert all(part.read_bytes() == content for part, content in kept.items())
    kept = {{part: part.read_bytes() for part in out.glob("*/part-*")}}
    if status != -signal.SIGKILL:
        break
    kills += 1
assert status == 0
print(kills)
""")
    assert int(kills) >= 5
    resumed, whole = (
        interp.open_run(tmp_path / "run"),
        interp.evaluate("demo", model_folder, progress=False, **settings),
    )
    assert_same_rows(resumed, whole)
    assert not list((tmp_path / "run").rglob(".unfinished-*"))


@contextmanager
def files_of_at_most(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_disk_that_fills(cli, model_folder, tmp_path):
    command = "pks", "--model", model_folder, "--out", tmp_path / "run", "--limit"
    cli(*command, 2)
    finished = parts(tmp_path / "run")
    with files_of_at_most(5000):
        one_message(cli(*command, 12), 1, "Free some space")
    assert finished.items() <= parts(tmp_path / "run").items()
    assert cli(*command, 12).returncode == 0
    assert_same_rows(interp.open_run(tmp_path / "run"), interp.probe("demo", model_folder, limit=12, progress=False))


def _without_roots_rights():
    if os.getuid() == 0:
        for capability in (1, 2):  # to override permissions on writing, and on reading
            ctypes.CDLL(None).prctl(24, capability, 0, 0, 0)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="drops Linux capabilities")
def test_a_read_only_folder(model_folder, copy):
    def run(*arguments):
        return subprocess.run(arguments, capture_output=True, text=True, preexec_fn=_without_roots_rights)

    for path in (copy, *copy.rglob("*")):
        path.chmod(0o555)
    if run("touch", copy / "writable").returncode == 0:
        pytest.skip("this user may write anywhere")
    read = run(sys.executable, "-m", "interp", "report", copy)
    assert (read.returncode, "PKS" in read.stdout, "The page was not written" in read.stderr) == (1, True, True)
    for out in (copy, copy / "inside"):
        one_message(run(sys.executable, "-m", "interp", "pks", "--model", model_folder, "--out", out), 1, "writable")
    (copy / "probes").chmod(0)
    one_message(run(sys.executable, "-m", "interp", "report", copy), 2, "Cannot read")
    for path in (copy, *copy.iterdir()):
        path.chmod(0o755)


def test_data_that_changes_under_a_run(cli, model_folder, tmp_path, monkeypatch):
    data = tiny.write_jsonl(tmp_path / "data.jsonl", tiny.DEMO[:3])
    command = "pks", "--dataset", data, "--model", model_folder, "--out", tmp_path / "run"
    cli(*command, "--limit", 1)
    finished, read = parts(tmp_path / "run"), sources.read_records
    tiny.write_jsonl(tmp_path / "data.jsonl", tiny.DEMO[1:4])
    one_message(cli(*command), 2, "other data content")

    def rewritten_meanwhile(*arguments):
        yield from read(*arguments)
        tiny.write_jsonl(tmp_path / "data.jsonl", tiny.DEMO[:3])

    monkeypatch.setattr(sources, "read_records", rewritten_meanwhile)
    one_message(cli(*command), 2, "changed while it was read")
    assert parts(tmp_path / "run") == finished


def test_running_out_of_memory_in_a_probe(cli, model_folder, tmp_path, monkeypatch):
    command, capture, calls = (
        ("pks", "--model", model_folder, "--out", tmp_path / "run", "--limit", 4),
        Prober._capture,
        [],
    )

    def failing(prober, batch):
        calls.extend(planned for planned in batch if planned.serves)  # the shared instruction has a pass too
        if len(calls) > 5:
            raise RuntimeError("DefaultCPUAllocator: can't allocate memory")
        return capture(prober, batch)

    with monkeypatch.context() as patched:
        patched.setattr(Prober, "_capture", failing)
        one_message(cli(*command), 1, "Out of memory while probing")
    assert len(pd.read_parquet(tmp_path / "run/probes")) == 5
    cli(*command)
    assert_same_rows(interp.open_run(tmp_path / "run"), interp.probe("demo", model_folder, limit=4, progress=False))


def test_a_flipped_bit_anywhere_in_a_parts_values_is_noticed(run, copy):
    part = RunFolder(copy).parts("probes")[-1]
    content = part.read_bytes()
    for place in range(4, len(content), len(content) // 40):
        part.write_bytes(content[:place] + bytes([content[place] ^ 4]) + content[place + 1 :])
        try:
            read = interp.open_run(copy).probes
        except InterpError as error:
            assert f"{part.name} is damaged" in str(error)  # noqa: PT017 (either outcome is right)
        else:
            pd.testing.assert_frame_equal(read, run.probes)


@pytest.mark.parametrize(("name", "words"), [("part-000001 copy", "did not write"), ("part-999999", "rows twice")])
def test_a_copied_part_never_counts_twice(cli, copy, name, words):
    shutil.copy(RunFolder(copy).parts("probes")[-1], copy / f"probes/{name}.parquet")
    one_message(cli("report", copy), 2, words)


def damaged(value):
    """It, with one member at any depth gone or of another type."""
    for key in value if isinstance(value, dict) else ():
        yield {name: inner for name, inner in value.items() if name != key}
        for other in ([1.5], *damaged(value[key])):
            yield value | {key: other}


@pytest.mark.parametrize("kind", ["run", "adapter", "detector", "study"])
def test_a_manifest_that_lacks_any_one_member(kind, tmp_path):
    folder = shutil.copytree(tiny.STORED / f"{kind}-1", tmp_path / kind)
    whole = interp.open_run(tiny.STORED / "run-1")
    use = {
        "run": lambda: header(interp.open_run(folder).manifest, whole.contexts[:1], whole.skipped[:0], []),
        "adapter": lambda: (repr(interp.Adapter(folder)), interp.Adapter(folder).questions),
        "detector": lambda: interp.detect(folder, "no such file"),
        "study": lambda: list(interp.open_study(folder).runs("eval")),
    }[kind]
    refused = 0
    for manifest in damaged(json.loads((folder / "manifest.json").read_text())):
        (folder / "manifest.json").write_text(json.dumps(manifest))
        try:
            use()
        except InterpError as error:
            refused += "manifest.json is damaged" in str(error)
    assert refused > 10
