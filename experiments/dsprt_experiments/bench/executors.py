"""Where runs happen: in processes on this machine, or on a Dask cluster."""

import os
import signal
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias

from joblib.externals.loky import ProcessPoolExecutor

from dsprt_experiments.bench.runs import RunSpec
from dsprt_experiments.bench.worker import Failed, Finished, execute

Results: TypeAlias = Generator[tuple[RunSpec, Finished | Failed], None, None]


def on_this_machine(
    specs: list[RunSpec], workers: int, on_partial: Callable[[float], None]
) -> Results:
    """Results as they come. `on_partial` is told how many runs' worth is done of those under way.

    Each worker is a pool of its own, so a run that kills its process takes no other with it.
    """
    waiting, idle = deque(specs), [_new_worker() for _ in specs[:workers]]
    busy: dict[Future[Any], tuple[RunSpec, Any, Path]] = {}
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as gauges:
        try:
            while waiting or busy:
                while waiting and idle:
                    spec, worker = waiting.popleft(), idle.pop()
                    (gauge := Path(gauges, spec.key)).touch()
                    busy[worker.submit(_execute_with_gauge, spec, gauge)] = spec, worker, gauge
                for future in wait(busy, 0.2, FIRST_COMPLETED).done:
                    spec, worker, _ = busy.pop(future)
                    if future.exception():
                        worker.shutdown(kill_workers=True)
                        worker, result = _new_worker(), Failed("its worker process died")
                    else:
                        result = future.result()
                    idle.append(worker)
                    yield spec, result
                on_partial(sum(gauge.stat().st_size for _, _, gauge in busy.values()) / 100)
        finally:
            for worker in [*idle, *(worker for _, worker, _ in busy.values())]:
                worker.shutdown(kill_workers=bool(busy))


def on_cluster(specs: list[RunSpec], address: str) -> Results:
    """Results as they come. Dask gives the runs of a worker that dies to another."""
    try:
        from distributed import Client, as_completed
    except ImportError:
        raise ValueError('--scheduler needs Dask: pip install ".[cluster]" in the clone') from None

    with Client(address, set_as_default=False) as client:
        futures = {client.submit(execute, spec, pure=False): spec for spec in specs}
        for future in as_completed(list(futures), loop=client.loop):
            try:
                result = future.result()
            except Exception as error:  # it killed several workers, or they could not import it
                result = Failed(f"{type(error).__name__}: {error}".splitlines()[0])
            yield futures.pop(future), result


def _new_worker() -> Any:
    threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    return ProcessPoolExecutor(1, initializer=_follow, initargs=(os.getpid(),), env=threads)


def _follow(parent: int) -> None:
    """Leave Ctrl-C to the sweep, and end if it is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.getppid() == parent:  # not so behind a launcher, as in a venv on Windows
        threading.Thread(target=watch, daemon=True).start()


def _execute_with_gauge(spec: RunSpec, gauge: Path) -> Finished | Failed:
    def show(share: float) -> None:  # the file's length is the percentage: it cannot be misread
        with suppress(OSError):
            os.truncate(gauge, int(100 * share))

    return execute(spec, show)
