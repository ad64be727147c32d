# The thread pool and its scheduler.

# One stage of one task. It returns False if the task failed, which ends the job. `worker` tells
# the job's threads apart, from 0. A stage cannot raise, so whoever starts a job allocates for it.
ctypedef bint (*Stage)(void* context, Py_ssize_t task, int worker) noexcept nogil


# Tasks 0, 1, 2, ..., each of which goes through up to three stages.
cdef struct Job:
    void* context
    Py_ssize_t n_tasks
    int n_workers  # as given by `count_workers`
    Stage fetch  # optional; runs for one task at a time, in order
    Stage run  # runs for several tasks at once
    Stage merge  # optional; runs for one task at a time, in order
    # With `merge`, a task waits until the one this far before it has merged. So task i may keep
    # its result in buffer i % max_unmerged.
    Py_ssize_t max_unmerged
    bint holds_gil  # the stages call Python


cdef inline Job new_job(Stage run, void* context, Py_ssize_t n_tasks, int n_workers) noexcept:
    return Job(
        context=context, n_tasks=n_tasks, n_workers=n_workers, fetch=NULL, run=run, merge=NULL,
        max_unmerged=0, holds_gil=False,
    )


cpdef int count_workers(Py_ssize_t n_tasks) except -1
cdef Py_ssize_t run_job(Job job) except -1
