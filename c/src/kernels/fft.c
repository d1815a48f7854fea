/* Stockham's self-sorting algorithm: each stage splits transforms of length radix * count, whose
 * elements are `stride` apart, into shorter ones. */
#include "kernels/fft.h"

#include <math.h>
#include <string.h>

#define LARGEST_RADIX 31

static inline tn_complex add(tn_complex a, tn_complex b) {
    return (tn_complex){a.re + b.re, a.im + b.im};
}

static inline tn_complex subtract(tn_complex a, tn_complex b) {
    return (tn_complex){a.re - b.re, a.im - b.im};
}

static inline tn_complex multiply(tn_complex a, tn_complex b) {
    return (tn_complex){a.re * b.re - a.im * b.im, a.im * b.re + a.re * b.im};
}

static inline tn_complex scale(tn_complex a, double factor) {
    return (tn_complex){a.re * factor, a.im * factor};
}

static inline tn_complex times_i(tn_complex a) {
    return (tn_complex){-a.im, a.re};
}

static inline tn_complex conjugate(tn_complex a) {
    return (tn_complex){a.re, -a.im};
}

/* The transform of `radix` elements that are `step` apart, as are their roots of unity. */
static inline __attribute__((always_inline)) void
butterfly(int radix, tn_complex *y, const tn_complex *x, const tn_complex *roots, int64_t step) {
    if (radix == 2) {
        y[0] = add(x[0], x[step]);
        y[1] = subtract(x[0], x[step]);
        return;
    }
    if (radix == 4) {
        tn_complex even_sum = add(x[0], x[2 * step]);
        tn_complex even_difference = subtract(x[0], x[2 * step]);
        tn_complex odd_sum = add(x[step], x[3 * step]);
        tn_complex odd_difference = times_i(subtract(x[step], x[3 * step]));
        y[0] = add(even_sum, odd_sum);
        y[1] = subtract(even_difference, odd_difference);
        y[2] = subtract(even_sum, odd_sum);
        y[3] = add(even_difference, odd_difference);
        return;
    }
    /* Elements j and radix - j meet conjugate roots, and so do the results k and radix - k. */
    y[0] = x[0];
    for (int k = 1; k <= radix / 2; k++) {
        tn_complex even = x[0];
        tn_complex odd = {0, 0};
        for (int j = 1, power = k; j <= radix / 2; j++) {
            tn_complex root = roots[power * step];
            even = add(even, scale(add(x[j * step], x[(radix - j) * step]), root.re));
            odd = add(odd, scale(subtract(x[j * step], x[(radix - j) * step]), root.im));
            power += power + k < radix ? k : k - radix;
        }
        y[0] = add(y[0], add(x[k * step], x[(radix - k) * step]));
        y[k] = add(even, times_i(odd));
        y[radix - k] = subtract(even, times_i(odd));
    }
}

static inline __attribute__((always_inline)) void stage(int radix, const tn_complex *restrict roots,
                                                        tn_complex *restrict to,
                                                        const tn_complex *restrict from,
                                                        int64_t count, int64_t stride) {
    for (int64_t p = 0; p < count; p++) {
        for (int64_t q = 0; q < stride; q++) {
            tn_complex y[LARGEST_RADIX];
            butterfly(radix, y, from + p * stride + q, roots, count * stride);
            to[radix * p * stride + q] = y[0];
            for (int k = 1; k < radix; k++) {
                to[(radix * p + k) * stride + q] =
                    p == 0 ? y[k] : multiply(y[k], roots[k * p * stride]);
            }
        }
    }
}

/* For a length above 1; 0 if it has no small factor. */
static int radix_of(int64_t length) {
    if (length % 4 == 0) {
        return 4;
    }
    for (int radix = 2; radix <= LARGEST_RADIX; radix++) {
        if (length % radix == 0) {
            return radix;
        }
    }
    return 0;
}

