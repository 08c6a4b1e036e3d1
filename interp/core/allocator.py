"""glibc's allocator. Its settings last as long as the process, so only interp's own processes change them."""

import ctypes
import functools
import platform

_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3


@functools.cache
def glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def reuse_freed_memory() -> None:
    """glibc hands each large freed tensor back to the system, and the next one pays for its pages again."""
    if libc := glibc():
        libc.mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)  # the most that it takes
        libc.mallopt(_M_TRIM_THRESHOLD, 256 * 2**20)
