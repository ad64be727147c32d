# xsimd's vector of doubles, as wide as the instruction set that the module is compiled for.

from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memcpy

from _fastmetrics_native.numerics cimport DoubleDouble, add_to
from _fastmetrics_native.portability cimport popcount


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

    cdef cppclass bits_mask "xsimd::batch_bool<uint64_t>":
        bits_mask()

    cdef cppclass bits "xsimd::batch<uint64_t>":
        bits()
        bits operator+(bits)
        bits operator-(bits)
        bits operator|(bits)
        bits operator&(bits)
        bits_mask operator!=(bits)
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

    mask as_mask "xsimd::batch_bool_cast<double>"(bits_mask)

    double reduce_add "xsimd::reduce_add"(vec)
    double reduce_min "xsimd::reduce_min"(vec)
    double reduce_max "xsimd::reduce_max"(vec)

cdef extern from "portability.h" nogil:
    void opaque "FM_OPAQUE"(vec)

cdef extern from * nogil:
    """
    static const double LANE_NUMBERS[8] = {0, 1, 2, 3, 4, 5, 6, 7};
    alignas(8) static const uint8_t LANE_BYTES[8][8] = {
        {255}, {0, 255}, {0, 0, 255}, {0, 0, 0, 255}, {0, 0, 0, 0, 255}, {0, 0, 0, 0, 0, 255},
        {0, 0, 0, 0, 0, 0, 255}, {0, 0, 0, 0, 0, 0, 0, 255},
    };
    static const uint64_t PACKINGS[16][4] = {
        {0}, {0}, {1}, {0, 1}, {2}, {0, 2}, {1, 2}, {0, 1, 2},
        {3}, {0, 3}, {1, 3}, {0, 1, 3}, {2, 3}, {0, 2, 3}, {1, 2, 3}, {0, 1, 2, 3},
    };
    """
    const double* LANE_NUMBERS
    const void* LANE_BYTES  # for each lane, a word in which the byte of that number is set
    const uint64_t** PACKINGS  # for each set of wanted lanes out of four, their numbers in order

cdef enum:
    MAX_LANES = 8


cdef inline mask first_lanes(Py_ssize_t n) noexcept nogil:
    return load(LANE_NUMBERS) < splat(<double> n)


cdef inline mask all_lanes() noexcept nogil:
    return splat(0) == splat(0)


cdef inline mask has_flag(const uint8_t* flags, uint8_t flag) noexcept nogil:
    """Tests one byte for each lane, but reads eight."""
    cdef uint64_t word = 0
    memcpy(&word, flags, sizeof(word))
    cdef bits tested = load_bits(<const uint64_t*> LANE_BYTES)
    tested = tested & splat_bits(flag * 0x0101010101010101ULL)
    return as_mask((splat_bits(word) & tested) != splat_bits(0))


cdef inline vec one_where(mask condition) noexcept nogil:
    return select(condition, splat(1), splat(0))


cdef inline int count_lanes(mask condition) noexcept nogil:
    cdef uint64_t flags = condition.flags()
    if LANES == 2:
        return flags - (flags >> 1)  # SSE2 has no instruction that counts bits.
    return popcount(flags)


cdef inline int store_where(mask wanted, vec values, double* out) noexcept nogil:
    """Pack the wanted lanes at `out` and count them. May write a whole vector."""
    cdef double[MAX_LANES] lanes
    cdef uint64_t flags = wanted.flags()
    cdef int lane, n_stored = 0
    if HAS_COMPRESS:
        compress(values, wanted).store(out)
        return popcount(flags)
    if LANES == 4:
        swizzle(values, load_bits(PACKINGS[flags])).store(out)
        return popcount(flags)
    values.store(lanes)
    for lane in range(LANES):
        out[n_stored] = lanes[lane]
        n_stored += (flags >> lane) & 1
    return n_stored


cdef inline vec rounding_error(vec a, vec b, vec total) noexcept nogil:
    """What `total` = a + b lost: `two_sum` for vectors."""
    cdef vec b_part = total - a
    return (a - (total - b_part)) + (b - b_part)


# A compensated sum in each lane.
cdef struct CompensatedLanes:
    vec high, low


cdef inline void add_to_lanes(CompensatedLanes* total, vec values) noexcept nogil:
    cdef vec high = total.high + values
    total.low = total.low + rounding_error(total.high, values, high)
    total.high = high


cdef inline void add_across_lanes(DoubleDouble* total, CompensatedLanes lanes) noexcept nogil:
    cdef double[MAX_LANES] high, low
    cdef int lane
    lanes.high.store(high)
    lanes.low.store(low)
    for lane in range(LANES):
        add_to(total, high[lane], low[lane])
