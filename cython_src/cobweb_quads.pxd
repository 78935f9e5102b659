# Four candidates side by side, so that a decision among a few children takes no loop.

from libc.stdint cimport int64_t

cdef extern from * nogil:
    """
    typedef double Reals __attribute__((vector_size(32), aligned(8), may_alias));
    typedef long long Wholes __attribute__((vector_size(32), aligned(8), may_alias));
    #define four_reals(a, b, c, d) ((Reals){a, b, c, d})
    #define four_wholes(a, b, c, d) ((Wholes){a, b, c, d})
    #define turned(x, n) ((__typeof__(x)){(x)[n], (x)[(n + 1) & 3], (x)[(n + 2) & 3], (x)[n - 1]})
    #define bits_of(x) ((Wholes)(x))
    #define from_bits(x) ((Reals)(x))
    #define sum_reals(x) (((x)[0] + (x)[2]) + ((x)[1] + (x)[3]))
    #ifdef __AVX__
    #include <immintrin.h>
    #define signs_of(x) _mm256_movemask_pd((__m256d)(x))
    #else
    #define sign_at(x, i) ((unsigned long long)bits_of(x)[i] >> 63 << i)
    #define signs_of(x) (sign_at(x, 0) | sign_at(x, 1) | sign_at(x, 2) | sign_at(x, 3))
    #endif
    #ifdef __AVX512DQ__
    #define to_reals(x) __builtin_convertvector(x, Reals)
    #else
    #define to_reals(x) (from_bits((x) | 0x4330000000000000) - 0x1p52)
    #endif
    """
    # Declared as numbers so that Cython passes their operators through.
    ctypedef double Reals
    ctypedef int64_t Wholes
    Reals four_reals(double, double, double, double)
    Wholes four_wholes(int64_t, int64_t, int64_t, int64_t)
    Reals turned(Reals, int places)  # lane i gets lane i + places
    Wholes turned_wholes "turned"(Wholes, int places)
    Wholes bits_of(Reals)
    Reals from_bits(Wholes)
    double sum_reals(Reals)
    int signs_of(Reals)  # bit i is set if lane i is negative
    Reals to_reals(Wholes)  # from 0 to 2^52
