"""Mechanistic interpretability of retrieval-augmented generation."""

import lazy_loader

from interp.core.version import __version__ as __version__

# __init__.pyi lists the public names. Each is imported on first use, so `interp --help` waits for no torch or pandas.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
