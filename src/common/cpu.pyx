"""What this CPU can run. Built for the baseline, so that it imports anywhere."""

from _fastmetrics_native.portability cimport COMPILER


cdef extern from "xsimd/xsimd.hpp" nogil:
    cdef cppclass Features "xsimd::detail::supported_arch":
        unsigned fma3_avx2, avx512f, avx512cd, avx512dq, avx512bw

    Features available_architectures "xsimd::available_architectures"()


def instruction_sets():
    """The kernel modules that the CPU and the operating system support, slowest first."""
    cdef Features cpu = available_architectures()
    names = ["baseline"]
    if cpu.fma3_avx2:
        names.append("avx2")
        if cpu.avx512f and cpu.avx512cd and cpu.avx512dq and cpu.avx512bw:
            names.append("avx512")
    return names


def compiler():
    return COMPILER.decode().strip()
