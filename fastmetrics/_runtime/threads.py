"""A pool of helper threads that survives fork, and an ordered parallel fold on it."""

import contextlib
import functools
import math
import operator
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sized
from pathlib import Path
from queue import SimpleQueue
from typing import Generic, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_TOTAL = -1  # the turn under which a fold keeps what it has merged


def _cgroup_quota() -> float:
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with contextlib.suppress(OSError, ValueError):  # no such cgroup version, or "max"
            text = " ".join(Path("/sys/fs/cgroup", name).read_text() for name in files)
            quota, period = map(int, text.split())
            if quota > 0:
                return math.ceil(quota / period)
    return math.inf


def _default_count() -> int:
    if chosen := os.environ.get("FASTMETRICS_NUM_THREADS", "").strip():
        if not chosen.isdecimal() or int(chosen) < 1:
            raise ValueError(f"FASTMETRICS_NUM_THREADS must be a positive integer, not {chosen!r}.")
        return int(chosen)
    # joblib and Dask set this in their workers. It may list a count for each level of nesting.
    shared = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    if shared.isdecimal() and int(shared) > 0:
        return int(shared)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return int(min(cores or 1, _cgroup_quota()))


_count = _default_count()


def get_num_threads() -> int:
    """The most threads that one call uses.

    The default is FASTMETRICS_NUM_THREADS, else OMP_NUM_THREADS, else the cores that the
    process may use.

    >>> fm.get_num_threads() >= 1
    True
    """
    return _count


def set_num_threads(n: int) -> None:
    """Let later calls use at most `n` threads. Results do not depend on `n`, to the last bit.

    >>> before = fm.get_num_threads()
    >>> fm.set_num_threads(1)
    >>> fm.get_num_threads()
    1
    >>> fm.set_num_threads(before)
    """
    global _count
    if operator.index(n) < 1:
        raise ValueError(f"The number of threads must be at least 1, not {n}.")
    _count = operator.index(n)


class _Pool:
    """Daemon threads: ThreadPoolExecutor refuses work once the main thread has finished."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._lock = threading.Lock()
        self._size = 0

    def offer(self, job: Callable[[], None], helpers: int) -> None:
        # Where no more threads may start, the caller does the work itself.
        with self._lock, contextlib.suppress(RuntimeError):
            while self._size < helpers:
                threading.Thread(target=self._serve, name="fastmetrics", daemon=True).start()
                self._size += 1
        for _ in range(min(helpers, self._size)):
            self._jobs.put(job)

    def _serve(self) -> None:
        _thread.works_alone = True
        while True:
            self._jobs.get()()


_pool = _Pool()
os.register_at_fork(after_in_child=_pool.reset)


class _ThreadState(threading.local):
    works_alone = False


_thread = _ThreadState()


@contextlib.contextmanager
def working_alone() -> Iterator[None]:
    """Within this, the current thread asks for no help: the other cores have work of their own."""
    before, _thread.works_alone = _thread.works_alone, True
    try:
        yield
    finally:
        _thread.works_alone = before


class _Fold(Generic[Item, Result]):
    """The caller and any free helpers take items in turn. Nobody waits for a helper to start."""

    def __init__(
        self,
        task: Callable[[Item], Result],
        items: Iterable[Item],
        merge: Callable[[Result, Result], Result],
    ) -> None:
        self._task, self._items, self._merge = task, iter(items), merge
        self._taking = threading.Lock()
        self._merging = threading.Lock()
        self._idle = threading.Condition()
        self._n_helping = self._n_taken = self._n_merged = 0
        self._stopped = False
        self._waiting: dict[int, Result] = {}
        self._failures: dict[int, Exception] = {}

    def run(self, helpers: int) -> Result:
        try:
            _pool.offer(self._help, helpers)
            with working_alone():
                self._work()
        finally:  # Ctrl-C arrives here too; no helper may go on reading the caller's arrays
            with self._idle:
                self._stopped = True
                self._idle.wait_for(lambda: self._n_helping == 0)
            # A busy pool may hold this object long after the call; it must not hold the data.
            del self._task, self._items
        if self._failures:
            raise self._failures[min(self._failures)]
        return self._waiting.pop(_TOTAL)

    def _help(self) -> None:
        with self._idle:
            self._n_helping += 1
        try:
            self._work()
        finally:
            with self._idle:
                self._n_helping -= 1
                self._idle.notify()

    def _work(self) -> None:
        while not self._stopped:
            try:
                with self._taking:
                    turn, self._n_taken = self._n_taken, self._n_taken + 1
                    try:
                        item = next(self._items)
                    except StopIteration:
                        return
                self._deliver(turn, self._task(item))
            except Exception as failure:
                self._failures[turn] = failure
                self._stopped = True

    def _deliver(self, turn: int, result: Result) -> None:
        with self._merging:
            self._waiting[turn] = result
            while self._n_merged in self._waiting:
                result = self._waiting.pop(self._n_merged)
                if self._n_merged:
                    result = self._merge(self._waiting[_TOTAL], result)
                self._waiting[_TOTAL] = result
                self._n_merged += 1


def parallel_fold(
    task: Callable[[Item], Result],
    items: Iterable[Item],
    merge: Callable[[Result, Result], Result],
) -> Result:
    """Merge the results of `task` on one or more items, always in the items' order.

    Of several failures, that of the earliest item is raised.
    """
    n_threads = min(_count, len(items)) if isinstance(items, Sized) else _count
    if n_threads == 1 or _thread.works_alone:
        return functools.reduce(merge, map(task, items))
    return _Fold(task, items, merge).run(n_threads - 1)


def parallel_map(task: Callable[[Item], Result], items: list[Item]) -> list[Result]:
    return parallel_fold(lambda item: [task(item)], items, operator.iadd) if items else []


def cut(n: int, size: int) -> list[tuple[int, int]]:
    """0:n in steps of `size`, as (start, stop). Never an empty list."""
    return [(start, min(start + size, n)) for start in range(0, max(n, 1), size)]


def even_size(n: int, size: int) -> int:
    """About `size`, but such that 0:n is one part or an even number of equal ones."""
    n_parts = 2 * -(-n // (2 * size)) if size < n else 1
    return -(-max(n, 1) // (256 * n_parts)) * 256
