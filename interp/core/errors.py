"""The errors and warnings that users can act on. Each message names the cause and the remedy."""

import difflib
import shlex
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType

from interp.core.text import printable


class InterpError(Exception):
    """Bad input or usage. The command line prints the message and exits with status 2."""


class MachineError(InterpError):
    """Memory, a worker or a server failed us, through no fault of the input. The command line exits with status 1."""


class StorageError(MachineError):
    """The disk failed us."""


class InterpWarning(UserWarning):
    """The base of interp's warnings. The work goes on, but its result may not be what was meant."""


class DataWarning(InterpWarning):
    """A part of the data was not used, or was read in a way that should be checked."""


class AdapterWarning(InterpWarning):
    """An adapter may have seen the questions, or was trained on other prompts."""


class ChangedMeasureWarning(InterpWarning):
    """A run folder holds rows of an earlier definition of a measure. They are set aside."""


def warn(message: str, category: type[InterpWarning]) -> None:
    """Warn at the line of the user's program that called into interp."""
    package = Path(__file__).parents[1]
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and Path(frame.f_code.co_filename).is_relative_to(package):
        frame = frame.f_back
        level += 1
    warnings.warn(printable(message), category, stacklevel=level)


@contextmanager
def missing_extra(extra: str, feature: str) -> Iterator[None]:
    """Around the import of an optional package. Where interp is installed, pip fetches only the extra's packages."""
    try:
        yield
    except ImportError as error:
        raise InterpError(
            f"{feature} needs a package that cannot be imported ({first_line(error)}). "
            f'Run: {shlex.quote(sys.executable)} -m pip install "interp[{extra}]"'
        ) from error


def unknown_name(kind: str, name: str, known: Iterable[str]) -> InterpError:
    choices = list(known)
    close = difflib.get_close_matches(name, choices, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    return InterpError(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(choices)}.")


def first_line(error: BaseException) -> str:
    """A library's error, short enough to quote inside one of ours."""
    lines = str(error).strip().splitlines()
    return lines[0][:300].rstrip(".") if lines else type(error).__name__
