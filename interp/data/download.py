"""Downloading a named data set. The file gets its name only once it is known to be whole."""

from pathlib import Path
from typing import Any

import pooch
from huggingface_hub import is_offline_mode

from interp.core import progress
from interp.core.errors import InterpError, first_line

_TIMEOUT = (4, 30)  # seconds to connect, and between two pieces


def download(name: str, url: str, sha256: str | None, path: Path) -> Path:
    def refuse_the_unusable(response: Any, **_: Any) -> None:
        if response.status_code != 200:  # a redirection is followed, and pooch reports an error
            return
        if "html" in response.headers.get("Content-Type", ""):
            raise ValueError("the server sent a web page")
        if not (sha256 or "Content-Length" in response.headers or "Transfer-Encoding" in response.headers):
            raise ValueError("the server gives no length, so a cut-off file could not be told from a whole one")

    downloader = pooch.HTTPDownloader(
        progressbar=progress.is_shown(),
        chunk_size=2**16,
        timeout=_TIMEOUT,
        headers={"Accept-Encoding": "identity"},  # so that the bytes hashed are the file's own
        hooks={"response": refuse_the_unusable},
    )
    try:
        if is_offline_mode():
            raise ValueError("HF_HUB_OFFLINE is set")
        return Path(pooch.retrieve(url, sha256, fname=path.name, path=path.parent, downloader=downloader))
    except (OSError, ValueError) as error:
        raise InterpError(
            f"Cannot download {name} ({first_line(error)}).\n"
            f"Get it from {url}\n"
            f"and save it as {path}, or as {path.name} in the folder that INTERP_DATA_DIR names.\n"
            "Or try --dataset demo, which needs no download."
        ) from error
