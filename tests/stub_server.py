"""A completions endpoint on loopback, whose answers a test decides."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.keys.add(self.headers["Authorization"])
        self._send(200, {"data": [{"id": one} if isinstance(one, str) else one for one in self.server.models]})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.keys.add(self.headers["Authorization"])
        if self.path == "/tokenize":
            tokenizer = self.server.tokenizer
            self._send(*(200, {"tokens": tokenizer.encode(body["prompt"])}) if tokenizer else (404, {}))
            return
        self.server.requests.append(body | {"authorization": self.headers["Authorization"], "path": self.path})
        answer = self.server.answer(body)
        if isinstance(answer, str):
            answer = answer, "stop"
        if answer and isinstance(answer[0], str):
            answer = 200, {"choices": [{"text": answer[0], "finish_reason": answer[1]}]}
        if answer:  # else hang up
            self._send(*answer)

    def _send(self, status, content, headers=()):
        encoded = json.dumps(content).encode()
        with suppress(OSError):  # the client may have timed out
            self.send_response(status)
            for name, value in (("Content-Length", str(len(encoded))), *headers):
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(encoded)

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 512


@contextmanager
def serving(answer, models=("stub",), tokenizer=None):
    """`answer` takes a request's body. It gives a text, `(text, why)`, `(status, content[, headers])` or None.

    `models` are names, or whole entries of `/v1/models`. With a `tokenizer`, it has vLLM's `/tokenize`.
    """
    with _Server(("127.0.0.1", 0), _Handler) as server:
        server.answer, server.models, server.requests = answer, models, []
        server.tokenizer, server.keys = tokenizer, set()
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
