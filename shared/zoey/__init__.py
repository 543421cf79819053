"""Zoey: a vector-symbolic language model that learns from an endless stream into a file that never grows."""

import lazy_loader

# The names are in __init__.pyi. Each is imported on first use, so that `zoey --help` does not wait for NumPy and numba.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
