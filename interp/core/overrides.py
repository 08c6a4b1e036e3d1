"""Changing a library's behaviour for one block, where it offers no argument for that."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def environment_with(**variables: str) -> Iterator[None]:
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(before)


@contextmanager
def overridden(owner: Any, name: str, value: Any) -> Iterator[None]:
    """An attribute of a module or a class. If a new release lacks it, that is an error, and never passed over."""
    before = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, before)
