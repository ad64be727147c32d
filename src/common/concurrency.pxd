# The parts of C++'s threads, locks and clocks that the pool uses.

cdef extern from "<mutex>" namespace "std" nogil:
    cdef cppclass mutex:
        bint try_lock()
        void unlock()

    cdef cppclass unique_lock "std::unique_lock<std::mutex>":
        unique_lock()
        unique_lock(mutex&)

cdef extern from "<condition_variable>" namespace "std" nogil:
    cdef cppclass condition_variable:
        void wait(unique_lock&)
        void notify_one()
        void notify_all()

cdef extern from "<thread>" nogil:
    cdef cppclass thread "std::thread":
        thread(void (*)(void*) noexcept nogil, void*) except +
        void detach()

    void yield_core "std::this_thread::yield"()

cdef extern from "<chrono>" nogil:
    cdef cppclass Seconds "std::chrono::duration<double>":
        double count()

    cdef cppclass Duration "std::chrono::steady_clock::duration":
        pass

    cdef cppclass Instant "std::chrono::steady_clock::time_point":
        Duration time_since_epoch()

    Instant now "std::chrono::steady_clock::now"()
    Seconds as_seconds "std::chrono::duration<double>"(Duration)


cdef inline double clock_seconds() noexcept nogil:
    return as_seconds(now().time_since_epoch()).count()
