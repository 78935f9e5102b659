# Item counts as bit planes: plane p holds bit p of every item's count, one bit per item.
#
# A row is a single plane, a node of n rows has log2(n) + 1, and the sum of a node's counts over
# a row's items is a population count. Planes narrower than a vector share one: a "layer".

from libc.stdint cimport int32_t, int64_t, uint64_t

from common cimport leading_zeros

cdef extern from * nogil:
    """
    #if defined(__AVX512VPOPCNTDQ__)
    #include <immintrin.h>
    #define LANES 8
    #define count_bits(x) ((Lanes)_mm512_popcnt_epi64((__m512i)(x)))
    #define sum_lanes(x) _mm512_reduce_add_epi64((__m512i)(x))
    #define repeat(p, n) ((Lanes)((n) == 2 ? _mm512_broadcast_i64x2(*(const __m128i_u*)(p)) \\
                                           : _mm512_broadcast_i64x4(*(const __m256i_u*)(p))))
    #elif defined(__AVX2__)
    #include <immintrin.h>
    #define LANES 4
    #define NIBBLE_BITS ((__m256i){0x0302020102010100, 0x0403030203020201, \\
                                   0x0302020102010100, 0x0403030203020201})
    #define count_nibbles(x) _mm256_shuffle_epi8(NIBBLE_BITS, (__m256i)((x) & 0x0f0f0f0f0f0f0f0f))
    #define count_bits(x) ((Lanes)_mm256_sad_epu8(count_nibbles(x) + count_nibbles((x) >> 4), \\
                                                  _mm256_setzero_si256()))
    #define sum_lanes(x) ((x)[0] + (x)[1] + (x)[2] + (x)[3])
    #define repeat(p, n) ((Lanes)_mm256_broadcastsi128_si256(*(const __m128i_u*)(p)))
    #else
    #define LANES 2
    #define count_bits(x) ((Lanes){__builtin_popcountll((x)[0]), __builtin_popcountll((x)[1])})
    #define sum_lanes(x) ((x)[0] + (x)[1])
    #define repeat(p, n) (*(const Lanes*)(p))
    #endif
    typedef unsigned long long Lanes __attribute__((vector_size(8 * LANES), aligned(8), may_alias));
    typedef unsigned long long TwoLanes __attribute__((vector_size(16), aligned(8), may_alias));
    #define NO_BITS ((Lanes){0})
    """
    # Vectors of words; declared as integers so that Cython passes their operators through.
    ctypedef uint64_t Lanes
    ctypedef int32_t TwoLanes
    enum: LANES
    const Lanes NO_BITS
    Lanes count_bits(Lanes)
    int64_t sum_lanes(Lanes)
    Lanes repeat(const uint64_t* words, int64_t n_words)

ctypedef fused vector_t:
    Lanes
    TwoLanes

cdef enum:
    WIDEST = 8  # words in the widest vector of any processor
    MAX_PLANES = 32

cdef struct Shape:
    int64_t width  # words in a plane: 2, 4 or a multiple of WIDEST
    int log_depth  # a layer has 2^log_depth planes
    uint64_t depth[WIDEST]  # the same, in every lane
    uint64_t plane_of_lane[WIDEST]

cdef struct Counts:
    uint64_t* words
    int32_t layers


