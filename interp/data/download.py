"""Downloading a named data set. The file gets its name only once it is known to be whole."""

import hashlib
import os
from pathlib import Path

import httpx

from interp import progress
from interp.errors import InterpError, first_line
from interp.files import atomic

_TIMEOUT = httpx.Timeout(30, connect=4)


class _Unusable(Exception):
    pass


def download(name: str, url: str, sha256: str | None, path: Path) -> Path:
    try:
        if os.environ.get("HF_HUB_OFFLINE", "").lower() in ("1", "true", "yes", "on"):
            raise _Unusable("HF_HUB_OFFLINE is set")
        with atomic(path) as draft:
            _fetch(name, url, sha256, draft)
    except (httpx.HTTPError, _Unusable) as error:
        raise InterpError(
            f"Cannot download {name} ({first_line(error)}).\n"
            f"Get it from {url}\n"
            f"and save it as {path}, or as {path.name} in the folder that INTERP_DATA_DIR names.\n"
            "Or try --dataset demo, which needs no download."
        ) from error
    return path


def _fetch(name: str, url: str, sha256: str | None, draft: Path) -> None:
    # Identity encoding, so that the bytes counted and hashed are the file's own.
    headers = {"Accept-Encoding": "identity"}
    with httpx.stream("GET", url, headers=headers, follow_redirects=True, timeout=_TIMEOUT) as response:
        if response.status_code != 200:
            raise _Unusable(f"the server answered {response.status_code}")
        if "html" in response.headers.get("Content-Type", ""):
            raise _Unusable("the server sent a web page")
        size = int(response.headers.get("Content-Length", 0)) or None
        # httpx raises if a stated length or the last chunk does not arrive.
        if not (sha256 or size or response.headers.get("Transfer-Encoding") == "chunked"):
            raise _Unusable("the server gives no length, so a cut-off file could not be told from a whole one")
        received = hashlib.sha256()
        with draft.open("wb") as file, progress.task(f"Downloading {name}", size, in_bytes=True) as advance:
            for chunk in response.iter_raw():
                file.write(chunk)
                received.update(chunk)
                advance(len(chunk))
    if sha256 and received.hexdigest() != sha256:
        raise _Unusable("what arrived does not have the expected checksum")
