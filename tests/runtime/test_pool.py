"""The pool and its scheduler. These tests also run under ThreadSanitizer."""

import operator
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import fastmetrics as fm
from fastmetrics._runtime.threads import parallel_fold


@pytest.fixture(autouse=True)
def four_threads(threads):
    threads(4)


def slowly(item):
    time.sleep(item % 3 / 2000)
    return [item]


@pytest.mark.parametrize("n", [1, 2, 3, 200])
@pytest.mark.parametrize("kind", [list, iter])
def test_results_merge_in_order(kind, n):
    assert parallel_fold(slowly, kind(range(n)), operator.iadd) == list(range(n))


def test_tasks_run_side_by_side():
    meeting = threading.Barrier(3, timeout=60)
    arrivals = parallel_fold(lambda _: [meeting.wait()], iter(range(3)), operator.iadd)
    assert sorted(arrivals) == [0, 1, 2]


def test_few_results_wait_for_a_slow_task():
    started = []

    def task(item):
        started.append(item)
        time.sleep(0.1 if item == 0 else 0)
        return len(started)

    assert parallel_fold(task, range(1000), lambda first, _: first) <= 32


@pytest.mark.parametrize("first_bad", [0, 1, 2, 40])
@pytest.mark.parametrize("stage", ["item", "task", "merge"])
def test_the_earliest_failure_is_raised(stage, first_bad):
    def checked(own_stage, item):
        if item > first_bad or (item == first_bad and own_stage == stage):
            time.sleep(0.01 if item == first_bad else 0)
            raise ValueError(item)
        return item

    first_bad = max(first_bad, 1) if stage == "merge" else first_bad
    items = (checked("item", item) for item in range(100))
    with pytest.raises(ValueError, match=f"^{first_bad}$"):
        parallel_fold(lambda item: checked("task", item), items, lambda _, b: checked("merge", b))


def test_the_first_bad_row_is_named():
    y = np.ones(400_000)
    y[[150_001, 150_002, 399_000]] = np.nan
    for _ in range(20):
        with pytest.raises(ValueError, match="row 150001"):
            fm.mean_absolute_error(y, np.zeros(len(y)))


def test_a_helpers_failure_reaches_the_caller():
    y = np.ones((5000, 64), order="F")
    for _ in range(20):
        with pytest.raises(ValueError, match="sum of the weights is outside"):
            fm.median_absolute_error(y, y, sample_weight=np.full(5000, 1e308))
        assert fm.median_absolute_error(y, 3 * y) == 2


def test_from_several_threads_at_once(rng):
    pairs, keys = list(rng.random((4, 2, 600_000))), rng.integers(0, 9000, 600_000)

    def scores(pair):
        return (
            fm.r2_score(*pair),
            fm.median_absolute_error(*pair),
            fm.median_absolute_error(*pair.reshape(2, -1, 100)),
            fm.rec_curve(*pair)[0][9],
            fm.evaluate(*pair, by=keys, metrics="mae").groups["mae"].sum(),
        )

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(scores, pairs * 2)) == [scores(pair) for pair in pairs] * 2
