"""The thread pool and its scheduler, for compiled tasks and for Python's.

The threads are the operating system's own. They need nothing from the interpreter unless a job
calls Python. The thread that starts a job works on it too, and never waits for another to join.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libcpp.algorithm cimport remove
from libcpp.atomic cimport atomic
from libcpp.vector cimport vector

from _fastmetrics_native.concurrency cimport (
    clock_seconds, condition_variable, mutex, thread, unique_lock, yield_core,
)
from _fastmetrics_native.portability cimport FloatMode

cdef extern from "Python.h" nogil:
    ctypedef struct PyThreadState
    PyThreadState* release_gil "PyEval_SaveThread"()
    void acquire_gil "PyEval_RestoreThread"(PyThreadState*)

cdef extern from * nogil:
    "static thread_local bool works_alone = false;"
    bint works_alone  # This thread asks for no help, because the other cores have their own work.

# Waking a thread takes about this long, so a thread spins for as long before it sleeps.
cdef double SPIN_SECONDS = 100e-6
cdef double SIGNAL_CHECK_SECONDS = 0.05

ctypedef bint (*Condition)(void* subject, Py_ssize_t task) noexcept nogil


# A lock, and a way to wait for a change in what it guards.
cdef cppclass Monitor:
    mutex guard
    condition_variable changed

    void lock() noexcept nogil:
        while not this.guard.try_lock():  # It is held too briefly to be worth sleeping on.
            yield_core()

    void unlock() noexcept nogil:
        this.guard.unlock()

    void wait_until(Condition is_met, void* subject, Py_ssize_t task) noexcept nogil:
        """The condition must read only atomics, which are changed under the lock."""
        cdef double deadline = clock_seconds() + SPIN_SECONDS
        while clock_seconds() < deadline:
            if is_met(subject, task):
                return
            yield_core()
        cdef unique_lock held = unique_lock(this.guard)
        while not is_met(subject, task):
            this.changed.wait(held)


# ---- The scheduler: the progress of one job ----

cdef cppclass Schedule:
    Job job
    Monitor monitor
    atomic[Py_ssize_t] n_claimed, n_fetched, n_merged
    atomic[Py_ssize_t] stop  # the first task that failed, or else the number of tasks
    vector[char] awaits_merge  # for each of the `max_unmerged` buffers
    bint is_merging
    int n_joined  # workers so far, including the thread that started the job
    atomic[int] n_helping  # the pool's threads that are still at work on it


cdef void stop_at(Schedule* schedule, Py_ssize_t task) noexcept nogil:
    schedule.monitor.lock()
    schedule.stop.store(min(task, schedule.stop.load()))
    schedule.monitor.unlock()
    schedule.monitor.changed.notify_all()


cdef bint need_not_wait(void* subject, Py_ssize_t task) noexcept nogil:
    cdef Schedule* schedule = <Schedule*> subject
    if task >= schedule.stop.load():
        return True
    if schedule.job.fetch and schedule.n_fetched.load() < task:
        return False
    return not schedule.job.merge or task < schedule.n_merged.load() + schedule.job.max_unmerged


cdef void wait_for_turn(Schedule* schedule, Py_ssize_t task) noexcept nogil:
    cdef PyThreadState* state = NULL
    if need_not_wait(schedule, task):
        return
    if schedule.job.holds_gil:
        state = release_gil()
    schedule.monitor.wait_until(need_not_wait, schedule, task)
    if state:
        acquire_gil(state)


cdef bint fetch_task(Schedule* schedule, Py_ssize_t task, int worker) noexcept nogil:
    if not schedule.job.fetch(schedule.job.context, task, worker):
        return False
    schedule.monitor.lock()
    schedule.n_fetched.store(task + 1)
    schedule.monitor.unlock()
    schedule.monitor.changed.notify_all()
    return True


cdef void merge_in_order(Schedule* schedule, Py_ssize_t finished, int worker) noexcept nogil:
    """Merge the results whose turn has come, unless another worker is doing that."""
    cdef Py_ssize_t task, n_buffers = schedule.job.max_unmerged
    schedule.monitor.lock()
    schedule.awaits_merge[finished % n_buffers] = True
    while not schedule.is_merging:
        task = schedule.n_merged.load()
        if task >= schedule.stop.load() or not schedule.awaits_merge[task % n_buffers]:
            break
        schedule.is_merging = True
        schedule.monitor.unlock()
        if not schedule.job.merge(schedule.job.context, task, worker):
            stop_at(schedule, task)
        schedule.monitor.lock()
        schedule.is_merging = schedule.awaits_merge[task % n_buffers] = False
        schedule.n_merged.store(task + 1)
        schedule.monitor.changed.notify_all()
    schedule.monitor.unlock()


cdef bint do_next_task(Schedule* schedule, int worker) noexcept nogil:
    """Returns False once there is nothing left to do."""
    cdef Py_ssize_t task = schedule.n_claimed.fetch_add(1)
    wait_for_turn(schedule, task)
    if task >= schedule.stop.load():
        return False
    if schedule.job.fetch and not fetch_task(schedule, task, worker):
        stop_at(schedule, task)
    elif not schedule.job.run(schedule.job.context, task, worker):
        stop_at(schedule, task)
    elif schedule.job.merge:
        merge_in_order(schedule, task, worker)
    return True


cdef void work_as_helper(Schedule* schedule, int worker) noexcept nogil:
    cdef FloatMode float_mode
    float_mode.use_default()
    while do_next_task(schedule, worker):
        pass


cdef int work_as_caller(Schedule* schedule) except -1 nogil:
    """Between its tasks, the caller also looks out for Ctrl-C."""
    cdef FloatMode float_mode
    float_mode.use_default()
    cdef double next_check = clock_seconds() + SIGNAL_CHECK_SECONDS
    while do_next_task(schedule, 0):
        if clock_seconds() > next_check:
            with gil:
                PyErr_CheckSignals()
            next_check = clock_seconds() + SIGNAL_CHECK_SECONDS
    return 0


# ---- The pool: threads, and the jobs that want their help ----

cdef cppclass Pool:
    Monitor arrivals  # guards the queue
    Monitor departures  # guards each job's `n_helping` as it falls
    vector[Schedule*] queue
    atomic[size_t] queue_size
    int n_threads


cdef Pool* pool = NULL
cdef Py_ssize_t thread_limit = 1


cdef bint has_jobs(void* subject, Py_ssize_t task) noexcept nogil:
    return (<Pool*> subject).queue_size.load() > 0


cdef bint has_no_helpers(void* subject, Py_ssize_t task) noexcept nogil:
    return (<Schedule*> subject).n_helping.load() == 0


cdef int ask_for_help(Pool* pool, Schedule* schedule) except -1 nogil:
    pool.arrivals.lock()
    try:
        pool.queue.push_back(schedule)
        pool.queue_size.store(pool.queue.size())
    finally:
        pool.arrivals.unlock()
    for _ in range(schedule.job.n_workers - 1):
        pool.arrivals.changed.notify_one()
    return 0


cdef void dismiss_helpers(Pool* pool, Schedule* schedule) noexcept nogil:
    """Afterwards no other thread touches the job, or the caller's arrays."""
    pool.arrivals.lock()
    pool.queue.erase(remove(pool.queue.begin(), pool.queue.end(), schedule), pool.queue.end())
    pool.queue_size.store(pool.queue.size())
    pool.arrivals.unlock()
    pool.departures.wait_until(has_no_helpers, schedule, 0)


