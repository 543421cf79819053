"""Settings for a process that is Zoey's own, to be made before NumPy and numba are imported."""

import atexit
import gc
import os
import sys


def tune_process() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # nothing here uses BLAS, whose idle threads spin at start-up
    # Importing numba makes a great many objects that never die. Looking them over takes a seventh of the start-up.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    sys.setswitchinterval(0.0001)  # or a thread that has finished a kernel waits 5 ms to start the next
