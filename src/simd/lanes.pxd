# What comes before and after the sweep's loop.

from _fastmetrics_native.simd.sweep cimport Sweep
from _fastmetrics_native.steps cimport Steps


cdef void lay_out_sweep(Sweep* sweep, const Steps* steps, Py_ssize_t n_outputs) noexcept nogil
cdef void start_sweep(Sweep* sweep) noexcept nogil
cdef void finish_sweep(Sweep* sweep) noexcept nogil
