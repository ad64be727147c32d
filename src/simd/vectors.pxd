# xsimd's vector of doubles, as wide as the instruction set that the module is compiled for.

from libc.stdint cimport uint64_t


cdef extern from "xsimd/xsimd.hpp" nogil:
    cdef cppclass mask "xsimd::batch_bool<double>":
        mask()
        mask operator&(mask)
        mask operator|(mask)
        mask operator~()
        uint64_t flags "mask"()

    cdef cppclass vec "xsimd::batch<double>":
        vec()
        vec operator+(vec)
        vec operator-(vec)
        vec operator*(vec)
        vec operator/(vec)
        vec operator-()
        mask operator<(vec)
        mask operator<=(vec)
        mask operator>(vec)
        mask operator>=(vec)
        mask operator==(vec)
        mask operator!=(vec)
        double get(size_t)
        void store "store_unaligned"(double*)

    cdef cppclass bits "xsimd::batch<uint64_t>":
        bits()
        bits operator+(bits)
        bits operator-(bits)
        bits operator|(bits)
        bits operator<<(int)
        bits operator>>(int)

    cdef cppclass Unaligned "xsimd::unaligned_mode":
        Unaligned()

    const int LANES "(int) xsimd::batch<double>::size"
    const bint HAS_COMPRESS "XSIMD_WITH_AVX512F"

    vec splat "xsimd::batch<double>"(double)
    vec load "xsimd::batch<double>::load_unaligned"(const double*)
    vec load_singles "xsimd::load_as<double>"(const float*, Unaligned)
    vec select "xsimd::select"(mask, vec, vec)
    vec compress "xsimd::compress"(vec, mask)
    vec swizzle "xsimd::swizzle"(vec, bits)
    bint any_lane "xsimd::any"(mask)

    vec vabs "xsimd::abs"(vec)
    vec vmin "xsimd::min"(vec, vec)
    vec vmax "xsimd::max"(vec, vec)
    vec fma "xsimd::fma"(vec, vec, vec)

    bits splat_bits "xsimd::batch<uint64_t>"(uint64_t)
    bits load_bits "xsimd::batch<uint64_t>::load_unaligned"(const uint64_t*)
    bits bits_of "xsimd::bitwise_cast<uint64_t>"(vec)
    vec from_bits "xsimd::bitwise_cast<double>"(bits)

    double reduce_add "xsimd::reduce_add"(vec)
    double reduce_min "xsimd::reduce_min"(vec)
    double reduce_max "xsimd::reduce_max"(vec)

cdef extern from "portability.h" nogil:
    void opaque "FM_OPAQUE"(vec)
