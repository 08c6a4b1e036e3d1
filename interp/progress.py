"""Progress on standard error: a live bar on a terminal, a line now and then in a log or a notebook."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta

from rich import progress as bars
from rich.console import Console

from interp.text import printable

Advance = Callable[[int], None]

_SECONDS_BETWEEN_LINES = 20
_shown = ContextVar("shown", default=True)


@contextmanager
def showing(shown: bool) -> Iterator[None]:
    token = _shown.set(shown)
    try:
        yield
    finally:
        _shown.reset(token)


def _console() -> Console:
    return Console(stderr=True, force_jupyter=False, markup=False, highlight=False, emoji=False)


def say(message: str) -> None:
    if _shown.get():
        _console().print(printable(message), style="dim", soft_wrap=True)


@contextmanager
def task(label: str, total: int | None, *, in_bytes: bool = False) -> Iterator[Advance]:
    """Yield a function to call with each amount of work done."""
    console = _console()
    if not (_shown.get() and console.is_terminal):
        yield _line_reporter(label, total)
        return
    with bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.DownloadColumn() if in_bytes else bars.MofNCompleteColumn(),
        bars.TimeRemainingColumn(),
        bars.TextColumn("left"),
        console=console,
        transient=True,
        redirect_stdout=False,
        speed_estimate_period=600,
        refresh_per_second=2,
    ) as display:
        bar = display.add_task(printable(label), total=total)
        yield lambda amount: display.advance(bar, amount)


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


def _line_reporter(label: str, total: int | None) -> Advance:
    started = last_line = time.monotonic()
    done = 0
    say(f"{label}: 0/{total:,}" if total else label)

    def advance(amount: int) -> None:
        nonlocal done, last_line
        done += amount
        now = time.monotonic()
        if not done or now - last_line < _SECONDS_BETWEEN_LINES:
            return
        last_line = now
        if total:
            left = timedelta(seconds=round((now - started) / done * max(total - done, 0)))
            say(f"{label}: {done:,}/{total:,}, {left} left")
        else:
            say(f"{label}: {done:,}")

    return advance
