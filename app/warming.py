"""Preparing a model's kernels without compiling them in this process.

The compiler's 200 MB would never be given back, and it would hold the GIL while others are served.
"""

import subprocess
import sys
import threading
from pathlib import Path

from numba.core import event

import passerby
from passerby import Classifier, Detector, jit

_WARM_UP = "import sys, passerby; {}(passerby.load(sys.argv[1])).warm_up()"


class _NotCachedError(Exception):
    """A kernel would have to be compiled."""


class _RefuseToCompile(event.Listener):
    def __init__(self) -> None:
        self._thread = threading.get_ident()

    def on_start(self, _: event.Event) -> None:
        if threading.get_ident() == self._thread:
            raise _NotCachedError

    def on_end(self, _: event.Event) -> None:
        """Numba requires it."""


def warm_up(model: Detector | Classifier | passerby.Camera, path: Path) -> None:
    """Load the kernels from Numba's cache, which a child process fills first if need be."""
    if not jit.uncached:
        try:
            with event.install_listener("numba:compile", _RefuseToCompile()):
                return model.warm_up()
        except _NotCachedError:
            code = _WARM_UP.format(
                "" if isinstance(model, Detector | Classifier) else "passerby.Camera"
            )
            subprocess.run([sys.executable, "-P", "-c", code, path], check=False)
    model.warm_up()
