"""Progress on standard error: a live bar on a terminal, a line now and then in a log or a notebook."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from tqdm import tqdm

from interp.core.text import printable

Advance = Callable[[int], object]

_SECONDS_BETWEEN_LINES = 20
_shown = ContextVar("shown", default=True)


@contextmanager
def showing(shown: bool) -> Iterator[None]:
    token = _shown.set(shown)
    try:
        yield
    finally:
        _shown.reset(token)


def is_shown() -> bool:
    return _shown.get()


def say(message: str) -> None:
    if is_shown():
        tqdm.write(printable(message), file=sys.stderr)


class _Lines(tqdm):  # type: ignore[misc]
    """Whole lines, since a log cannot be written over."""

    def display(self, msg: str | None = None, pos: int | None = None) -> None:
        if msg is None:
            print(self, file=sys.stderr, flush=True)


@contextmanager
def task(label: str, total: int | None) -> Iterator[Advance]:
    """Yield a function to call with each amount of work done."""
    options = {"desc": printable(label), "total": total, "disable": not is_shown(), "leave": False, "smoothing": 0}
    if sys.stderr.isatty():
        bar = tqdm(**options)
    else:
        line = "{desc}: {n:,}/{total:,}, {remaining} left" if total else "{desc}: {n:,}"
        bar = _Lines(**options, bar_format=line, mininterval=_SECONDS_BETWEEN_LINES, miniters=1)
    with bar:
        yield bar.update


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """Without transformers' own bars and reports while loading; the bars of downloads stay."""
    from transformers.utils import logging

    verbosity = logging.get_verbosity()
    hook = logging.set_tqdm_hook(lambda bar, args, options: bar(*args, **{**options, "disable": True}))
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        logging.set_tqdm_hook(hook)
