"""Holding a folder against other processes."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from interp.core.errors import InterpError
from interp.core.files import storage_error

_LOCK = ".lock"


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Make the folder and hold it. If it is new and nothing is written into it, nothing is left behind."""
    existed = folder.exists()
    lock = filelock.FileLock(folder / _LOCK)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise InterpError(
            f"Another process is writing to {folder}. Wait for it to end, or use another --out."
        ) from None
    except OSError as error:
        raise storage_error(folder, error) from error
    try:
        yield
    finally:
        with suppress(OSError):
            (folder / _LOCK).unlink()
        lock.release()
        if not existed:
            with suppress(OSError):  # it is not empty
                folder.rmdir()
