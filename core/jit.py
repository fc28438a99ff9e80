"""How hot loops are compiled.

Numba widens every integer operation to 64 bits and checks signed indices for wrap-around.
Both stop loops from vectorising, so kernels cast results back to their narrow type, and
index either from zero through a slice or with `index`.
"""

import os
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
import scipy.linalg  # noqa: F401 (else Numba imports it on a thread, and can deadlock with another)
from numba.core.caching import FunctionCache
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import is_jitted

index = np.uintp
variable: Any = np.int64  # around a constant argument, which would get its own compiled copy
uncached: list[str] = []  # kernels that have nowhere to be cached

# No fused or reordered arithmetic: every CPU gives the same bytes, so the same trees fire.
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}

if hasattr(os, "register_at_fork"):  # a child forked amid compiling would wait for ever
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )


class _RepairingCache(FunctionCache):
    """A file that a power cut damaged, or a full disk, costs a compilation and nothing more."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # unpickling can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):
            super().save_overload(signature, compiled)


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first use, release the GIL, and cache on disk where that is possible."""
    # Numba's cache notices changes to a kernel's own file, but not to the files that it calls.
    function.__qualname__ += f"_{_fingerprint(function.__module__):08x}"
    compiled = numba.njit(_nrt=True, **_OPTIONS)(function)
    try:
        compiled._cache = _RepairingCache(function)
    except RuntimeError:  # neither the install nor the home folder is writable
        uncached.append(function.__name__)
    return compiled


@cache
def _fingerprint(module_name: str) -> int:
    """A checksum of a module's source and of those whose compiled functions it imports."""
    module = sys.modules[module_name]
    called = {value.__module__ for value in vars(module).values() if is_jitted(value)}
    others = [_fingerprint(name) for name in sorted(called - {module_name})]
    return zlib.crc32(repr(others).encode() + Path(str(module.__file__)).read_bytes())


def helper[Function: Callable[..., Any]](function: Function) -> Function:
    """A function that only kernels call. It cannot allocate, so its slices cost nothing."""
    return numba.njit(no_cpython_wrapper=True, _nrt=False, **_OPTIONS)(function)


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """A helper for the inside of a hot loop."""
    return numba.njit(no_cpython_wrapper=True, _nrt=False, forceinline=True, **_OPTIONS)(function)


@inlined
def to_byte(value: np.float32) -> np.uint8:
    """Round down and clip to 0..255."""
    return np.uint8(min(max(np.int32(value), np.int32(0)), np.int32(255)))


@inlined
def copy_bytes(source: np.ndarray, target: np.ndarray) -> None:
    """Numba's slice assignment is slow to run and slower to compile."""
    for i in range(len(source)):
        target[i] = source[i]
