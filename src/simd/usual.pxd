# The sweep's loop for plans that have only usual steps.

from _fastmetrics_native.blocks cimport Block
from _fastmetrics_native.simd.sweep cimport Sweep


cdef void sweep_usual_steps(const Sweep* sweep, const Block* block) noexcept nogil
