"""How many threads to use, and an ordered parallel fold on the kernels' pool of them."""

import _thread
import contextlib
import functools
import itertools
import operator
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sized
from typing import TypeVar

from _fastmetrics_native import pool
from _fastmetrics_native.fold import fold_in_order

from fastmetrics._runtime.cgroups import cpu_quota

Item = TypeVar("Item")
Result = TypeVar("Result")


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
    return int(min(cores or 1, cpu_quota()))


pool.set_limit(min(_default_count(), sys.maxsize))
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=pool.reset)


def get_num_threads() -> int:
    """Find the most threads that one call may use.

    Returns:
        The number given to `set_num_threads`. The default is FASTMETRICS_NUM_THREADS, else
        OMP_NUM_THREADS, else the number of cores that the process may use.

    >>> fm.get_num_threads() >= 1
    True
    """
    return pool.get_limit()


def set_num_threads(n: int) -> None:
    """Limit the threads of later calls. Results do not depend on the limit, to the last bit.

    Args:
        n: The most threads that one call may use.

    >>> before = fm.get_num_threads()
    >>> fm.set_num_threads(1)
    >>> fm.get_num_threads()
    1
    >>> fm.set_num_threads(before)
    """
    if operator.index(n) < 1:
        raise ValueError(f"The number of threads must be at least 1, not {n}.")
    pool.set_limit(min(operator.index(n), sys.maxsize))


@contextlib.contextmanager
def working_alone() -> Iterator[None]:
    """Within this, the current thread asks for no help: the other cores have work of their own."""
    before = pool.set_working_alone(True)
    try:
        yield
    finally:
        pool.set_working_alone(before)


def parallel_fold(
    task: Callable[[Item], Result],
    items: Iterable[Item],
    merge: Callable[[Result, Result], Result],
) -> Result:
    """Merge the results of `task` on one or more items, always in the items' order.

    Of several failures, that of the earliest item is raised.
    """
    if pool.get_limit() == 1 or not _can_run_python_on_the_pool():
        n_workers = 1
    elif isinstance(items, Sized):
        n_workers = pool.count_workers(len(items))
    else:
        items, has_several = _look_ahead(iter(items))
        n_workers = pool.count_workers(sys.maxsize if has_several else 1)
    if n_workers == 1:
        with pool.DefaultFloatMode():
            return functools.reduce(merge, map(task, items))
    with working_alone():
        return fold_in_order(task, items, merge, n_workers)


def _can_run_python_on_the_pool() -> bool:
    """Compiled tasks always can. Python's cannot at exit, or under gevent and eventlet.

    At exit, Python stops any other thread that asks for the GIL. Those two libraries replace
    every lock with one that cannot wake a thread of the operating system.
    """
    return not sys.is_finalizing() and _thread.allocate_lock.__module__ == "_thread"


def _look_ahead(items: Iterator[Item]) -> tuple[Iterator[Item], bool]:
    """The same items, and whether there are several. An error keeps its place among them."""
    first_two: list[Item] = []
    failure = None
    try:
        for item in itertools.islice(items, 2):
            first_two.append(item)
    except Exception as error:
        failure = error

    def replay() -> Iterator[Item]:
        while first_two:
            yield first_two.pop(0)
        if failure is not None:
            raise failure

    return itertools.chain(replay(), items), len(first_two) == 2


def parallel_map(task: Callable[[Item], Result], items: list[Item]) -> list[Result]:
    if len(items) < 2:
        return list(map(task, items))
    return parallel_fold(lambda item: [task(item)], items, operator.iadd)


def split_range(n: int, size: int) -> list[tuple[int, int]]:
    """0:n in steps of `size`, as (start, stop). Never an empty list."""
    return [(start, min(start + size, n)) for start in range(0, max(n, 1), size)]
