"""Generation on an OpenAI-compatible completions endpoint, such as vLLM's or llama.cpp's."""

import os
import ssl
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import cached_property
from itertools import islice
from typing import Any

import httpx
import tenacity

from interp.errors import InterpError, MachineError, first_line
from interp.generation import Completion, Decoding
from interp.prompts.tokens import Prompt

_KEY_VARIABLES = ("INTERP_API_KEY", "OPENAI_API_KEY")
_ATTEMPTS = 6
_FIRST_WAIT = 0.5
_LONGEST_WAIT = 60.0


class _TryAgain(Exception):
    def __init__(self, cause: str, retry_after: str = "") -> None:
        super().__init__(cause)
        self.retry_after = float(retry_after) if retry_after.isdecimal() else 0.0


def base_url(server: str) -> str:
    """`http://host:8000`, with or without `/v1` or `/v1/completions`."""
    with suppress(httpx.InvalidURL):
        url = httpx.URL(server)
        if url.userinfo or url.query:  # they would be stored in the manifest
            raise InterpError(f"--server takes no password or query. Put the key in {_KEY_VARIABLES[0]}.")
        if url.scheme in ("http", "https") and url.host:
            return server.rstrip("/").removesuffix("/completions").removesuffix("/v1") + "/v1"
    raise InterpError("--server must be an http or https address, such as http://localhost:8000.")


class ServedGenerator:
    def __init__(self, server: str, model_id: str, served_name: str | None, concurrency: int, timeout: float) -> None:
        self._url = base_url(server)
        self._model_id = model_id
        self._served_name = served_name
        self._concurrency = concurrency
        self._timeout = timeout
        self._key = next((key for name in _KEY_VARIABLES if (key := os.environ.get(name, "").strip())), "")

    @cached_property
    def model_name(self) -> str:
        """What the server calls the model: --server-model, else the only one that it lists, else `model_id`."""
        if self._served_name:
            return self._served_name
        listed = []
        with suppress(httpx.HTTPError, ValueError, LookupError, TypeError), self._client() as client:
            listed = [str(entry["id"]) for entry in client.get(f"{self._url}/models").json()["data"]]
        if len(listed) > 1 and self._model_id not in listed:
            raise InterpError(f"{self._url} serves {', '.join(listed[:9])}. Choose one with --server-model.")
        return listed[0] if len(listed) == 1 else self._model_id

    def generate(self, prompts: Sequence[Prompt], decoding: Decoding) -> Iterator[dict[int, Completion]]:
        """After a failure nothing new is sent, but the answers already on their way are still yielded."""
        body = self._body(decoding)
        waiting = enumerate(prompts)
        giving_up = threading.Event()
        running: dict[Future[Completion], int] = {}
        failure: BaseException | None = None
        pool = ThreadPoolExecutor(self._concurrency)
        with self._client() as client:
            try:
                while True:
                    for index, prompt in islice(waiting, 0 if failure else self._concurrency - len(running)):
                        running[pool.submit(self._complete, client, body | {"prompt": prompt.ids}, giving_up)] = index
                    if not running:
                        break
                    done = {future: running.pop(future) for future in wait(running, return_when=FIRST_COMPLETED).done}
                    if failure := failure or next(filter(None, map(Future.exception, done)), None):
                        giving_up.set()
                    yield {index: future.result() for future, index in done.items() if not future.exception()}
            finally:
                giving_up.set()
                pool.shutdown(wait=False, cancel_futures=True)
        if failure:
            raise failure

    @cached_property
    def _certificates(self) -> ssl.SSLContext:
        """Read once: each client would read them again."""
        return httpx.create_ssl_context()

    def _client(self) -> httpx.Client:
        return httpx.Client(
            verify=self._certificates,
            headers={"Authorization": f"Bearer {self._key}"} if self._key else {},
            timeout=httpx.Timeout(self._timeout, connect=min(10, self._timeout)),
            limits=httpx.Limits(max_connections=self._concurrency),
        )

    def _body(self, decoding: Decoding) -> dict[str, Any]:
        """Whatever is left out takes the server's default, which may be to sample."""
        return {
            "model": self.model_name,
            "max_tokens": decoding.max_new_tokens,
            "temperature": 0,
            "top_p": 1,
            "frequency_penalty": 0,
            "presence_penalty": 0,
            "repetition_penalty": decoding.repetition_penalty,  # vLLM's name
            "repeat_penalty": decoding.repetition_penalty,  # llama.cpp's
            "stop": decoding.stop_strings,
            "stop_token_ids": decoding.end_ids,
        }

    def _complete(self, client: httpx.Client, body: dict[str, Any], giving_up: threading.Event) -> Completion:
        growing = tenacity.wait_exponential(_FIRST_WAIT) + tenacity.wait_random(0, _FIRST_WAIT)

        def pause(state: Any) -> float:
            return min(_LONGEST_WAIT, max(growing(state), state.outcome.exception().retry_after))

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(_TryAgain),
            stop=tenacity.stop_after_attempt(_ATTEMPTS) | tenacity.stop_when_event_set(giving_up),
            wait=pause,
            sleep=tenacity.sleep_using_event(giving_up),
            reraise=True,
        )
        try:
            return retrying(self._post, client, body)
        except _TryAgain as error:
            raise MachineError(
                f"{self._url} failed {_ATTEMPTS} times ({error}). Finished work is kept. Check the server, or "
                "lower --concurrency or raise --timeout, then run the same command again."
            ) from error

    def _post(self, client: httpx.Client, body: dict[str, Any]) -> Completion:
        try:
            response = client.post(f"{self._url}/completions", json=body)
        except httpx.HTTPError as error:
            raise _TryAgain(self._without_key(first_line(error))) from None
        said = self._without_key(" ".join(response.text.split()))[:300]
        if response.status_code in (408, 429) or response.is_server_error:
            raise _TryAgain(f"{response.status_code} {said}".strip(), response.headers.get("Retry-After", ""))
        if not response.is_success:
            remedy = "Check that it serves --model at this address, with a context long enough for the prompts"
            if response.status_code in (401, 403):
                remedy = f"Put its key in {_KEY_VARIABLES[0]}"
            raise InterpError(f"{self._url} refused a request ({response.status_code} {said}). {remedy}.")
        try:
            choice = response.json()["choices"][0]
            text = choice["text"].strip()
            reason = choice["finish_reason"]
        except (ValueError, LookupError, TypeError, AttributeError):
            raise InterpError(
                f"{self._url} sent no completion ({said}). Give --server an OpenAI-compatible endpoint."
            ) from None
        if reason not in ("stop", "length"):  # vLLM's "abort" and "error" leave half an answer
            raise _TryAgain(f"it ended a completion with the reason {reason!r}")
        return Completion(text, reason)

    def _without_key(self, text: str) -> str:
        return text.replace(self._key, "[key]") if self._key else text
