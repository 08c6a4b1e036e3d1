import hashlib
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import interp
from interp import InterpError
from interp.data import named
from tests import tiny

BODY = b'{"question": "q", "answers": ["a"], "ctxs": ["a"]}\n' * 50


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        self.send_response(404 if self.path == "/absent" else 200)
        if self.path != "/no-length":
            self.send_header("Content-Length", str(len(BODY)))
        self.end_headers()
        self.wfile.write({"/cut": BODY[:520], "/no-length": BODY[:520], "/other": BODY.upper()}.get(self.path, BODY))

    def log_message(self, *_):
        pass


@pytest.fixture
def serve(monkeypatch, tmp_path):
    monkeypatch.setenv("INTERP_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.requests = 0
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

    def serve(path, checksum=True):
        sha256 = hashlib.sha256(BODY).hexdigest() if checksum else None
        url = f"http://127.0.0.1:{server.server_port}{path}"
        monkeypatch.setitem(named.DATASETS, "nq", replace(named.DATASETS["nq"], url=url, sha256=sha256))
        return server

    yield serve
    server.shutdown()
    server.server_close()


def test_the_data_folder_then_the_cache_then_a_download(serve, monkeypatch, tmp_path):
    server = serve("/whole")
    assert named.locate("nq").read_bytes() == named.locate("nq").read_bytes() == BODY
    assert server.requests == 1
    monkeypatch.setenv("INTERP_DATA_DIR", str(tmp_path))
    for name in ("nq.csv", "nq-retrieved.jsonl"):
        (tmp_path / name).touch()
    assert named.locate("nq") == tmp_path / "nq.csv"
    (tmp_path / "nq.json").touch()
    with pytest.raises(InterpError, match="Several files"):
        named.locate("nq")


def test_a_damaged_cached_file_is_fetched_again(serve):
    serve("/whole")
    named.locate("nq").write_bytes(BODY[:52])
    assert named.locate("nq").read_bytes() == BODY


@pytest.mark.parametrize(
    ("path", "checksum"), [("/cut", True), ("/cut", False), ("/no-length", False), ("/other", True), ("/absent", False)]
)
def test_a_failed_download_leaves_nothing(serve, tmp_path, path, checksum):
    serve(path, checksum)
    with pytest.raises(InterpError, match="Cannot download nq"):
        named.locate("nq")
    assert not [file for file in (tmp_path / "cache").rglob("*") if file.is_file()]


def test_offline_the_message_gives_the_address_the_place_and_the_demo(serve):
    server = serve("/whole")
    server.shutdown()
    server.server_close()
    with pytest.raises(InterpError) as raised:
        named.locate("nq")
    for part in (named.DATASETS["nq"].url, str(named.cached_path("nq")), "INTERP_DATA_DIR", "--dataset demo"):
        assert part in str(raised.value)


def test_demo_is_what_it_claims():
    table = interp.contexts("demo", limit="all", condition="clean,counter-all,control").set_index(
        ["condition", "example_id"]
    )
    assert len(tiny.DEMO) == 80
    assert len(table.loc["counter-all"]) == 80
    for row in tiny.DEMO:
        clean = table.loc[("clean", row["id"])]
        assert clean["substitute"] == row["substitute"]
        assert clean["gold"] == row["answers"][0]
        assert len(clean["passages"]) == 5
        assert 1 <= sum(passage["role"] == "supporting" for passage in clean["passages"]) <= 3
        assert not len(table.loc[("counter-all", row["id"]), "flags"])
