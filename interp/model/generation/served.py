"""Generation on an OpenAI-compatible completions endpoint, such as vLLM's or llama.cpp's."""

import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial
from queue import Empty, SimpleQueue
from typing import Any

import httpx

from interp.core.errors import InterpError
from interp.core.scoring.thinking import is_thinking_token
from interp.data.prompts.tokens import Prompt
from interp.model.generation import TOO_LONG_FOR_THE_SERVER, Completion, Decoding
from interp.model.generation.connection import Connection, TryAgain, most_connections
from interp.model.generation.served_model import ServedModel, ask_for_model

_TOO_LONG = re.compile(r"(?i)maximum (context|model) length|exceed_context_size|context.length.exceeded|max_model_len")

# A prompt's index with its completion; or a sender's last word, which is its error or None.
_Arrival = tuple[int, Completion] | Exception | None


class ServedGenerator:
    def __init__(
        self,
        server: str,
        model_id: str,
        served_name: str | None,
        concurrency: int | None,
        timeout: float,
        special_tokens: Sequence[str] = (),
    ) -> None:
        """`special_tokens` are the tokenizer's. A server drops them, and with them the tags around any thinking."""
        self._thinking_tokens = [token for token in special_tokens if is_thinking_token(token)]
        self._unwritten_tokens = [token for token in special_tokens if not is_thinking_token(token)]
        self.connection = Connection(server, timeout)
        self._model_id = model_id
        self._served_name = served_name
        self._concurrency = concurrency

    @cached_property
    def model(self) -> ServedModel:
        return ask_for_model(self.connection, self._model_id, self._served_name)

    def generate(self, prompts: Sequence[Prompt], decoding: Decoding) -> Iterator[dict[int, Completion]]:
        """After a failure nothing new is sent, but the answers already on their way are still yielded.

        Each sender takes its next prompt at once, so the server stays full while the caller stores rows.
        """
        senders = min(len(prompts), self._concurrency or self.model.requests_to_fill_it, most_connections())
        body = self._body(decoding)
        waiting: SimpleQueue[tuple[int, dict[str, Any]]] = SimpleQueue()
        for index, prompt in enumerate(prompts):
            waiting.put((index, body | _of_the_prompt(prompt, decoding)))
        arrivals: SimpleQueue[_Arrival] = SimpleQueue()
        giving_up = threading.Event()
        failures = []
        with self.connection.client(senders) as client:
            try:
                for _ in range(senders):
                    # Not a pool, whose threads Python waits for at exit: Ctrl-C must end a run whose server hangs.
                    arguments = client, waiting, arrivals, giving_up
                    threading.Thread(target=self._send_all, args=arguments, daemon=True).start()
                while senders:
                    arrival = arrivals.get()
                    if isinstance(arrival, tuple):
                        yield dict([arrival])
                        continue
                    senders -= 1
                    if arrival:
                        failures.append(arrival)
            finally:
                giving_up.set()
        if failures:
            raise failures[0]

    def _send_all(
        self,
        client: httpx.Client,
        waiting: SimpleQueue[tuple[int, dict[str, Any]]],
        arrivals: SimpleQueue[_Arrival],
        giving_up: threading.Event,
    ) -> None:
        try:
            with suppress(Empty):
                while not giving_up.is_set():
                    index, request = waiting.get_nowait()
                    completion = self.connection.persistently(partial(self._complete, client, request), giving_up)
                    arrivals.put((index, completion))
        except Exception as error:  # it is raised in the caller's thread
            arrivals.put(error)
            giving_up.set()
        else:
            arrivals.put(None)

    def _body(self, decoding: Decoding) -> dict[str, Any]:
        """Whatever is left out takes the server's default, which may be to sample."""
        body = {
            "model": self.model.name,
            "max_tokens": decoding.max_new_tokens,
            "temperature": decoding.temperature,
            "top_p": decoding.top_p,
            "frequency_penalty": 0,
            "presence_penalty": 0,
            "repetition_penalty": decoding.repetition_penalty,  # vLLM's name
            "repeat_penalty": decoding.repetition_penalty,  # llama.cpp's
            "stop": decoding.stop_strings,
            "stop_token_ids": decoding.end_ids,
        }
        if decoding.temperature:  # llama.cpp would also cut the tail in other ways, and before the temperature
            body |= {"top_k": -1, "min_p": 0, "samplers": ["penalties", "temperature", "top_p"]}
        if self._thinking_tokens:
            body["skip_special_tokens"] = False  # vLLM's way
            body["preserved_tokens"] = self._thinking_tokens  # llama.cpp's
        return body

    def _complete(self, client: httpx.Client, body: dict[str, Any]) -> Completion:
        connection = self.connection
        response = connection.send(client, f"{connection.url}/completions", body)
        if response.status_code in (400, 413, 422) and _TOO_LONG.search(response.text):
            needed = len(body["prompt"]) + body["max_tokens"]
            return Completion(f"{needed:,} tokens with the response, which the server refused", TOO_LONG_FOR_THE_SERVER)
        if not response.is_success:
            raise self._refusal(client, body, response)
        try:
            choice = response.json()["choices"][0]
            text = choice["text"].strip()
            reason = choice["finish_reason"]
        except (ValueError, LookupError, TypeError, AttributeError):
            raise InterpError(
                f"{connection.url} sent no completion ({connection.said(response)}). "
                "Give --server an OpenAI-compatible endpoint."
            ) from None
        if reason not in ("stop", "length"):  # vLLM's "abort" and "error" leave half an answer
            raise TryAgain(f"it ended a completion with the reason {reason!r}")
        for token in self._unwritten_tokens if self._thinking_tokens else ():
            text = text.replace(token, "")
        return Completion(text.strip(), reason)

    def _refusal(self, client: httpx.Client, body: dict[str, Any], response: httpx.Response) -> InterpError:
        """Servers word it in many ways that they want text. The same request with a text tells."""
        connection = self.connection
        said = connection.said(response)
        as_text = body | {"prompt": "Hello", "max_tokens": 1}
        with suppress(TryAgain):
            is_about_the_request = response.status_code in (400, 422)
            if is_about_the_request and connection.send(client, f"{connection.url}/completions", as_text).is_success:
                return InterpError(
                    f"{connection.url} takes text but no token ids ({said}), as Ollama and TGI do. interp sends ids, "
                    "so that the prompt is exactly the one that it probes. Serve the model with vLLM or llama-server."
                )
        return InterpError(
            f"{connection.url} refused a request ({said}). Check that it serves --model at this address, "
            "and that it takes token ids, as vLLM and llama-server do."
        )


def _of_the_prompt(prompt: Prompt, decoding: Decoding) -> dict[str, Any]:
    own: dict[str, Any] = {"prompt": prompt.ids}
    if decoding.repetition_penalty != 1:  # llama.cpp would penalise only the last 64 tokens, and the others take all
        own["repeat_last_n"] = len(prompt.ids) + decoding.max_new_tokens
    if decoding.temperature:
        own["seed"] = int(decoding.seed_of(prompt), 16) % 2**31
    return own