cdef Schedule* join_job(Pool* pool, int* worker) noexcept nogil:
    """Returns NULL if other threads were quicker."""
    cdef Schedule* schedule = NULL
    pool.arrivals.wait_until(has_jobs, pool, 0)
    pool.arrivals.lock()
    if not pool.queue.empty():
        schedule = pool.queue.back()
        worker[0] = schedule.n_joined
        schedule.n_joined += 1
        schedule.n_helping.fetch_add(1)
        if schedule.n_joined == schedule.job.n_workers:
            pool.queue.pop_back()
            pool.queue_size.store(pool.queue.size())
    pool.arrivals.unlock()
    return schedule


cdef void serve(void* own_pool) noexcept nogil:
    global works_alone
    cdef Pool* pool = <Pool*> own_pool
    cdef Schedule* schedule
    cdef int worker = 0
    works_alone = True
    while True:
        schedule = join_job(pool, &worker)
        if schedule == NULL:
            continue
        if schedule.job.holds_gil:
            with gil:
                work_as_helper(schedule, worker)
        else:
            work_as_helper(schedule, worker)
        pool.departures.lock()
        schedule.n_helping.fetch_sub(1)
        pool.departures.unlock()
        pool.departures.changed.notify_all()


cpdef int count_workers(Py_ssize_t n_tasks) except -1:
    """How many threads to put on so many tasks, counting the caller. Starts those it lacks."""
    cdef thread* started
    if n_tasks < 2 or works_alone:
        return 1
    while pool.n_threads + 1 < min(thread_limit, n_tasks):
        try:
            started = new thread(serve, <void*> pool)
        except (RuntimeError, MemoryError):
            break  # The system allows no more threads, so those that exist do the work.
        started.detach()
        del started
        pool.n_threads += 1
    return min(thread_limit, n_tasks, pool.n_threads + 1)


