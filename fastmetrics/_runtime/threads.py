"""How many threads to use, and an ordered parallel fold on the kernels' pool of them."""

import contextlib
import functools
import math
import operator
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sized
from pathlib import Path
from typing import Generic, TypeVar

from fastmetrics._runtime.backend import kernels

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


_pool = kernels.pool
_pool.limit = _default_count()
os.register_at_fork(after_in_child=_pool.reset)


def get_num_threads() -> int:
    """The most threads that one call uses.

    The default is FASTMETRICS_NUM_THREADS, else OMP_NUM_THREADS, else the cores that the
    process may use.

    >>> fm.get_num_threads() >= 1
    True
    """
    return _pool.limit


def set_num_threads(n: int) -> None:
    """Let later calls use at most `n` threads. Results do not depend on `n`, to the last bit.

    >>> before = fm.get_num_threads()
    >>> fm.set_num_threads(1)
    >>> fm.get_num_threads()
    1
    >>> fm.set_num_threads(before)
    """
    if operator.index(n) < 1:
        raise ValueError(f"The number of threads must be at least 1, not {n}.")
    _pool.limit = operator.index(n)


@contextlib.contextmanager
def working_alone() -> Iterator[None]:
    """Within this, the current thread asks for no help: the other cores have work of their own."""
    before, _pool.thread.works_alone = _pool.thread.works_alone, True
    try:
        yield
    finally:
        _pool.thread.works_alone = before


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
        self._n_taken = self._n_merged = 0
        self._stopped = False
        self._waiting: dict[int, Result] = {}
        self._failures: dict[int, Exception] = {}

    def run(self, n_workers: int) -> Result:
        with working_alone():
            _pool.call_together(self._work_until_stopped, n_workers)
        if self._failures:
            raise self._failures[min(self._failures)]
        return self._waiting.pop(_TOTAL)

    def _work_until_stopped(self) -> None:
        try:
            self._work()
        finally:  # Ctrl-C arrives here too
            self._stopped = True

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
    n_workers = _pool.count_workers(len(items) if isinstance(items, Sized) else sys.maxsize)
    if n_workers == 1:
        return functools.reduce(merge, map(task, items))
    return _Fold(task, items, merge).run(n_workers)


def parallel_map(task: Callable[[Item], Result], items: list[Item]) -> list[Result]:
    if len(items) < 2:
        return list(map(task, items))
    return parallel_fold(lambda item: [task(item)], items, operator.iadd)


def cut(n: int, size: int) -> list[tuple[int, int]]:
    """0:n in steps of `size`, as (start, stop). Never an empty list."""
    return [(start, min(start + size, n)) for start in range(0, max(n, 1), size)]
