"""Writing files so that a crash leaves none half-written, and knowing them by their content."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

from interp.core.errors import StorageError, first_line

UNFINISHED = ".unfinished-"  # Parquet readers pass over names that start with a dot
_WORTH_REMEMBERING = 256 * 2**20


def cache_folder() -> Path:
    return Path(os.environ.get("INTERP_CACHE_DIR") or platformdirs.user_cache_dir("interp")).expanduser()


def storage_error(path: Path, error: Exception) -> StorageError:
    return StorageError(
        f"Cannot write {path}: {getattr(error, 'strerror', None) or first_line(error)}. Finished work is kept. "
        "Free some space or make the folder writable, then run the same command again."
    )


def sync(path: Path) -> None:
    """Wait until a file, or every file in a folder, is on the disk."""
    for file in path.rglob("*") if path.is_dir() else [path]:
        if file.is_file():
            with file.open("r+b") as written:
                os.fsync(written.fileno())


@contextmanager
def atomic(path: Path, *, keep_suffix: bool = False) -> Iterator[Path]:
    """Yield a place to build a file or folder, which takes the name `path` only once it is whole."""
    suffix = path.suffix if keep_suffix else ""
    draft = path.with_name(f"{UNFINISHED}{uuid.uuid4().hex}{suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        sync(draft)
        if not (draft.is_dir() and path.is_dir()):  # else another process built the same folder first
            draft.replace(path)
    except OSError as error:
        raise storage_error(path, error) from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)
        with suppress(OSError):
            draft.unlink()


def write_text(path: Path, text: str) -> None:
    with atomic(path) as draft:
        draft.write_text(text, encoding="utf-8")


def digest(value: object) -> str:
    """The SHA-256 of anything that JSON can hold; the same on every machine."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def file_stamp(path: Path) -> str:
    """A value that changes whenever the file is written."""
    status = path.stat()
    return digest([str(path.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns])


def file_digest(path: Path) -> str:
    """A file's SHA-256. That of a large file is remembered for as long as the file is untouched."""
    memo = cache_folder() / "digests" / file_stamp(path)
    large = path.stat().st_size >= _WORTH_REMEMBERING
    if large and memo.is_file():
        return memo.read_text()
    with path.open("rb") as file:
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    if large:
        with suppress(StorageError):
            write_text(memo, sha256)
    return sha256
