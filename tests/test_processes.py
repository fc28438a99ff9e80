"""The library in programs that fork, end their main thread, or find a damaged cache."""

import os
import subprocess
import sys

import pytest


def run(folder, code):
    script = folder / "script.py"
    if not script.exists():  # Numba's cache is keyed by the file's time
        script.write_text(code)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")}
    done = subprocess.run(
        [sys.executable, script], capture_output=True, text=True, env=environment, timeout=120
    )
    assert (done.returncode, "Traceback" in done.stderr) == (0, False), done.stderr
    return done.stdout.strip()


def test_threads_go_on_after_the_main_one_has_ended(tmp_path):
    code = """
import threading
from passerby.threads import serial_blas, thread_map

def loop():
    threading.main_thread().join()
    with serial_blas:
        print(thread_map(abs, [-1, -2, -3]))

threading.Thread(target=loop).start()
"""
    assert run(tmp_path, code) == "[1, 2, 3]"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_forked_during_a_large_decode_can_decode(tmp_path):
    code = """
import os, signal, threading
from passerby.images import limits, open_image, read_rgb

limits.LARGE_PIXELS, image, inside = 0, b"P5 1 1 255 x", threading.Event()

def decode():
    with open_image(image) as picture:
        picture.pixels()
        inside.set()
        threading.Event().wait()

threading.Thread(target=decode, daemon=True).start()
inside.wait()
if not os.fork():
    signal.alarm(20)
    print(read_rgb(image).shape)
else:
    os.wait()
"""
    assert run(tmp_path, code) == "(1, 1, 3)"


def test_damaged_cache_files_are_replaced(tmp_path):
    code = """
from passerby.jit import kernel

@kernel
def double(x):
    return 2 * x

print(double(21), "cached" if double.stats.cache_hits else "compiled")
"""
    assert run(tmp_path, code) == "42 compiled"
    for pattern, kept in ("*.nbi", 0), ("*.nbc", 100):
        (file,) = (tmp_path / "cache").rglob(pattern)
        os.truncate(file, kept)
        assert run(tmp_path, code) == "42 compiled"
    assert run(tmp_path, code) == "42 cached"
