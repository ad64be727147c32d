# Helper threads. They take turns at a job without the GIL, which costs more to pass around than
# a short job does. A caller works on its own job, and never waits for a helper to start.

cdef extern from "<pthread.h>" nogil:
    ctypedef struct pthread_mutex_t:
        pass
    ctypedef struct pthread_cond_t:
        pass
    int pthread_mutex_init(pthread_mutex_t*, void*)
    int pthread_mutex_trylock(pthread_mutex_t*)
    int pthread_mutex_unlock(pthread_mutex_t*)
    int pthread_cond_init(pthread_cond_t*, void*)
    int pthread_cond_wait(pthread_cond_t*, pthread_mutex_t*)
    int pthread_cond_signal(pthread_cond_t*)
    int pthread_cond_broadcast(pthread_cond_t*)
    int sched_yield()

# Waking a thread takes about this long, so a thread watches for as long before it sleeps.
cdef double WATCH_SECONDS = 100e-6

# One turn of a job; False ends the job. `worker` tells the job's threads apart, from 0.
ctypedef int (*Task)(void* context, Py_ssize_t turn, int worker) except -1 nogil


cdef cppclass Job:
    Task task
    void* context
    atomic[Py_ssize_t] next_turn, stop
    int n_workers, n_joined
    atomic[int] n_helping
    void* failures  # a list of the helpers' exceptions


cdef inline double now() noexcept nogil:
    cdef timespec time
    clock_gettime(CLOCK_MONOTONIC, &time)
    return time.tv_sec + 1e-9 * time.tv_nsec


cdef void watch(atomic[int]* count, bint until_zero) noexcept nogil:
    cdef double deadline = 0
    while (count.load() == 0) != until_zero:
        deadline = deadline or now() + WATCH_SECONDS
        if now() > deadline:
            return
        sched_yield()


# The jobs that want help.
cdef cppclass Board:
    pthread_mutex_t mutex
    pthread_cond_t posted, left
    vector[Job*] jobs
    atomic[int] n_jobs

    void lock() noexcept nogil:
        while pthread_mutex_trylock(&this.mutex):  # it is held too briefly to sleep on
            sched_yield()

    void unlock() noexcept nogil:
        this.n_jobs.store(this.jobs.size())
        pthread_mutex_unlock(&this.mutex)

    int post(Job* job) except -1 nogil:
        this.lock()
        try:
            this.jobs.push_back(job)
        finally:
            this.unlock()
        for _ in range(job.n_workers - 1):
            pthread_cond_signal(&this.posted)
        return 0

    Job* join(int* worker) noexcept nogil:
        watch(&this.n_jobs, False)
        this.lock()
        if this.jobs.empty():
            pthread_cond_wait(&this.posted, &this.mutex)
        cdef Job* job = NULL
        if not this.jobs.empty():
            job = this.jobs.back()
            worker[0] = job.n_joined
            job.n_joined += 1
            job.n_helping.fetch_add(1)
            if job.n_joined == job.n_workers:
                this.jobs.pop_back()
        this.unlock()
        return job

    void leave(Job* job) noexcept nogil:
        this.lock()
        job.n_helping.fetch_sub(1)
        this.unlock()
        pthread_cond_broadcast(&this.left)

    void close(Job* job) noexcept nogil:
        """Afterwards no helper touches the job, or the caller's arrays."""
        this.lock()
        this.jobs.erase(remove(this.jobs.begin(), this.jobs.end(), job), this.jobs.end())
        this.unlock()
        watch(&job.n_helping, True)
        this.lock()
        while job.n_helping.load():
            pthread_cond_wait(&this.left, &this.mutex)
        this.unlock()

    int work(Job* job, int worker) except -1 nogil:
        cdef Py_ssize_t turn
        while (turn := job.next_turn.fetch_add(1)) < job.stop.load():
            if not job.task(job.context, turn, worker):
                this.lock()
                job.stop.store(min(turn, job.stop.load()))
                this.unlock()
        return 0


class ThreadState(threading.local):
    works_alone = False  # the other cores have work of their own


cdef int call_python(void* function, Py_ssize_t turn, int worker) except -1 with gil:
    (<object> function)()
    return True


@cython.final
cdef class Pool:
    """Daemon threads: ThreadPoolExecutor refuses work once the main thread has finished."""

    cdef public object limit  # of the threads on one job
    cdef readonly object thread
    cdef Board* board
    cdef int n_helpers

    def __cinit__(self):
        self.limit, self.thread = 1, ThreadState()
        self.reset()

    def reset(self):
        """Begin with no helpers, as after a fork. Threads may wait on a board, so none is freed."""
        self.board, self.n_helpers = new Board(), 0
        pthread_mutex_init(&self.board.mutex, NULL)
        pthread_cond_init(&self.board.posted, NULL)
        pthread_cond_init(&self.board.left, NULL)
        self.board.n_jobs.store(0)

    cpdef int count_workers(self, Py_ssize_t n_turns) except -1:
        """How many threads to put on so many turns. Starts those that are lacking."""
        cdef int wanted = 1 if n_turns < 2 or self.thread.works_alone else min(self.limit, n_turns)
        while self.n_helpers < wanted - 1:
            self.n_helpers += 1
            try:
                threading.Thread(target=self.serve, name="fastmetrics", daemon=True).start()
            except RuntimeError:  # no more threads may start, so the others do the work
                self.n_helpers -= 1
                return self.n_helpers + 1
        return wanted

    def serve(self):
        cdef Board* board = self.board
        cdef Job* job = NULL
        cdef int worker = 0
        self.thread.works_alone = True
        while True:
            try:
                with nogil:
                    while True:
                        if job := board.join(&worker):
                            board.work(job, worker)
                            board.leave(job)
            except BaseException as failure:
                job.stop.store(0)
                (<list> job.failures).append(failure)
            board.leave(job)

    cdef Py_ssize_t take_turns(
        self, Task task, void* context, Py_ssize_t n_turns, int n_workers
    ) except -1:
        """Run `task` on each turn. Returns the first on which it was False, or else `n_turns`."""
        cdef Board* board = self.board
        cdef list failures = []
        cdef Job job
        job.task, job.context, job.failures = task, context, <void*> failures
        job.n_workers, job.n_joined = n_workers, 1
        job.next_turn.store(0)
        job.stop.store(n_turns)
        job.n_helping.store(0)
        with nogil:
            try:
                if n_workers > 1:
                    board.post(&job)
                board.work(&job, 0)
            finally:
                job.next_turn.store(n_turns)
                board.close(&job)
        if failures:
            raise failures[0]
        return job.stop.load()

    def call_together(self, function, int n_workers):
        """Call `function` `n_workers` times, on as many threads as are free."""
        self.take_turns(call_python, <void*> function, n_workers, n_workers)


cdef Pool helpers = Pool()
pool = helpers
