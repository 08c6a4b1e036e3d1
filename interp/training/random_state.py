"""The Trainer seeds the global generators. They belong to the program that has called interp."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch


@contextmanager
def keeping_random_state() -> Iterator[None]:
    """Afterwards Python, NumPy and torch draw the numbers that they would have drawn without the block."""
    of_python = random.getstate()
    of_numpy = np.random.get_state()
    try:
        with torch.random.fork_rng(devices=range(torch.cuda.device_count())):
            yield
    finally:
        random.setstate(of_python)
        np.random.set_state(of_numpy)
