"""Talking to an OpenAI-compatible server: its address, its key, and trying again."""

import os
import ssl
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any, TypeVar

import httpx
import tenacity

from interp.core.errors import InterpError, MachineError, first_line

Result = TypeVar("Result")

_KEY_VARIABLE = "INTERP_API_KEY"
_OPENAI = "https://api.openai.com"
_ATTEMPTS = 6
_FIRST_WAIT = 0.5
_LONGEST_WAIT = 60.0


class TryAgain(Exception):
    """A fault that may pass."""

    def __init__(self, cause: str, retry_after: str = "") -> None:
        super().__init__(cause)
        self.retry_after = float(retry_after) if retry_after.isdecimal() else 0.0


def most_connections() -> int:
    """Each is an open file, and macOS allows a process 256. Half of those are left for all else."""
    if sys.platform == "win32":
        return sys.maxsize
    import resource

    limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return sys.maxsize if limit == resource.RLIM_INFINITY else max(1, limit // 2)


def base_url(server: str) -> str:
    """`http://host:8000`, with or without `/v1` or `/v1/completions`."""
    with suppress(httpx.InvalidURL):
        url = httpx.URL(server)
        if url.userinfo or url.query:  # they would be stored in the manifest
            raise InterpError(f"--server takes no password or query. Put the key in {_KEY_VARIABLE}.")
        if url.scheme in ("http", "https") and url.host:
            return server.rstrip("/").removesuffix("/completions").removesuffix("/v1") + "/v1"
    raise InterpError("--server must be an http or https address, such as http://localhost:8000.")


def key_for(url: str) -> str:
    """INTERP_API_KEY; or else OPENAI_API_KEY, but only for the server that OpenAI's own client would send it to."""
    if key := os.environ.get(_KEY_VARIABLE, "").strip():
        return key
    with suppress(httpx.InvalidURL):
        if _origin(url) == _origin(os.environ.get("OPENAI_BASE_URL") or _OPENAI):
            return os.environ.get("OPENAI_API_KEY", "").strip()
    return ""


def _origin(address: str) -> tuple[str, str, int | None]:
    url = httpx.URL(address)
    return url.scheme, url.host, url.port


class Connection:
    def __init__(self, server: str, timeout: float) -> None:
        self.url = base_url(server)
        self.root = self.url.removesuffix("/v1")  # vLLM and llama-server have their own endpoints here
        self._timeout = timeout
        self._key = key_for(self.url)

    def client(self, connections: int = 1) -> httpx.Client:
        return httpx.Client(
            verify=self._certificates,
            headers={"Authorization": f"Bearer {self._key}"} if self._key else {},
            timeout=httpx.Timeout(self._timeout, connect=min(10, self._timeout)),
            limits=httpx.Limits(max_connections=connections),
        )

    def send(self, client: httpx.Client, url: str, body: dict[str, Any] | None = None) -> httpx.Response:
        """One POST, or without a body one GET. Raises `TryAgain` where the server may yet answer."""
        try:
            response = client.get(url) if body is None else client.post(url, json=body)
        except httpx.HTTPError as error:
            raise TryAgain(self._without_key(first_line(error))) from None
        if response.status_code in (408, 429) or (response.is_server_error and response.status_code != 501):
            raise TryAgain(self.said(response), response.headers.get("Retry-After", ""))
        if response.status_code in (401, 403):
            raise InterpError(f"{self.url} refused a request ({self.said(response)}). Put its key in {_KEY_VARIABLE}.")
        return response

    def persistently(self, attempt: Callable[[], Result], giving_up: threading.Event | None = None) -> Result:
        """Call `attempt` until it raises no `TryAgain`, with growing pauses."""
        giving_up = giving_up or threading.Event()
        growing = tenacity.wait_exponential(_FIRST_WAIT) + tenacity.wait_random(0, _FIRST_WAIT)

        def pause(state: Any) -> float:
            return min(_LONGEST_WAIT, max(growing(state), state.outcome.exception().retry_after))

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(TryAgain),
            stop=tenacity.stop_after_attempt(_ATTEMPTS) | tenacity.stop_when_event_set(giving_up),
            wait=pause,
            sleep=tenacity.sleep_using_event(giving_up),
            reraise=True,
        )
        try:
            return retrying(attempt)
        except TryAgain as error:
            raise MachineError(
                f"{self.url} failed {_ATTEMPTS} times ({error}). Finished work is kept. Check the server, or "
                "lower --concurrency or raise --timeout, then run the same command again."
            ) from error

    def said(self, response: httpx.Response) -> str:
        """Its status and the start of its text, fit to quote."""
        return f"{response.status_code} {self._without_key(' '.join(response.text.split()))[:300]}".strip()

    @cached_property
    def _certificates(self) -> ssl.SSLContext:
        """Read once: each client would read them again."""
        return httpx.create_ssl_context()

    def _without_key(self, text: str) -> str:
        return text.replace(self._key, "[key]") if self._key else text