/* Overwrites both arrays, and gives the one that has the result. */
static tn_complex *transform(const tn_fft *fft, tn_complex *from, tn_complex *to) {
    for (int64_t count = fft->size, stride = 1; count > 1;) {
        int radix = radix_of(count);
        count /= radix; // NOLINT(clang-analyzer-core.DivideZero): the size has only small factors
        if (radix == 4) {
            stage(4, fft->roots, to, from, count, stride);
        } else if (radix == 2) {
            stage(2, fft->roots, to, from, count, stride);
        } else if (radix == 3) {
            stage(3, fft->roots, to, from, count, stride);
        } else if (radix == 5) {
            stage(5, fft->roots, to, from, count, stride);
        } else {
            stage(radix, fft->roots, to, from, count, stride);
        }
        stride *= radix;
        tn_complex *result = to;
        to = from;
        from = result;
    }
    return from;
}

/* exp(-2 pi i k / n), for 0 <= k < n. It is exact at each quarter turn. */
static tn_complex root_of_unity(int64_t k, int64_t n) {
    int64_t quarters = (8 * k + n) / (2 * n);
    double angle = M_PI_2 * (double)(4 * k - quarters * n) / (double)n;
    tn_complex root = {cos(angle), sin(angle)};
    for (; quarters > 0; quarters--) {
        root = times_i(root);
    }
    return conjugate(root);
}

static int64_t size_for(int64_t length) {
    int64_t rest = length;
    while (rest > 1 && radix_of(rest) != 0) {
        rest /= radix_of(rest);
    }
    if (rest == 1) {
        return length;
    }
    /* A convolution needs 2 * length - 1: the least multiple of a power of two by 4, 5 or 6. */
    int64_t unit = 1;
    while (6 * unit < 2 * length - 1) {
        unit *= 2;
    }
    return (2 * length - 2 + unit) / unit * unit;
}

static tn_status init_chirp(tn_fft *fft, tn_region *region) {
    int64_t length = fft->length;
    tn_complex *chirp =
        tn_region_allocate(region, (size_t)(length + 2 * fft->size), sizeof(tn_complex));
    if (!chirp) {
        return TN_OUT_OF_MEMORY;
    }
    tn_complex *filter = chirp + length;
    for (int64_t k = 0, square = 0; k < length; k++) {
        chirp[k] = root_of_unity(square, 2 * length);
        filter[k] = filter[k == 0 ? 0 : fft->size - k] =
            scale(conjugate(chirp[k]), 1 / (double)fft->size);
        square = (square + 2 * k + 1) % (2 * length);
    }
    fft->chirp = chirp;
    fft->chirp_spectrum = transform(fft, filter, filter + fft->size);
    return TN_OK;
}

tn_status tn_fft_init(tn_fft *fft, int64_t length, tn_region *region) {
    int64_t size = size_for(length);
    tn_complex *roots = tn_region_allocate(region, (size_t)size, sizeof(tn_complex));
    if (!roots) {
        return TN_OUT_OF_MEMORY;
    }
    for (int64_t k = 0; k < size; k++) {
        roots[k] = 2 * k <= size ? root_of_unity(k, size) : conjugate(roots[size - k]);
    }
    *fft = (tn_fft){.length = length, .size = size, .roots = roots};
    return size == length ? TN_OK : init_chirp(fft, region);
}

tn_complex *tn_fft_run(const tn_fft *fft, tn_complex *buffer) {
    tn_complex *other = buffer + fft->size;
    if (!fft->chirp) {
        return transform(fft, buffer, other);
    }
    for (int64_t k = 0; k < fft->length; k++) {
        buffer[k] = multiply(buffer[k], fft->chirp[k]);
    }
    memset(buffer + fft->length, 0, (size_t)(fft->size - fft->length) * sizeof(tn_complex));
    const tn_complex *spectrum = transform(fft, buffer, other);
    /* The inverse transform is the forward one between two conjugations. */
    for (int64_t k = 0; k < fft->size; k++) {
        buffer[k] = conjugate(multiply(spectrum[k], fft->chirp_spectrum[k]));
    }
    tn_complex *result = transform(fft, buffer, other);
    for (int64_t k = 0; k < fft->length; k++) {
        result[k] = multiply(conjugate(result[k]), fft->chirp[k]);
    }
    return result;
}
