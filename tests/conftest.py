import os
import signal

# Tests run side by side, and the nets are too small to gain from threads.
for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(name, "1")
os.environ["MPLBACKEND"] = "Agg"

# A shell starts background jobs with Ctrl-C ignored, and the processes under test would inherit it.
signal.signal(signal.SIGINT, signal.default_int_handler)
