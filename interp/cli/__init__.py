"""The `interp` command: its exit status and its messages of failure."""

import atexit
import gc
import os
import sys

from interp.cli.commands import app
from interp.errors import InterpError, MachineError
from interp.text import printable


def main() -> None:
    # torch and transformers hold a million objects, which the collector would walk while they load and on exit.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):  # a terminal that lacks a character must not end a run
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="replace")
    try:
        app(prog_name="interp")
    except InterpError as error:
        print(f"error: {printable(str(error))}", file=sys.stderr)
        sys.exit(1 if isinstance(error, MachineError) else 2)
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
