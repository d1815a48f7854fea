/* The discrete Fourier transform in float64, in O(n log n) at every length. */
#ifndef TN_KERNELS_FFT_H
#define TN_KERNELS_FFT_H

#include "base/memory.h"

typedef struct tn_complex {
    double re;
    double im;
} tn_complex;

typedef struct tn_fft {
    int64_t length;
    /* That of the transforms which are computed, and which has only small prime factors. If it is
     * not `length`, they convolve with a chirp, as Bluestein's algorithm does. */
    int64_t size;
    const tn_complex *roots; /* exp(-2 pi i k / size) */
    const tn_complex *chirp;
    const tn_complex *chirp_spectrum;
} tn_fft;

/* The length is at least 1 and at most TN_MAX_TENSOR_BYTES. The tables come from `region`. */
tn_status tn_fft_init(tn_fft *fft, int64_t length, tn_region *region);

/* Transforms the first `length` elements of `buffer`, which has room for 2 * size, and gives the
 * place in it of the result. */
tn_complex *tn_fft_run(const tn_fft *fft, tn_complex *buffer);

#endif