cdef inline void set_shape(Shape* shape, int64_t n_bits, bint whole_vectors) noexcept nogil:
    cdef int lane
    if n_bits <= 256 and not whole_vectors:
        shape.width = 2 if n_bits <= 128 else 4
    else:
        shape.width = max(n_bits + 64 * WIDEST - 1, 64 * WIDEST) // (64 * WIDEST) * WIDEST
    shape.log_depth = 63 - leading_zeros(max(LANES // shape.width, 1))
    for lane in range(WIDEST):
        shape.depth[lane], shape.plane_of_lane[lane] = 1 << shape.log_depth, lane // shape.width


cdef inline int32_t planes_for(int64_t size) noexcept nogil:
    return 64 - leading_zeros(size)


cdef inline int32_t layers_for(const Shape* shape, int64_t size) noexcept nogil:
    return ((planes_for(size) - 1) >> shape.log_depth) + 1


cdef inline bint is_narrow(const Shape* shape) noexcept nogil:
    return shape.width <= WIDEST


cdef inline int64_t words_in(const Shape* shape, int32_t layers) noexcept nogil:
    return (shape.width * layers) << shape.log_depth


cdef inline int64_t overlap_part(
    const Shape* shape, Counts counts, const uint64_t* row, int64_t start, int64_t stop
) noexcept nogil:
    """The sum of the counts of the row's items, over some whole vectors of a wide plane."""
    cdef Lanes both, total = NO_BITS
    cdef const uint64_t* plane
    cdef int64_t layer, word
    for layer in range(counts.layers - 1, -1, -1):
        plane = counts.words + layer * shape.width
        total = total + total
        word = start
        while word < stop:
            both = (<const Lanes*>(plane + word))[0] & (<const Lanes*>(row + word))[0]
            total = total + count_bits(both)
            word += LANES
    return sum_lanes(total)


cdef inline int64_t overlap(const Shape* shape, Counts counts, const uint64_t* row) noexcept nogil:
    """The sum of the counts of the row's items."""
    if shape.width > LANES:
        return overlap_part(shape, counts, row, 0, shape.width)
    cdef Lanes repeated = repeat(row, shape.width) if shape.log_depth else (<const Lanes*>row)[0]
    cdef const Lanes* layer = <const Lanes*>counts.words + counts.layers - 1
    cdef Lanes both = layer[0] & repeated
    cdef Lanes total = count_bits(both)
    while layer != <const Lanes*>counts.words:
        layer -= 1
        both = layer[0] & repeated
        total = (total << (<const Lanes*>shape.depth)[0]) + count_bits(both)
    total = total << (<const Lanes*>shape.plane_of_lane)[0]
    return sum_lanes(total)


cdef inline void ripple(
    vector_t* target, int64_t planes, const vector_t* source, int64_t source_planes, int64_t stride
) noexcept nogil:
    """One vector's worth of items through a ripple-carry adder."""
    cdef int64_t plane
    cdef vector_t old = target[0], added = source[0]
    cdef vector_t carry = old & added
    target[0] = old ^ added
    for plane in range(1, source_planes):
        old, added = target[plane * stride], source[plane * stride]
        target[plane * stride] = old ^ added ^ carry
        carry = (old & added) | (carry & (old ^ added))
    for plane in range(source_planes, planes):
        old = target[plane * stride]
        target[plane * stride] = old ^ carry
        carry = carry & old


cdef inline void add_part(
    const Shape* shape,
    Counts target,
    const uint64_t* source,
    int64_t source_planes,
    int64_t start,
    int64_t stop,
) noexcept nogil:
    cdef int64_t planes = target.layers << shape.log_depth
    while start < stop:
        if shape.log_depth:
            ripple(<TwoLanes*>(target.words + start), planes, <const TwoLanes*>(source + start),
                   source_planes, shape.width >> 1)
            start += 2
        else:
            ripple(<Lanes*>(target.words + start), planes, <const Lanes*>(source + start),
                   source_planes, shape.width // LANES)
            start += LANES


cdef inline void copy_part(
    const Shape* shape,
    Counts target,
    const uint64_t* source,
    int64_t source_planes,
    int64_t start,
    int64_t stop,
) noexcept nogil:
    """Copies the source, and clears the planes above it."""
    cdef int64_t plane, word
    if shape.log_depth:
        for plane in range(target.layers):
            (<Lanes*>target.words)[plane] = NO_BITS
        for word in range(source_planes * shape.width >> 1):
            (<TwoLanes*>target.words)[word] = (<const TwoLanes*>source)[word]
        return
    for plane in range(target.layers):
        word = plane * shape.width + start
        while word < plane * shape.width + stop:
            (<Lanes*>(target.words + word))[0] = (
                (<const Lanes*>(source + word))[0] if plane < source_planes else NO_BITS
            )
            word += LANES
