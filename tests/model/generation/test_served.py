import shutil
import signal
import subprocess
import sys
import threading
import time

import pandas as pd
import pytest

import interp
from interp import InterpError
from interp.core.errors import MachineError
from interp.data.prompts.tokens import Prompt
from interp.model.generation import Decoding, connection, served
from tests.stub_server import serving

pytestmark = pytest.mark.usefixtures("bare_pages")


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr(connection, "_FIRST_WAIT", 0.001)
    for name in ("INTERP_API_KEY", "OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)


def texts(server, count=1, concurrency=4, timeout=10, name=None):
    generator = served.ServedGenerator(server.url, "org/model", name, concurrency, timeout)
    arrivals = generator.generate([Prompt((index, 5)) for index in range(count)], Decoding(9, (1, 3)))
    return {index: done.text for arrived in arrivals for index, done in arrived.items()}


def in_turn(*answers):
    waiting = list(answers)
    return lambda _: waiting.pop(0) if len(waiting) > 1 else waiting[0]


def test_requests_are_greedy_token_ids():
    with serving(lambda body: f" {body['prompt'][0]} ") as server:
        assert texts(server, 9) == {index: str(index) for index in range(9)}
    expected = {
        "path": "/v1/completions",
        "model": "stub",
        "temperature": 0,
        "max_tokens": 9,
        "repetition_penalty": 1,
        "authorization": None,
    }
    assert all(expected.items() <= request.items() for request in server.requests)


def test_concurrency_is_used_and_bounded():
    together, running, peaks = threading.Barrier(3, timeout=10), [], []

    def answer(_):
        running.append(1)
        together.wait()
        time.sleep(0.02)
        peaks.append(len(running))
        running.pop()
        return "ok"

    with serving(answer) as server:
        texts(server, 9, concurrency=3)
    assert max(peaks) == 3


@pytest.mark.parametrize(
    "fault", [(429, {}), (500, {}), (503, {}), None, (200, {"choices": [{"text": "ha", "finish_reason": "abort"}]})]
)
def test_passing_faults_are_retried(fault):
    with serving(in_turn(fault, fault, "ok")) as server:
        assert texts(server) == {0: "ok"}
    assert len(server.requests) == 3


def test_waits_grow_and_heed_retry_after(monkeypatch):
    waits = []
    monkeypatch.setattr(connection.tenacity, "sleep_using_event", lambda _: waits.append)
    with serving(in_turn((503, {}), (503, {}), (503, {}), (429, {}, [("Retry-After", "7")]), "ok")) as server:
        texts(server)
    assert waits == sorted(set(waits))
    assert waits[-1] == 7


@pytest.mark.parametrize(
    ("answer", "requests", "message"),
    [
        ((404, {"error": "no such model"}), 1, "404.*no such model"),
        ((400, {"error": "bad stop"}), 2, "refused a request .400.*bad stop"),
        ((401, {}), 1, "INTERP_API_KEY"),
        ((200, {"other": 1}), 1, "sent no completion"),
        ((503, {}), 6, "failed 6 times"),
    ],
)
def test_lasting_faults_end_in_one_message(answer, requests, message):
    with serving(lambda _: answer) as server, pytest.raises(InterpError, match=message) as raised:
        texts(server, 5, concurrency=1)
    assert len(server.requests) == requests
    assert isinstance(raised.value, MachineError) == (answer[0] == 503)


def test_a_server_that_hangs_times_out():
    with serving(lambda _: time.sleep(0.5)) as server, pytest.raises(InterpError, match=r"timed out.*--timeout"):
        texts(server, timeout=0.05, name="stub")


def test_one_of_several_served_models_must_be_chosen():
    with serving(lambda body: body["model"], models=("a", "b")) as server:
        assert texts(server, name="b") == {0: "b"}
        with pytest.raises(InterpError, match="--server-model"):
            texts(server)


@pytest.mark.parametrize("url", ["localhost:8000", "ftp://127.0.0.1", "http://me:secret@127.0.0.1"])
def test_a_bad_address(url):
    with pytest.raises(InterpError, match="--server") as raised:
        connection.base_url(url)
    assert "secret" not in str(raised.value)


def test_the_key_is_sent_but_never_stored_or_shown(cli, model_folder, tmp_path, monkeypatch):
    monkeypatch.setenv("INTERP_API_KEY", "sk-secret")
    with serving(in_turn("ok", "ok", (403, {"error": "bad key sk-secret"}))) as server:
        done = cli("eval", "--model", model_folder, "--server", server.url + "/v1/", "--concurrency", 1, "--out", "run")
    assert server.requests[0]["authorization"] == "Bearer sk-secret"
    assert (done.returncode, "sk-secret" in done.stderr + done.stdout) == (2, False)
    assert not any(b"sk-secret" in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())


def test_a_server_that_dies_midway_is_never_asked_the_same_twice_and_needs_no_weights(model_folder, tmp_path):
    folder = shutil.copytree(model_folder, tmp_path / "model", ignore=shutil.ignore_patterns("*.safetensors"))
    settings = {"model": folder, "method": "ideal-rag", "limit": 3, "out": tmp_path / "run", "progress": False}
    answered = []

    def answer(body, last=20):
        if len(answered) >= last:
            return None
        answered.append(tuple(body["prompt"]))
        return f"Text {hash(tuple(body['prompt']))}."

    with serving(answer) as server, pytest.raises(InterpError, match="Finished work is kept"):
        interp.evaluate(server=server.url, **settings)
    assert sum(len(pd.read_parquet(tmp_path / "run" / table)) for table in ("banks", "responses")) == len(answered)
    with serving(lambda body: answer(body, 999)) as server:
        run = interp.evaluate(server=server.url, **settings)
    assert len(answered) == len(set(answered)) == len(run.banks) + len(run.responses)
    assert run.manifest["generation"] == {"decoding": "greedy", "served_model": "stub"}
    assert not run.unfinished()
    with serving(answer, models=["another"]) as server, pytest.raises(InterpError, match="the served model stub"):
        interp.evaluate(server=server.url, **settings | {"limit": 4})


@pytest.mark.parametrize(
    ("base", "is_sent"), [(None, False), ("http://127.0.0.1:1/v1", False), ("::", False), ("{url}/v1", True)]
)
def test_openais_key_goes_only_to_the_server_that_it_is_named_for(monkeypatch, base, is_sent):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-openai")
    with serving(lambda _: "ok") as server:
        if base:
            monkeypatch.setenv("OPENAI_BASE_URL", base.format(url=server.url))
        texts(server)
    assert server.keys == {"Bearer sk-openai" if is_sent else None}


def test_the_server_stays_full_while_the_caller_is_busy():
    all_answered = threading.Event()

    def answer(_):
        if len(server.requests) == 20:
            all_answered.set()
        return "ok"

    with serving(answer) as server:
        generator = served.ServedGenerator(server.url, "stub", None, 2, 10)
        arrivals = generator.generate([Prompt((index,)) for index in range(20)], Decoding(1, ()))
        first = next(arrivals)
        assert all_answered.wait(30)
        assert len(first) + sum(map(len, arrivals)) == 20


def test_vllm_gets_more_requests_at_once_than_an_unknown_server():
    together = threading.Barrier(40, timeout=30)
    with serving(lambda _: str(together.wait()), [{"id": "stub", "owned_by": "vllm"}]) as server:
        assert len(set(texts(server, 40, concurrency=None, timeout=60).values())) == 40


def test_it_opens_no_more_connections_than_the_system_has_files_for(monkeypatch):
    resource = pytest.importorskip("resource")
    monkeypatch.setattr(resource, "getrlimit", lambda _: (12, 4096))

    def answer(_):
        busiest.append(sum(thread.name.endswith("(_send_all)") for thread in threading.enumerate()))
        return "ok"

    busiest = []
    with serving(answer, [{"id": "stub", "owned_by": "vllm"}]) as server:
        assert len(texts(server, 40, concurrency=None)) == 40
    assert max(busiest) == 6


def test_a_served_run_writes_few_files(model, tmp_path, monkeypatch):
    monkeypatch.setattr("interp.runs.folder.SECONDS_BETWEEN_PARTS", 60)
    with serving(lambda _: "ok") as server:
        run = interp.evaluate("demo", model, server=server.url, limit=40, out=tmp_path, progress=False)
    assert len(run.responses) > 100
    assert len(list(tmp_path.glob("responses/*.parquet"))) <= 3


@pytest.mark.slow
def test_ctrl_c_ends_a_run_whose_server_hangs_and_keeps_what_arrived(model_folder, tmp_path):
    hanging, released = threading.Event(), threading.Event()

    def answer(_):
        if len(server.requests) <= 3:
            return "ok"
        hanging.set()
        released.wait(300)

    with serving(answer) as server:
        flags = ["--model", model_folder, "--server", server.url, "--concurrency", "1", "--out", tmp_path]
        with subprocess.Popen(
            [sys.executable, "-m", "interp", "eval", *flags],
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits it ignored
        ) as process:
            try:
                assert hanging.wait(200)
                time.sleep(1)
                process.send_signal(signal.SIGINT)
                _, said = process.communicate(timeout=60)
            finally:
                released.set()
                process.kill()
    assert (process.returncode, "Interrupted" in said, "Traceback" in said) == (1, True, False)
    assert len(pd.read_parquet(tmp_path / "responses")) == 3
