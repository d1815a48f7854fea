/* Scrambling bits, for hash tables and random numbers. */
#ifndef TN_BASE_HASH_H
#define TN_BASE_HASH_H

#include <stdint.h>

/* The output function of SplitMix64: a bijection in which each bit affects all others. */
static inline uint64_t tn_mix_bits(uint64_t bits) {
    bits = (bits ^ bits >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94D049BB133111EB);
    return bits ^ bits >> 31;
}

#endif
