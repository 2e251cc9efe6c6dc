"""The processes that a user's function starts, as `SubprocVecEnv` and async envs do."""

import multiprocessing
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from weakref import WeakSet

import psutil


@contextmanager
def subprocesses_allowed() -> Iterator[None]:
    """Let a run start processes, and end those that it leaves behind."""
    this = multiprocessing.current_process()
    was_daemon, this.daemon = this.daemon, False  # Dask's workers are daemons, which may start none
    if multiprocessing.get_start_method(allow_none=True) == "loky":  # which vector envs cannot use
        multiprocessing.set_start_method("spawn", force=True)
    earlier = set(multiprocessing.active_children())
    try:
        with _closing_put_off():
            yield
    finally:
        this.daemon = was_daemon
        for child in set(multiprocessing.active_children()) - earlier:
            child.kill()
            child.join()


def subprocess_seconds() -> float:
    """The CPU time so far of all that this process started. Only Linux counts those that ended."""
    this = psutil.Process()
    own = this.cpu_times()
    seconds = own.children_user + own.children_system
    for child in this.children(recursive=True):
        with suppress(psutil.Error):  # it has just ended
            used = child.cpu_times()
            seconds += used.user + used.system + used.children_user + used.children_system
    return float(seconds)


@contextmanager
def _closing_put_off() -> Iterator[None]:
    """Functions close their env and then return its model, whose wrappers are in those processes.

    So a `SubprocVecEnv` closes only after scoring. One that nothing refers to any more ends sooner,
    as its processes stop when their pipes do.
    """
    from stable_baselines3.common.vec_env import SubprocVecEnv

    close = SubprocVecEnv.close
    waiting: WeakSet[SubprocVecEnv] = WeakSet()
    SubprocVecEnv.close = lambda self: waiting.add(self)  # type: ignore[method-assign]
    try:
        yield
    finally:
        SubprocVecEnv.close = close  # type: ignore[method-assign]
    for envs in waiting:
        with suppress(OSError, EOFError):  # a process has died already
            envs.close()
