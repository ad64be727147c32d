"""Python's tasks as a job for the pool: fetch an item, call a function, and merge its result."""

cimport cython
from cpython.pyport cimport PY_SSIZE_T_MAX

from _fastmetrics_native.pool cimport Job, new_job, run_job

cdef enum:
    UNMERGED_PER_WORKER = 8


@cython.final
cdef class Fold:
    cdef object function, items, merge, total
    cdef dict pending  # for each task, its item and then its result
    cdef dict failures
    cdef bint is_exhausted
    cdef Py_ssize_t n_fetched, n_merged

    cdef bint fail(self, Py_ssize_t task, failure) except -1:
        # Ctrl-C and SystemExit take precedence over any task's error.
        self.failures[task if isinstance(failure, Exception) else -1] = failure
        return False


cdef bint fetch_item(void* context, Py_ssize_t task, int worker) noexcept with gil:
    cdef Fold fold = <Fold> context
    try:
        fold.pending[task] = next(fold.items)
    except StopIteration:
        fold.is_exhausted = True
        return False
    except BaseException as failure:
        return fold.fail(task, failure)
    fold.n_fetched += 1
    return True


cdef bint call_function(void* context, Py_ssize_t task, int worker) noexcept with gil:
    cdef Fold fold = <Fold> context
    try:
        fold.pending[task] = fold.function(fold.pending.pop(task))
    except BaseException as failure:
        return fold.fail(task, failure)
    return True


cdef bint merge_result(void* context, Py_ssize_t task, int worker) noexcept with gil:
    cdef Fold fold = <Fold> context
    try:
        result = fold.pending.pop(task)
        fold.total = fold.merge(fold.total, result) if task else result
    except BaseException as failure:
        return fold.fail(task, failure)
    fold.n_merged += 1
    return True


def fold_in_order(function, items, merge, int n_workers):
    """Merge the results of `function` on one or more items. The earliest failure is raised."""
    cdef Fold fold = Fold()
    fold.function, fold.items, fold.merge = function, iter(items), merge
    fold.pending, fold.failures = {}, {}
    cdef Job job = new_job(call_function, <void*> fold, PY_SSIZE_T_MAX, n_workers)
    job.fetch, job.merge, job.holds_gil = fetch_item, merge_result, True
    job.max_unmerged = UNMERGED_PER_WORKER * n_workers
    run_job(job)
    if fold.failures:
        raise fold.failures[min(fold.failures)]
    if not fold.is_exhausted or fold.n_merged < fold.n_fetched:
        raise MemoryError()  # A task failed, and there was no memory to record why.
    return fold.total
