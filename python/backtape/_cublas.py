"""Tells the library where pip has put cuBLAS, which is on no path of the system's loader."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from backtape import _native


def add_pip_folders() -> None:
    """Adds each folder such as site-packages/nvidia/cu13/lib. Nothing is loaded yet."""
    for entry in sys.path:
        # As for an import, an entry that cannot be read holds nothing.
        with suppress(OSError, TypeError, ValueError):
            for folder in Path(entry, "nvidia").absolute().glob("cu[0-9]*/lib"):
                _native.add_cublas_folder(os.fsencode(folder))
