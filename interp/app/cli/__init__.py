"""The `interp` command: its exit status and its messages of failure."""

import atexit
import gc
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from interp.app.cli.commands import app
from interp.core.allocator import reuse_freed_memory
from interp.core.errors import InterpError, InterpWarning, MachineError
from interp.core.text import printable


def main() -> None:
    _tune_the_process()
    try:
        with _plain_warnings():
            app(prog_name="interp")
    except InterpError as error:
        print(f"error: {printable(str(error))}", file=sys.stderr)
        sys.exit(1 if isinstance(error, MachineError) else 2)
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)


def _tune_the_process() -> None:
    """These last as long as the process does, so the library itself does none of them."""
    reuse_freed_memory()
    # torch and transformers hold a million objects, which the collector would walk while they load and on exit.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):  # a terminal that lacks a character must not end a run
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="replace")


@contextmanager
def _plain_warnings() -> Iterator[None]:
    """Each of interp's warnings is one line, once, without a place in the code."""
    shown: set[str] = set()
    with warnings.catch_warnings():
        show_others = warnings.showwarning

        def show(message: Warning | str, category: type[Warning], *place: Any, **more: Any) -> None:
            if not issubclass(category, InterpWarning):
                show_others(message, category, *place, **more)
            elif str(message) not in shown:
                shown.add(str(message))
                print(f"warning: {message}", file=sys.stderr)

        warnings.showwarning = show
        yield
