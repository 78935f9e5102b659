# 64 one-byte counters, one for each cluster of a block, in the widest vectors of the build.

from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t

from common cimport item_t

cdef extern from * nogil:
    """
    #include <stdint.h>
    #include <string.h>
    #if defined(__AVX512BW__)
    #include <immintrin.h>
    typedef __m512i lanes;
    #define lanes_count(a, bits) _mm512_mask_sub_epi8(a, bits, a, _mm512_set1_epi8(-1))
    #define lanes_sum _mm512_add_epi8
    #define lanes_at_least _mm512_cmpge_epu8_mask
    #elif defined(__AVX2__)
    #include <immintrin.h>
    typedef struct { __m256i low, high; } lanes;
    static inline __m256i half_count(__m256i a, uint64_t bits, int64_t byte) {
        const int64_t ones = 0x0101010101010101;
        __m256i bit = _mm256_set1_epi64x(0x8040201008040201);
        __m256i bytes = _mm256_setr_epi64x(0, ones, 2 * ones, 3 * ones) + byte * ones;
        __m256i spread = _mm256_shuffle_epi8(_mm256_set1_epi64x(bits), bytes);
        return _mm256_sub_epi8(a, _mm256_cmpeq_epi8(spread & bit, bit));
    }
    static inline uint64_t half_at_least(__m256i a, __m256i b) {
        return (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(_mm256_max_epu8(a, b), a));
    }
    #define lanes_count(a, bits) ((lanes){half_count(a.low, bits, 0), half_count(a.high, bits, 4)})
    #define lanes_sum(a, b) ((lanes){a.low + b.low, a.high + b.high})
    #define lanes_at_least(a, b) (half_at_least(a.low, b.low) | half_at_least(a.high, b.high) << 32)
    #else
    typedef struct { uint64_t eight[8]; } lanes;
    #define LANE_ONES 0x0101010101010101ULL
    #define LANE_TOPS 0x8080808080808080ULL
    static inline lanes lanes_count(lanes a, uint64_t bits) {
        for (int i = 0; i < 8; i++, bits >>= 8)
            a.eight[i] += (((bits & 255) * LANE_ONES & 0x8040201008040201) + ~LANE_TOPS) >> 7
                          & LANE_ONES;
        return a;
    }
    static inline lanes lanes_sum(lanes a, lanes b) {
        for (int i = 0; i < 8; i++) a.eight[i] += b.eight[i];
        return a;
    }
    static inline uint64_t lanes_at_least(lanes a, lanes b) {
        uint64_t bits = 0;
        for (int i = 0; i < 8; i++) {
            uint64_t x = a.eight[i], y = b.eight[i], low = (x | LANE_TOPS) - (y & ~LANE_TOPS);
            bits |= (((x & ~y) | (~(x ^ y) & low)) & LANE_TOPS) * 0x02040810204081 >> 56 << 8 * i;
        }
        return bits;
    }
    #endif
    static inline lanes lanes_load(const uint8_t* from) { lanes a; memcpy(&a, from, 64); return a; }
    static inline lanes lanes_all(uint8_t value) { lanes a; memset(&a, value, 64); return a; }
    #define lanes_store(to, a) memcpy(to, &a, 64)
    typedef uint64_t octet __attribute__((vector_size(64), aligned(8), may_alias));
    """
    ctypedef struct lanes:
        pass
    ctypedef uint64_t octet  # really the words of eight blocks, with bitwise operators
    lanes lanes_load(const uint8_t* source)
    lanes lanes_all(uint8_t value)
    void lanes_store(uint8_t* target, lanes a)
    lanes lanes_count(lanes a, uint64_t bits)  # adds 1 to the lanes whose bit is set
    lanes lanes_sum(lanes a, lanes b)  # no lane may pass 255
    uint64_t lanes_at_least(lanes a, lanes b)


cdef inline lanes count_bits(
    lanes even, const uint64_t* bits, const item_t* places, int32_t count
) noexcept nogil:
    """Adds to each lane how many of the words at these places have its bit."""
    cdef lanes odd = lanes_all(0)
    cdef int32_t i
    for i in range(0, count - 1, 2):
        even = lanes_count(even, bits[places[i]])
        odd = lanes_count(odd, bits[places[i + 1]])
    if count & 1:
        even = lanes_count(even, bits[places[count - 1]])
    return lanes_sum(even, odd)


cdef inline void count_in_binary(
    const uint64_t* bits, const uint32_t* places, int32_t count, uint64_t* digits
) noexcept nogil:
    """Like count_bits for eight blocks at once; digits[8 d + b] is binary digit d of block b.

    The count is a multiple of four, which full adders reduce to one carry.
    """
    cdef octet[8] digit
    cdef octet a, b, first, second, carry, ones, twos
    cdef int32_t i, d
    a = (<const octet*>bits)[0]
    for d in range(8):
        digit[d] = a ^ a
    ones, twos = digit[0], digit[1]
    for i in range(0, count, 4):
        a, b = (<const octet*>(bits + places[i]))[0], (<const octet*>(bits + places[i + 1]))[0]
        first, ones = (a & b) | (ones & (a ^ b)), ones ^ a ^ b
        a, b = (<const octet*>(bits + places[i + 2]))[0], (<const octet*>(bits + places[i + 3]))[0]
        second, ones = (a & b) | (ones & (a ^ b)), ones ^ a ^ b
        carry, twos = (first & second) | (twos & (first ^ second)), twos ^ first ^ second
        for d in range(2, 8):
            digit[d], carry = digit[d] ^ carry, digit[d] & carry
    digit[0], digit[1] = ones, twos
    for d in range(8):
        (<octet*>digits)[d] = digit[d]


cdef inline lanes lanes_from_binary(const uint64_t* digits, int n_digits) noexcept nogil:
    cdef lanes total = lanes_all(0)
    cdef int d
    for d in range(n_digits - 1, 4, -1):
        total = lanes_count(lanes_sum(total, total), digits[8 * d])
    for d in range(4, -1, -1):
        total = lanes_count(lanes_sum(total, total), digits[8 * d])
    return total
