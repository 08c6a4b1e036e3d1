"""Measuring a fresh Python process."""

import subprocess
import sys

import pytest

# VmHWM belongs to the process itself; ru_maxrss would start from its parent's.
_PEAK = "def peak(): return next(int(l.split()[1]) for l in open('/proc/self/status') if 'VmHWM' in l) * 1024\n"


def output_of(code):
    """What `code` prints. It may call `peak()` for its peak memory in bytes."""
    if "peak()" in code and sys.platform != "linux":
        pytest.skip("peak memory is read from /proc")
    done = subprocess.run([sys.executable, "-c", _PEAK + code], capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return done.stdout