cdef Py_ssize_t run_job(Job job) except -1:
    """Returns the first task that failed, or else the number of tasks."""
    # On the heap, because Python may end a daemon thread at exit while others still help it.
    cdef Schedule* schedule = new Schedule()
    cdef Pool* own_pool = pool
    schedule.job, schedule.n_joined, schedule.is_merging = job, 1, False
    schedule.n_claimed.store(0)
    schedule.n_fetched.store(0)
    schedule.n_merged.store(0)
    schedule.n_helping.store(0)
    schedule.stop.store(job.n_tasks)
    try:
        schedule.awaits_merge.resize(job.max_unmerged)
        if job.holds_gil:
            share_job(own_pool, schedule)
        else:
            with nogil:
                share_job(own_pool, schedule)
        return schedule.stop.load()
    finally:
        del schedule


cdef int share_job(Pool* pool, Schedule* schedule) except -1 nogil:
    cdef PyThreadState* state = NULL
    cdef bint interrupted = True
    if schedule.job.n_workers == 1:
        return work_as_caller(schedule)
    ask_for_help(pool, schedule)
    try:
        work_as_caller(schedule)
        interrupted = False
    finally:
        if interrupted:
            stop_at(schedule, 0)
        if schedule.job.holds_gil:
            state = release_gil()
        dismiss_helpers(pool, schedule)
        if state:
            acquire_gil(state)
    return 0


def reset():
    """Begin with no threads, as after a fork. The old pool may be locked, so it is not freed."""
    global pool
    pool = new Pool()
    pool.n_threads = 0
    pool.queue_size.store(0)


reset()


def count_threads():
    """How many threads the pool has started."""
    return pool.n_threads


def get_limit():
    return thread_limit


def set_limit(Py_ssize_t n_threads):
    global thread_limit
    thread_limit = n_threads


def set_working_alone(bint alone):
    """Say whether the current thread may ask for help. Returns the previous setting."""
    global works_alone
    previous, works_alone = works_alone, alone
    return previous


@cython.final
cdef class DefaultFloatMode:
    """Within this context, Python and NumPy compute in IEEE 754's default mode, as kernels do."""

    cdef FloatMode mode

    def __enter__(self):
        self.mode.use_default()

    def __exit__(self, *exception):
        self.mode.restore()
